import { type Finding, finding, type NodeReport, type Report } from "../../api/diagnosis.ts";
import { isJustFounded, startedBy } from "../../api/present-members.ts";
import { startingIdsOf } from "../../api/show-health.ts";
import type { EventView, TokenView } from "../../api/token-view.ts";
import { asMember } from "../../etcd/member.ts";
import { urlTest } from "../../etcd/peer.ts";
import { spokenList } from "../../text/list.ts";
import { blankSubject, type Evidence, evidenceOfView, noEvidence } from "../evidence.ts";
import { reportNode } from "../report/node-report.ts";
import { explainAbsences } from "./absences.ts";
import { findFormerMembers, findKnownNodes, type KnownNode } from "./known-nodes.ts";
import { stepsFromRecord, withUrlAdvice } from "./record-steps.ts";
import { describeEvent, explainRefusals } from "./refusals.ts";
import { eventsOfThisLife, type TokenRecord } from "./token-record.ts";

/** For a token that has yet to fill. */
export function whoHasRegistered({ members }: TokenView): string {
  const names = spokenList(members.map(({ name }) => name));
  return members.length === 0
    ? "no node has registered"
    : `only ${names} ${members.length > 1 ? "have" : "has"} registered`;
}

function explainWait({ view }: TokenRecord, knownNodes: readonly KnownNode[]): Finding[] {
  if (view.state !== "unused" && view.state !== "forming") return [];
  const absent = knownNodes
    .filter(({ reason }) => reason === "not-back" || reason === "token-never-completed")
    .map(({ member }) => member.name);
  const count = `${view.members.length} of ${view.size}`;
  const old = knownNodes.filter(({ reason }) => reason === "not-back");
  const why = old.every(({ member }) => startedBy(view, member.name) === "agent")
    ? "an agent does not register"
    : "etcd ignores its token";
  const ignored =
    old.length > 0 ? `, most likely because ${why} while its data dir holds the old cluster` : "";
  const cause =
    absent.length > 0
      ? `${spokenList(absent)} ${absent.length > 1 ? "have" : "has"} not come back since the ${view.lineage[0]?.endedBy}${ignored}`
      : `${whoHasRegistered(view)}, and nothing has changed since ${view.changedAt}. A node whose data dir holds a WAL ignores its token and never registers`;
  const isStuck = absent.length > 0 || view.isStuck;
  return [finding(isStuck ? "warning" : "info", "token-forming", `${count}; ${cause}`)];
}

function explainEvents(record: TokenRecord): Finding[] {
  const events = eventsOfThisLife(record);
  const isSettled = ({ node, key }: EventView, index: number): boolean =>
    events.slice(index + 1).some((later) => {
      const isSame = later.key === key || later.node === node;
      return isSame && ["registered", "repeated", "edited", "removed"].includes(later.kind);
    });
  return events.flatMap((event, index): Finding[] => {
    const message = `${describeEvent(event)}: ${event.message}`;
    if (event.kind === "read-while-full") return [finding("info", "read-while-full", message)];
    return event.kind === "warning" && !isSettled(event, index)
      ? [finding("info", "registration-warning", message)]
      : [];
  });
}

function explainState({ view, watchers }: TokenRecord): Finding[] {
  if (view.state === "rotated") {
    const message = `The token was rotated at ${view.endedAt}. Get the new URL from whoever rotated it`;
    return [finding("error", "token-rotated", message)];
  }
  if (view.state === "expired") {
    const message = `The token expired at ${view.endedAt}. A formed cluster does not need it, but no node can register on it until it is reset`;
    return [finding(view.completedAt ? "info" : "error", "token-expired", message)];
  }
  if (view.state === "complete" || watchers <= view.members.length) return [];
  const message = `${watchers} are waiting but ${view.members.length} are registered. A node whose entry was removed waits forever: restart etcd on each waiting node that is not listed`;
  return [finding("warning", "waiter-without-entry", message)];
}

function explainAgents({ view }: TokenRecord): Finding[] {
  const isMember = urlTest(view.roster?.members ?? []);
  // Another agent at its address speaks for that member now.
  const isReplaced = urlTest(view.agents.filter(({ isLive }) => isLive));
  const startingIds = startingIdsOf(view.health);
  const upIds = view.health.members.filter(({ state }) => state === "up").map(({ id }) => id);
  return view.agents.flatMap((agent): Finding[] => {
    if (agent.memberId && startingIds.includes(agent.memberId)) return [];
    const { name, isLive, activity, detail, seenAt } = agent;
    // Every member is without a leader for a moment when it starts.
    const hasLasted =
      view.roster === null || Date.parse(view.roster.reportedAt) < Date.parse(seenAt) - 15_000;
    // A founder can be cut off before it has ever served.
    const sinceFounding = Date.parse(seenAt) - Date.parse(view.completedAt ?? seenAt);
    const isCutOff = activity === "cut-off" && (agent.notServingFor ?? sinceFounding) > 5000;
    // A heartbeat tells the decision before it, so its etcd may serve already.
    const isAlone = activity === "no-quorum" && !upIds.includes(agent.memberId ?? "");
    if (isLive && (isCutOff || (isAlone && hasLasted && !isJustFounded(view)))) {
      return [{ ...finding("error", "agent-without-quorum", `${name}: ${detail}`), member: name }];
    }
    const message = `The agent of member ${name} was last heard at ${seenAt}`;
    return !isLive && isMember(agent) && !isReplaced(agent)
      ? [{ ...finding("warning", "agent-silent", message), member: name }]
      : [];
  });
}

function reportKnown(known: KnownNode, view: TokenView, evidence: Evidence): NodeReport {
  const { member, clusterId, reason } = known;
  const { id: memberId, name } = member;
  const node = reportNode(reason, {
    subject: { ...blankSubject, name, memberId, clusterId, members: [asMember(member)] },
    evidence,
    cluster: undefined,
  });
  return { ...node, steps: stepsFromRecord(known, withUrlAdvice(node.steps, known, view), view) };
}

function reportAll(nodes: readonly KnownNode[], view: TokenView): NodeReport[] {
  const evidence = { ...noEvidence, token: evidenceOfView(view) };
  return nodes.map((known) => reportKnown(known, view, evidence));
}

/** The members of earlier clusters that the diagnosis leaves out, for whoever can see more than the token's list. */
export function reportFormerMembers(view: TokenView): NodeReport[] {
  return reportAll(findFormerMembers(view), view);
}

/** Names every node from lineage and timeline, and says why a token is stuck. */
export function diagnoseToken(record: TokenRecord): Report {
  const knownNodes = findKnownNodes(record);
  const nodes = reportAll(knownNodes, record.view);
  const explainers = [explainAbsences, explainEvents, explainRefusals, explainAgents];
  const events = record.view.endedAt ? [] : explainers.flatMap((explain) => explain(record));
  return {
    nodes,
    findings: [...explainState(record), ...explainWait(record, knownNodes), ...events],
  };
}
