// The browser is served src/console alone, so it has its own copy of these rules.
import fc from "fast-check";
import { expect, test } from "vitest";
import { nextSizeOf } from "../../src/console/dialogs/orders.ts";
import { sizeOf } from "../../src/console/parts/words.ts";
import { nextSizes } from "../../src/discovery/lives.ts";
import { formatBytes } from "../../src/text/bytes.ts";

test("a db's size reads as it does in the CLI", () => {
  const size = fc
    .double({ min: 0, max: 52, noNaN: true })
    .map((power) => Math.floor(2 ** power) - 1);
  fc.assert(fc.property(size, (bytes) => void expect(sizeOf(bytes)).toBe(formatBytes(bytes))));
});

test("a dialog names as many founders as the next life gets", () => {
  for (const size of [1, 3, 5])
    for (const targetSize of [1, 3, 5])
      expect(nextSizeOf({ size, targetSize })).toBe(nextSizes({ size, targetSize }).size);
});
