import type { Reason } from "../api/diagnosis.ts";
import { harmlessOffers, judgeOwnDir } from "../doctor/index.ts";
import { seatsOf, votersOf, whyNotReaddress } from "../etcd/cluster.ts";
import type { DataDirReport } from "../etcd/data-dir/report.ts";
import type { LiveCluster } from "../etcd/live/clusters.ts";
import type { ClusterMember } from "../etcd/member.ts";
import { sameUrls } from "../etcd/peer.ts";
import { removeMember, updateUrls } from "../operations/recipes/members.ts";
import { decideOnStale } from "./decide-stale.ts";
import { changeBy, type Decision, type Facts } from "./facts.ts";

/** Reasons for which it is safe to start etcd, although the verdict is not "keep". */
const startable: readonly Reason[] = [
  "token-unverified",
  "token-rotated",
  "nothing-to-compare",
  "lost-log",
  // The alarm stops all writes, and the member may be needed for the quorum that replaces it.
  "corrupt-member",
];

/** Tells the cluster this node's new address. A learner cannot be given one, so it joins afresh. */
export function decideOnMove(facts: Facts, cluster: LiveCluster, member: ClusterMember): Decision {
  const seats = seatsOf(cluster, facts.survey.probes);
  const reason = `the peer URL has changed from ${member.peerUrls.join(",")}`;
  return whyNotReaddress(member)
    ? changeBy(() => removeMember(seats, member), {
        kind: "remove",
        member,
        reason: `${reason}, and a learner must join again to change it`,
      })
    : changeBy(() => updateUrls(seats, member, facts.node), { kind: "update-url", member, reason });
}

function decideOnAddress(facts: Facts, dir: DataDirReport): Decision {
  const { cluster, node } = facts;
  const members = cluster?.members ?? dir.membership?.members ?? [];
  const self = members.find(({ id }) => id === dir.wal?.memberId);
  const known = (cluster ? undefined : facts.record?.peerUrls) ?? self?.peerUrls ?? node.peerUrls;
  // A cluster of one is its own quorum, and is told once it runs.
  if (
    sameUrls(known, node.peerUrls) ||
    (self && votersOf(members).every((voter) => voter === self))
  ) {
    return { kind: "start", reason: `the data dir belongs to cluster ${dir.wal?.clusterId}` };
  }
  const moved = `the peer URL has changed from ${known.join(",")}`;
  return cluster && self
    ? decideOnMove(facts, cluster, self)
    : {
        kind: "no-quorum",
        reason: `${moved}, and no leader can be reached to be told. If that lasts, see \`muster plan change-urls\``,
      };
}

/** What to do with a data dir that is not blank. Nothing if it is. */
export function decideWithData(facts: Facts, dir: DataDirReport): Decision | undefined {
  const { node, view, failure, survey, cluster } = facts;
  const verdict = judgeOwnDir({
    dir,
    url: node.url,
    view,
    isTokenMissing: failure?.isMissing ?? false,
    survey,
    cluster,
  });
  if (!verdict || verdict.reason === "nothing-to-wipe" || verdict.reason === "never-booted")
    return undefined;
  if (verdict.verdict !== "keep" && !startable.includes(verdict.reason))
    return decideOnStale(facts, dir, verdict);
  const decision = decideOnAddress(facts, dir);
  return verdict.reason === "cluster-in-use"
    ? {
        ...decision,
        reason: `${decision.reason}, of which the token knows nothing: ${harmlessOffers}`,
      }
    : decision;
}
