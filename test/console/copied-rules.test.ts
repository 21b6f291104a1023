import { expect, test } from "vitest";
import { nextSizeOf } from "../../src/console/dialogs/orders.ts";
import { nextSizes } from "../../src/discovery/lives.ts";

test("a dialog names as many founders as the next life gets", () => {
  for (const size of [1, 3, 5])
    for (const targetSize of [1, 3, 5])
      expect(nextSizeOf({ size, targetSize })).toBe(nextSizes({ size, targetSize }).size);
});
