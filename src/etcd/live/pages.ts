import { isTooLarge } from "./failure.ts";

/** A request for a range of keys, with the limit of its first page. */
export interface RangeRequest {
  key: Buffer;
  rangeEnd: Buffer;
  limit: number;
}

interface Page {
  kvs: { key: Buffer; value: Buffer }[];
  more: boolean;
}

/** The most keys in a page. */
export const keysPerPage = 2000;
const bytesPerPage = 4 * 1024 ** 2;

/** Reads a range in pages, of fewer keys where the values are large. */
export async function* pagesOf<Answer extends Page>(
  first: RangeRequest,
  read: (request: RangeRequest) => Promise<Answer>,
): AsyncGenerator<Answer> {
  const request = { ...first };
  for (;;) {
    const page = await read(request).catch((error: Error) => {
      if (request.limit === 1 || !isTooLarge(error)) throw error;
      request.limit = Math.ceil(request.limit / 16);
    });
    if (!page) continue;
    yield page;
    const last = page.kvs.at(-1);
    if (!page.more || !last) return;
    const bytes = page.kvs.reduce((sum, { key, value }) => sum + key.length + value.length, 0);
    const growth = Math.min(2, bytesPerPage / bytes);
    request.limit = Math.min(Math.ceil(request.limit * growth), keysPerPage);
    request.key = Buffer.concat([last.key, Buffer.of(0)]);
  }
}
