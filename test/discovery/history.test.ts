import { expect, test } from "vitest";
import { afterRestore } from "../../src/discovery/entries/history.ts";
import { createToken } from "../../src/discovery/token.ts";
import { answerWatch } from "../../src/discovery/watch.ts";
import { policy } from "../support/service.ts";

test("a node that waited on one restore of a backup reads the list again after the next", () => {
  const now = Date.UTC(2030, 0, 1);
  const backup = createToken({ id: "a", minted: true, keyHash: null, size: 3 }, now);
  const from = afterRestore(backup, now).revision + 3;
  expect(answerWatch(afterRestore(backup, now + 5000), { from }, { now, policy })).toEqual({
    kind: "reread",
  });
});
