import { expect, test } from "vitest";
import { pagesOf } from "../../src/etcd/live/pages.ts";

test.for([1, 2000])(
  "pages from %i keys on give each key once, within a message's size",
  async (limit) => {
    const all = Array.from({ length: 500 }, (_, n) => ({
      key: Buffer.from(`k${1000 + n}`),
      value: Buffer.alloc(n % 100 === 50 ? 900 : 10),
    }));
    const read = async (request) => {
      const rest = all.filter(({ key }) => key.compare(request.key) >= 0);
      const kvs = rest.slice(0, request.limit);
      if (Buffer.concat(kvs.map(({ value }) => value)).length > 1000)
        throw new Error("Received message larger than max");
      return { kvs, more: rest.length > kvs.length };
    };
    const found = [];
    const range = { key: Buffer.from("k"), rangeEnd: Buffer.from("l"), limit };
    for await (const { kvs } of pagesOf(range, read)) found.push(...kvs);
    expect(found).toEqual(all);
  },
);
