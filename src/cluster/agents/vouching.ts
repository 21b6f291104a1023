import type { ClusterMember } from "../../etcd/member.ts";
import type { Cluster } from "../cluster.ts";
import { hasMembersSecret } from "./marks.ts";
import type { Heartbeat } from "./requests.ts";

// Whoever has the URL can name a member and fake the roster. But a member's settings go into commands for a person to run.

const idsOf = (members: readonly ClusterMember[]): string[] => members.map(({ id }) => id);

/** Whether a heartbeat has its member's secret, and that member is one of the first or was listed by another such. */
export function isVouchedFor(
  { vouchedIds, marks }: Cluster,
  members: readonly ClusterMember[],
  beat: Heartbeat,
): boolean {
  return (
    (vouchedIds ?? idsOf(members)).includes(beat.memberId ?? "") &&
    hasMembersSecret(marks, { ...beat, secret: beat.mark?.secret })
  );
}

/** The members that are vouched for, after such a heartbeat. Those that have gone are dropped when a new one comes. */
export function vouchedIdsAfter(
  { vouchedIds }: Cluster,
  members: readonly ClusterMember[],
  beat: Heartbeat,
): string[] {
  const present = new Set(idsOf(members));
  const known = vouchedIds ?? [...present];
  const listed = idsOf(beat.cluster?.members ?? []);
  if (new Set([...known, ...listed]).size === new Set(known).size) return known;
  return [...new Set([...known.filter((id) => present.has(id)), ...listed])];
}
