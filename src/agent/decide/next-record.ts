import { isDeepStrictEqual } from "node:util";
import type { TokenView } from "../../api/token-view.ts";
import { findMissedMark, type MissedMark } from "../../cluster/agents/marks.ts";
import type { AgentRecord } from "../../etcd/data-dir/agent-record.ts";
import { isSamePeer } from "../../etcd/peer.ts";
import { endOf } from "../../etcd/position.ts";
import {
  type Decision,
  type Facts,
  governingView,
  type RunningFacts,
  type StoppedFacts,
} from "../facts.ts";
import { findSuccessor } from "../recovery/successor.ts";
import type { NodeSettings } from "../settings/node.ts";

/** What a dir that has no record gets. */
type FreshRecord = { token: string; secret: string };

/** The fields of a record that tie a dir to the token's present cluster. */
function lifeOf({
  clusterLife,
  clusterLifeId,
  seed,
  founders,
  signedLineage,
  limitsHistory,
}: TokenView): Pick<AgentRecord, "life" | "lifeId" | "origin" | "signedLineage" | "limitsHistory"> {
  const peerUrls = founders.map((founder) => founder.peerUrls);
  return {
    life: clusterLife,
    ...(clusterLifeId && { lifeId: clusterLifeId }),
    ...(seed && peerUrls.length > 0 && { origin: { seed, peerUrls } }),
    ...(signedLineage && { signedLineage }),
    ...(limitsHistory && { limitsHistory }),
  };
}

/** Only a proven mark is noted: anyone with the URL can set the others. */
function withMissedMark(
  { missedMark, ...record }: AgentRecord,
  mark: MissedMark | undefined,
): AgentRecord {
  return mark?.isProven
    ? { ...record, missedMark: { term: mark.term, index: mark.index } }
    : record;
}

function recordWhileStopped(
  decision: Decision,
  facts: StoppedFacts,
  fresh: FreshRecord,
): AgentRecord | undefined {
  const { view, node, dir, record, crash } = facts;
  if (dir.wal) {
    if (!record) return undefined;
    // Without the service, the comparison with the mark has to wait.
    const isUnchecked = decision.kind === "start" && view === null;
    const end = record.uncheckedFrom ?? endOf(dir.wal);
    const mark = findMissedMark(view?.marks ?? [], dir.wal.memberId, record.secret, end);
    return {
      ...(view ? withMissedMark(record, mark) : record),
      ...(isUnchecked && { uncheckedFrom: end }),
      ...(crash?.hasLostLog && { hasLostLog: true }),
    };
  }
  if (!view || dir.hasWal) return undefined;
  const base = {
    ...fresh,
    secret: record?.secret ?? fresh.secret,
    ...lifeOf(view),
    clusterId: view.clusterId,
    peerUrls: node.peerUrls,
  };
  if (decision.kind === "join") return { ...base, phase: "joining" };
  const isRegistered =
    view.state === "forming" && view.members.some((member) => isSamePeer(member, node));
  return decision.kind === "found" || (decision.kind === "wait" && isRegistered)
    ? { ...base, phase: "registered" }
    : undefined;
}

function recordWhileRunning(facts: RunningFacts, fresh: FreshRecord): AgentRecord | undefined {
  const { cluster, memberId, record, isChecked, isServing } = facts;
  if (record && facts.missedMark) return withMissedMark(record, facts.missedMark);
  const self = cluster?.members.find(({ id }) => id === memberId);
  if (!cluster || !self) return undefined;
  // A token that has moved on leaves the noted life as it is: that is what marks the dir after a reset.
  const governing = isChecked ? governingView(facts, cluster.clusterId) : null;
  const { uncheckedFrom, missedMark, hasLostLog, ...lasting } = { ...fresh, ...record };
  const noted = governing
    ? { ...lasting, ...(hasLostLog && !isServing && { hasLostLog }), ...lifeOf(governing) }
    : record;
  const phase = self.isLearner ? "joining" : "member";
  return noted
    ? { ...noted, phase, clusterId: cluster.clusterId, peerUrls: self.peerUrls }
    : undefined;
}

/** The record names the successor that keeps its dir from starting, until the agent decides to start it. */
function withSuccessor(
  { successorId: noted, ...record }: AgentRecord,
  { kind }: Decision,
  facts: Facts,
): AgentRecord {
  const isHeldBack = facts.state === "stopped" ? kind !== "start" : kind === "stop";
  const successorId = isHeldBack ? findSuccessor(facts) : undefined;
  return { ...record, ...(successorId && { successorId }) };
}

/** The secret is noted before etcd first runs under it, and never in a dir that is refused. */
function withSecret(record: AgentRecord, { kind }: Decision, facts: Facts): AgentRecord {
  const { secretId } = facts.node;
  const isUsed =
    facts.state === "running" || ["start", "update-url", "join", "found"].includes(kind);
  return secretId && isUsed ? { ...record, secretId } : record;
}

function wantedRecord(
  decision: Decision,
  facts: Facts,
  fresh: FreshRecord,
): AgentRecord | undefined {
  // Half of a dir may have moved, and the other half must stay as it is.
  if (decision.kind === "recover")
    return decision.step === "wait" ? (facts.record ?? undefined) : undefined;
  return facts.state === "stopped"
    ? recordWhileStopped(decision, facts, fresh)
    : recordWhileRunning(facts, fresh);
}

/** The record to write before acting on a decision, if it has to change. */
export function nextRecord(
  decision: Decision,
  facts: Facts,
  fresh: FreshRecord,
): AgentRecord | undefined {
  const base = wantedRecord(decision, facts, fresh) ?? (decision.kind === "stop" && facts.record);
  const wanted = base
    ? withSecret(withSuccessor(base, decision, facts), decision, facts)
    : undefined;
  return isDeepStrictEqual(wanted, facts.record) ? undefined : wanted;
}

/** The record of the dir with which a node founds a recovered cluster. */
export function founderRecord(
  view: TokenView,
  { peerUrls, secretId }: Pick<NodeSettings, "peerUrls" | "secretId">,
  fresh: FreshRecord,
): AgentRecord {
  return {
    ...fresh,
    ...lifeOf(view),
    phase: "member",
    clusterId: view.clusterId,
    peerUrls,
    ...(secretId && { secretId }),
  };
}
