import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readOldRow } from "../../src/store/old-formats.ts";

test("an absence that was stored as a warning gets its own kind, and other events keep theirs", () => {
  const { rows } = JSON.parse(
    readFileSync(join(import.meta.dirname, "../fixtures/format-1.json"), "utf8"),
  );
  const timeline = [
    ["warning", "it had stopped waiting when the token filled, so the cluster starts without it"],
    [
      "warning",
      "it, or another node at its address, had stopped waiting when the token filled, so the cluster starts short of a member",
    ],
    ["warning", "registered again just after the token filled"],
    ["membership", "a recovery from the data dir of n1 was ordered"],
  ].map(([kind, message]) => ({ at: 1, kind, message }));
  const document = JSON.stringify({ ...JSON.parse(rows[0].at(-1)), timeline });
  expect(readOldRow({ document, crew: null, pulses: null }).token.timeline).toEqual(
    ["absent", "absent", "warning", "membership"].map((kind, place) => ({
      ...timeline[place],
      kind,
    })),
  );
});
