import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readOldRow } from "../../src/store/old-formats.ts";

const { rows } = JSON.parse(
  readFileSync(join(import.meta.dirname, "../fixtures/format-1.json"), "utf8"),
);

test("an absence that was stored as a warning gets its own kind, and other events keep theirs", () => {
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

test("a rollback that only the timeline tells of still counts, unless the cluster was founded since", () => {
  const old = rows.map((row) => JSON.parse(row.at(-1))).find(({ founding }) => founding);
  const message = "a rollback was accepted: old copies of data dirs may start";
  const readWith = (at) =>
    readOldRow({
      document: JSON.stringify({ ...old, timeline: [{ at, kind: "membership", message }] }),
      crew: JSON.stringify({ agents: [], left: [] }),
      pulses: null,
    });
  const { token, cluster } = readWith(old.founding.at + 1);
  expect(cluster.forkedLifeIds).toEqual([token.lifeId]);
  expect(readWith(old.founding.at - 1).cluster.forkedLifeIds).toBeUndefined();
});
