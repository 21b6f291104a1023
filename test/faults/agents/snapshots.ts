import { readdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { idToDecimal } from "../../../src/etcd/ids.ts";
import { labelOf } from "../../../src/snapshots/label.ts";
import { Violated } from "./observe.ts";

/** Those of the cluster that took the last write, the furthest first. The service is not asked. */
export function storedSnapshots({ snapshots, writer }) {
  const { clusterId } = writer.writes.at(-1);
  return readdirSync(snapshots)
    .map((name) => ({ name, label: labelOf(name) }))
    .filter(({ label }) => label && idToDecimal(label.clusterId) === clusterId)
    .map(({ name, label }) => ({ name, clusterId, revision: label.revision }))
    .sort((a, b) => b.revision - a.revision);
}

/** Resolves to a snapshot that is beyond a revision, by default that of the last write. */
export async function awaitSnapshot(world, revision = world.writer.writes.at(-1).revision) {
  for (const start = performance.now(); performance.now() - start < world.wholeWithin; ) {
    const [newest] = storedSnapshots(world);
    if (newest?.revision > revision) return newest;
    await sleep(100);
  }
  throw new Violated([{ kind: "no snapshot", detail: `none is beyond revision ${revision}` }]);
}
