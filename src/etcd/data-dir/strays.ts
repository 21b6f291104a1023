import { join } from "node:path";
import { agentRecordName } from "./agent-record.ts";
import { Fault } from "./faults.ts";
import { listNames } from "./files.ts";
import { isSegmentName, memberDirOf, snapDirOf } from "./layout.ts";
import type { Layout } from "./report.ts";
import { isSnapshotName } from "./snap/snapshot.ts";

/** Of what lies beside `member`, only this looks like etcd's. A wipe leaves all of it in place. */
const looksLikeData = /^(wal|snap|db)$|\.(wal|snap|db)$/;

/** The next segment, allocated ahead and still without entries. */
const spareSegment = /^\d+\.tmp$/;

/**
 * The paths of what may hold data and is read by nothing here: a `.snap.db` from the leader, a
 * `.broken` segment, a second WAL, somebody's copy.
 */
export async function findStrays(layout: Layout): Promise<string[]> {
  const { path, walDir, otherNames } = layout;
  if (otherNames.includes("conf") && otherNames.includes("log"))
    throw new Fault("unknown-layout", `${path}: looks like a data dir of etcd 0.4`);
  const memberDir = memberDirOf(layout);
  const usualWalDir = join(memberDir, "wal");
  const straysIn = async (folder: string, isKnown: (name: string) => boolean): Promise<string[]> =>
    ((await listNames(folder)) ?? [])
      .filter((name) => !isKnown(name) && name !== "lost+found")
      .map((name) => join(folder, name))
      .filter((stray) => stray !== walDir);
  const strays = [
    otherNames.filter((name) => looksLikeData.test(name)).map((name) => join(path, name)),
    await straysIn(
      memberDir,
      (name) =>
        memberDir === path || ["wal", "snap"].includes(name) || name.startsWith(agentRecordName),
    ),
    await straysIn(snapDirOf(layout), (name) => name === "db" || isSnapshotName(name)),
    await straysIn(walDir, (name) => isSegmentName(name) || spareSegment.test(name)),
    walDir === usualWalDir ? [] : await straysIn(usualWalDir, (name) => spareSegment.test(name)),
    await straysIn(join(path, "proxy"), (name) => name === "cluster" || name === "cluster.bak"),
  ];
  return [...new Set(strays.flat())];
}
