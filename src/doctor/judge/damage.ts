import { presenceOf } from "../../etcd/cluster.ts";
import { isDbBehind, neededIndex } from "../../etcd/data-dir/db/fit.ts";
import { hasStarted } from "../../etcd/member.ts";
import type { Evidence, Subject } from "../evidence.ts";
import { seatAtAddress } from "./listed-peers.ts";
import { logShows, selfIn } from "./subjects.ts";

/** Why etcd cannot start on a dir that can be read, by the dir itself or by its log. */
export function findDamage(subject: Subject, { survey }: Evidence): string | undefined {
  const { dir, clusterId, members } = subject;
  const self = selfIn(members, subject);
  // A running etcd can take a snapshot between the reading of its db and of its snapshots.
  const mayRun =
    self && survey
      ? ["running", "leaderless"].includes(presenceOf(self, clusterId, survey.probes))
      : dir?.holder.isHeld;
  if (mayRun) return undefined;
  if (dir && isDbBehind(dir))
    return `Its db is older than its snapshot (index ${dir.db?.consistentIndex} against ${neededIndex(dir)}), as after a power cut or a partial restore, so etcd cannot start on it`;
  if (logShows(subject, "wal-damaged")) return "Its WAL is damaged, so etcd cannot start on it";
  return logShows(subject, "db-damaged")
    ? "Its db is damaged, so etcd cannot start on it"
    : undefined;
}

/** Whether a cluster knows a node with no data as a member that has run, and that runs nowhere now. */
export function hasLostDisk(subject: Subject, { survey }: Evidence): boolean {
  const probes = survey?.probes ?? [];
  const views = survey?.clusters.length ? survey.clusters : probes;
  return views.some(({ members }) => {
    const seat = seatAtAddress(subject, members);
    const answers = probes.some(
      ({ url, state, status }) =>
        status?.memberId === seat?.id || (state === "answered" && seat?.peerUrls.includes(url)),
    );
    return seat !== undefined && hasStarted(seat) && !answers;
  });
}
