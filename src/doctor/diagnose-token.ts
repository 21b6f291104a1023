import { type Finding, finding, type Reason, type Report } from "../api/diagnosis.ts";
import type { EventView, TokenView } from "../api/token-view.ts";
import { type Peer, sharesUrl } from "../etcd/peer.ts";
import { v3TokenOf } from "../tokens/names.ts";
import { asMember, blankSubject, noEvidence, type TokenEvidence } from "./evidence.ts";
import { reportNode } from "./node-report.ts";

/** What the service knows without looking at any node. */
export interface TokenRecord {
  view: TokenView;
  timeline: EventView[];
  /** Watches that are open on it. */
  watchers: number;
}

type Node = Peer & { id: string | null };

interface KnownNode {
  member: Node;
  clusterId: string | null;
  reason: Reason;
}

/** A token that the operator named, as its Muster service shows it. */
export function evidenceOfView(view: TokenView, url: string = view.url): TokenEvidence {
  const seeds = [url, v3TokenOf(view.token) ?? []].flat();
  return { url, seeds, isNamed: true, view, knowsResets: true, isMissing: false, diagnosis: null };
}

/** Nodes change their address or their name between lives, but seldom both. */
function isSameNode(a: Node, b: Node): boolean {
  return a.name === b.name || sharesUrl(a, b);
}

function eventsOfThisLife({ timeline }: TokenRecord): EventView[] {
  return timeline.slice(timeline.findLastIndex(({ kind }) => kind === "reset") + 1);
}

/** Every node of every life, each as it was last seen. */
function findKnownNodes(record: TokenRecord): KnownNode[] {
  const { view } = record;
  const events = eventsOfThisLife(record);
  const reasonNow = ({ name }: Node): Reason => {
    if (view.state === "rotated")
      return view.completedAt ? "token-rotated" : "token-never-completed";
    const last = events.findLast(({ node }) => node === name);
    return view.completedAt && last?.code === "key-exists" ? "lost-disk" : "registered";
  };
  const current = view.roster?.members.map((each) => ({ ...each, name: each.name || each.id }));
  const knownAs = (members: Node[], clusterId: string | null, reason: Reason): KnownNode[] =>
    members.map((member) => ({ member, clusterId, reason }));
  const all = [
    ...(current ?? view.members).flatMap((each) =>
      knownAs([each], view.clusterId, reasonNow(each)),
    ),
    ...knownAs(view.overflow, null, "overflow"),
    ...(view.endedAt ? [] : view.lineage).flatMap((life) => [
      ...knownAs(
        life.members,
        life.clusterId,
        life.completedAt ? "not-back" : "token-never-completed",
      ),
      ...knownAs(life.overflow, null, "overflow"),
    ]),
  ];
  // A node whose entry a script has since deleted did come back, and so has nothing old to wipe.
  const cameBack = ({ member, reason }: KnownNode): boolean =>
    reason === "not-back" &&
    (view.founders.some((founder) => isSameNode(founder, member)) ||
      events.some(({ kind, node }) => kind === "registered" && node === member.name));
  const latest: KnownNode[] = [];
  for (const known of all) {
    if (latest.some(({ member }) => isSameNode(member, known.member))) continue;
    latest.push(cameBack(known) ? { ...known, clusterId: null, reason: "registered" } : known);
  }
  return latest;
}

function explainWait({ view }: TokenRecord, knownNodes: readonly KnownNode[]): Finding[] {
  if (view.state !== "unused" && view.state !== "forming") return [];
  const absent = knownNodes
    .filter(({ reason }) => reason === "not-back" || reason === "token-never-completed")
    .map(({ member }) => member.name);
  const count = `${view.members.length} of ${view.size}`;
  const cause =
    absent.length > 0
      ? `${new Intl.ListFormat("en-GB").format(absent)} ${absent.length > 1 ? "have" : "has"} not come back since the ${view.lineage[0]?.endedBy}`
      : `waiting since ${view.changedAt}. A node whose data dir holds a WAL ignores its token and never registers`;
  const isStuck = absent.length > 0 || view.isStuck;
  return [finding(isStuck ? "warning" : "info", "token-forming", `${count}; ${cause}`)];
}

function explainEvents(record: TokenRecord): Finding[] {
  const events = eventsOfThisLife(record);
  const isSettled = ({ node, key, code }: EventView, index: number): boolean =>
    events.slice(index + 1).some((later) => {
      const isSame = later.key === key || (later.node === node && code !== "duplicate-name");
      return isSame && ["registered", "repeated", "edited", "removed"].includes(later.kind);
    });
  const isComplete = record.view.completedAt;
  return events.flatMap((event, index): Finding[] => {
    const { kind, node, source, at, message } = event;
    const who = `${node ? `${node} (${source})` : source} at ${at}`;
    if (kind === "read-while-full")
      return [finding("info", "read-while-full", `${who}: ${message}`)];
    if (isSettled(event, index)) return [];
    if (kind === "warning") return [finding("info", "registration-warning", `${who}: ${message}`)];
    return kind === "refused"
      ? [
          finding(
            isComplete ? "warning" : "error",
            "registration-refused",
            `${who} was refused: ${message}`,
          ),
        ]
      : [];
  });
}

function explainState({ view, watchers }: TokenRecord): Finding[] {
  if (view.state === "rotated") {
    return [
      finding(
        "error",
        "token-rotated",
        `The token was rotated at ${view.endedAt}. Get the new URL from whoever rotated it`,
      ),
    ];
  }
  if (view.state === "expired") {
    const message = `The token expired at ${view.endedAt}. A formed cluster does not need it, but no node can register on it`;
    return [finding(view.completedAt ? "info" : "error", "token-expired", message)];
  }
  if (view.state === "complete" || watchers <= view.members.length) return [];
  const message = `${watchers} are waiting but ${view.members.length} are registered. A node whose entry was removed waits forever: restart etcd on each waiting node that is not listed`;
  return [finding("warning", "waiter-without-entry", message)];
}

function explainAgents({ view }: TokenRecord): Finding[] {
  const isMember = (agent: Peer): boolean =>
    view.roster?.members.some((member) => sharesUrl(member, agent)) ?? false;
  return view.agents.flatMap((agent): Finding[] => {
    const { name, isLive, activity, detail, seenAt } = agent;
    // Every member is without a leader for a moment when it starts.
    const hasLasted =
      view.roster === null || Date.parse(view.roster.reportedAt) < Date.parse(seenAt) - 15_000;
    // A founder can be cut off before it has ever served.
    const sinceFounding = Date.parse(seenAt) - Date.parse(view.completedAt ?? seenAt);
    const isCutOff = activity === "cut-off" && (agent.notServingFor ?? sinceFounding) > 5000;
    if (
      isLive &&
      (isCutOff || (activity === "no-quorum" && hasLasted && !(view.inGrace && !view.roster)))
    ) {
      return [finding("error", "agent-without-quorum", `${name}: ${detail}`)];
    }
    return !isLive && isMember(agent)
      ? [
          finding(
            "warning",
            "agent-silent",
            `The agent of member ${name} was last heard at ${seenAt}`,
          ),
        ]
      : [];
  });
}

/** Names every node from lineage and timeline, and says why a token is stuck. */
export function diagnoseToken(record: TokenRecord): Report {
  const knownNodes = findKnownNodes(record);
  const evidence = { ...noEvidence, token: evidenceOfView(record.view) };
  const nodes = knownNodes.map(({ member: { id, name, peerUrls }, clusterId, reason }) => {
    const members = [asMember({ id, name, peerUrls })];
    return reportNode(reason, {
      subject: { ...blankSubject, name, memberId: id, clusterId, members },
      evidence,
      cluster: undefined,
    });
  });
  const events = record.view.endedAt ? [] : [...explainEvents(record), ...explainAgents(record)];
  return {
    nodes,
    findings: [...explainState(record), ...explainWait(record, knownNodes), ...events],
  };
}
