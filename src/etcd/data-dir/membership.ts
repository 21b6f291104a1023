import type { ClusterMember } from "../member.ts";
import { isAtLeast } from "../version.ts";
import { Fault } from "./faults.ts";
import { limits } from "./limits.ts";
import type { DataDirReport, Membership } from "./report.ts";
import type { ClusterChange, MemberChange } from "./wal/entries.ts";

/** The cluster as it stood at one index of the log. */
export interface MembersAtIndex {
  index: number;
  members: ClusterMember[];
  removedIds: string[];
}

/** The member whose dir this is, as the dir itself lists it. */
export function ownMember({ wal, membership }: DataDirReport): ClusterMember | undefined {
  return membership?.members.find(({ id }) => id === wal?.memberId);
}

/** Applies the logged changes that came after `start`, as etcd would up to `commit`. */
export function replayMembership(
  start: MembersAtIndex,
  changes: (ClusterChange & { index: number })[],
  commit: number,
  clusterVersion: string | null,
  stored?: MembersAtIndex,
): Membership {
  const members = new Map(start.members.map((member) => [member.id, member]));
  const removedIds = new Set(start.removedIds);
  const pending: Membership["pending"] = [];
  const provenIds = new Set([
    ...(stored?.members.map(({ id }) => id) ?? []),
    ...(stored?.removedIds ?? []),
    ...changes.flatMap((change) => (change.action === "publish" ? change.id : [])),
  ]);
  // The log does not hold --max-learners, so only the db or its start shows that etcd took it.
  const isUnprovenLearner = ({ action, member }: MemberChange): boolean =>
    action === "add-learner" &&
    !provenIds.has(member.id) &&
    [...members.values()].some(({ isLearner }) => isLearner);
  for (const change of changes) {
    if (change.index <= start.index || change.action === "set-version") continue;
    if (change.action === "publish") {
      // A member's name is its own to give, so it holds even before the commit is recorded.
      const { id, name, clientUrls } = change;
      const member = members.get(id);
      if (member) members.set(id, { ...member, name, clientUrls });
    } else if (change.index > commit) {
      pending.push({ action: change.action, id: change.member.id });
    } else if (isUnprovenLearner(change)) {
      if (change.index > (stored?.index ?? 0) && isAtLeast(clusterVersion ?? "3.0", 5))
        pending.push({ action: change.action, id: change.member.id });
    } else if (!removedIds.has(change.member.id) && isAccepted(change, members)) {
      apply(change, members, removedIds);
      // etcd 3.4 forgets that a member is a learner when its URLs are updated.
      if (change.action === "update" && clusterVersion === "3.4.0")
        apply({ ...change, action: "promote" }, members, removedIds);
    }
    if (members.size > limits.members)
      throw new Fault("unknown-layout", "the log lists too many members");
  }
  return {
    members: [...members.values()].sort((a, b) => compareIds(a.id, b.id)),
    removedIds: [...removedIds].sort(compareIds),
    pending,
  };
}

/** etcd logs a change first and judges it afterwards, so refused ones are in the log too. */
function isAccepted(
  { action, member }: MemberChange,
  members: Map<string, ClusterMember>,
): boolean {
  const current = members.get(member.id);
  if (action === "remove") return current !== undefined;
  if (action === "promote") return current?.isLearner === true;
  const others = [...members.values()].filter(({ id }) => id !== member.id);
  const wanted = new Set(member.peerUrls);
  if (others.some(({ peerUrls }) => peerUrls.some((url) => wanted.has(url)))) return false;
  if (action === "update") return current !== undefined;
  return !current;
}

function apply(
  { action, member }: MemberChange,
  members: Map<string, ClusterMember>,
  removedIds: Set<string>,
): void {
  const current = members.get(member.id) ?? member;
  if (action === "remove") {
    members.delete(member.id);
    removedIds.add(member.id);
  } else if (action === "promote") members.set(member.id, { ...current, isLearner: false });
  else members.set(member.id, { ...current, peerUrls: member.peerUrls });
}

function compareIds(a: string, b: string): number {
  return a.length - b.length || (a < b ? -1 : 1);
}
