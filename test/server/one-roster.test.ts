import fc from "fast-check";
import { expect, test } from "vitest";
import { peer } from "../support/client.ts";
import { startService } from "../support/service.ts";
import { discover } from "../support/simulated-node.ts";

const names = ["a", "b", "c", "d", "e"];
const step = fc.oneof(
  { weight: 12, arbitrary: fc.record({ kind: fc.constant("request"), pick: fc.nat() }) },
  { weight: 2, arbitrary: fc.record({ kind: fc.constant("start"), pick: fc.nat() }) },
  {
    weight: 1,
    arbitrary: fc.record({ kind: fc.constantFrom("delete", "overwrite", "cut"), pick: fc.nat() }),
  },
);

/** One request at a time, so that the seed decides the whole order. An idle watch ends empty. */
async function request(url, { isWatch, method, form }) {
  const response = await fetch(url, { method, body: form && new URLSearchParams(form) });
  const index = Number(response.headers.get("x-etcd-index"));
  if (isWatch && !response.headers.has("content-length")) {
    await response.body.cancel();
    return { status: 200, index };
  }
  return { status: response.status, index, body: await response.json() };
}

async function play(service, size, steps) {
  const token = await service.newToken(size);
  const pending = [];
  const boots = [];
  const founders = new Map();
  const settle = () => new Promise(setImmediate);
  const noteFounders = async () => {
    const { founding, life } = (await service.stored(token)).token;
    if (founding) founders.set(life, founding.entries.map((entry) => entry.value).sort());
    return life;
  };
  const startNode = (name) => {
    const send = (path, init) => new Promise((resolve) => pending.push({ path, init, resolve }));
    discover({ name, seed: token.url, send, backOff: async () => {} }).then(
      (end) => end.roster && boots.push(end),
    );
  };
  const rounds = Array.from({ length: 40 }, () => ({ kind: "request", pick: 0 }));
  names.slice(0, size).forEach(startNode);

  for (const { kind, pick } of [...steps, ...rounds]) {
    const name = names[pick % names.length];
    if (kind === "start") startNode(name);
    else if (kind === "delete") await token.remove(name);
    else if (kind === "overwrite")
      await token.put({ ...peer(name, token.url), value: `${name}2=http://${name}.example:2380` });
    else if (pending.length > 0) {
      const [{ path, init, resolve }] = pending.splice(pick % pending.length, 1);
      const answer = await request(token.url + path, init);
      resolve(kind === "cut" ? { status: 0 } : answer);
    }
    await settle();
    const life = await noteFounders();
    for (const boot of boots) boot.life ??= life;
  }
  return { boots, founders };
}

test("all nodes that boot in one life of a token hold its founding roster", async () => {
  const service = await startService();
  let bootCount = 0;
  await fc.assert(
    fc.asyncProperty(
      fc.integer({ min: 1, max: 4 }),
      fc.array(step, { minLength: 20, maxLength: 90, size: "max" }),
      async (size, steps) => {
        const { boots, founders } = await play(service, size, steps);
        for (const { roster, life } of boots) expect(roster).toEqual(founders.get(life));
        bootCount += boots.length;
      },
    ),
    { seed: 20_380, numRuns: 120 },
  );
  expect(bootCount).toBeGreaterThan(120);
});
