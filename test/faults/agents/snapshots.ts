import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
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

/** As the docs ask after a recovery. The next would otherwise refuse to choose, for the lives that the token has lost. */
export function removeUntraced({ snapshots }, token) {
  const lifeIds = [token, ...token.lineage].map(({ lifeId }) => lifeId);
  for (const name of readdirSync(snapshots)) {
    const label = labelOf(name);
    if (label && !lifeIds.includes(label.lifeId)) rmSync(join(snapshots, name));
  }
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
