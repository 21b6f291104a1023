import { limits, shares } from "../discovery/limits.ts";
import type { Token } from "../discovery/token.ts";
import { fits, Room, weightOf } from "../discovery/weight.ts";
import { isSamePeer, type Peer } from "../etcd/peer.ts";
import type { StoredAgent, Stray } from "./agents/agent.ts";
import { presentMembers } from "./health/health.ts";
import type { Answer, Inquiry } from "./recovery/inquiry.ts";

// Whoever has the URL can report as any number of nodes. To refuse reports once a share is full
// would let that shut the members out, so the members' are kept first, and then the lightest.

const briefSentence = 128;
const briefList = 8;

/** Whether a node has the name and the address of one of a token's members. */
export function memberTest(token: Token): (node: Peer) => boolean {
  const members = presentMembers(token);
  return (node) => members.some((member) => isSamePeer(member, node));
}

/** The reports that fit. As many as can be are kept in brief, before any is kept in full. */
function shed<Report extends Peer>(
  token: Token,
  reports: Report[],
  bytes: number,
  inBrief: (report: Report) => Report,
): Report[] {
  if (fits(reports, bytes)) return reports;
  const [room, isMember] = [new Room(bytes - weightOf([])), memberTest(token)];
  const weighed = reports.map((full) => {
    const brief = inBrief(full);
    const least = weightOf(brief);
    return { full, brief, least, more: weightOf(full) - least, isMember: isMember(full) };
  });
  const kept = new Map<Report, Report>();
  for (const areMembers of [true, false]) {
    const admitted = weighed
      .filter((each) => each.isMember === areMembers)
      .sort((a, b) => a.least - b.least)
      .filter(({ least }) => room.take(least));
    for (const { full, brief, more } of admitted.sort((a, b) => a.more - b.more))
      kept.set(full, room.take(more) ? full : brief);
  }
  return reports.flatMap((report) => kept.get(report) ?? []);
}

function clip(sentence: string | undefined): string | undefined {
  return sentence?.slice(0, briefSentence);
}

function agentInBrief(agent: StoredAgent): StoredAgent {
  const { detail, crash, obstacle, failure, denial, snapshots } = agent;
  return {
    ...agent,
    detail: detail.slice(0, briefSentence),
    ...{ crash: clip(crash), obstacle: clip(obstacle), failure: clip(failure) },
    denial: clip(denial),
    snapshots: snapshots && { ...snapshots, failure: clip(snapshots.failure) },
  };
}

/** One place is kept free, so that no node's first heartbeat is refused. The longest silent of the non-members go. */
function withFreePlace(token: Token, agents: StoredAgent[]): StoredAgent[] {
  if (agents.length < limits.agents) return agents;
  const isMember = memberTest(token);
  const gone = agents
    .filter((agent) => !isMember(agent))
    .sort((a, b) => a.seenAt - b.seenAt)
    .slice(0, agents.length - limits.agents + 1);
  return agents.filter((agent) => !gone.includes(agent));
}

/** The agents that fit their share. */
export function shedAgents(token: Token, agents: StoredAgent[]): StoredAgent[] {
  return withFreePlace(token, shed(token, agents, shares.agents, agentInBrief));
}

/** The agents of other clusters that fit their share. */
export function shedStrays(token: Token, strays: Stray[]): Stray[] {
  return shed(token, strays, shares.strays, (stray) => ({
    ...stray,
    obstacle: clip(stray.obstacle),
  }));
}

/** Nodes that share a store list the same snapshots, so a list is cut to its newest before any node's data dir goes. */
function answerInBrief(answer: Answer): Answer {
  const { holdings } = answer;
  if (!holdings?.store) return answer;
  const snapshots = holdings.store.snapshots.slice(0, briefList);
  return { ...answer, holdings: { ...holdings, store: { ...holdings.store, snapshots } } };
}

/** A question with the answers that fit their share. An agent whose answer has gone is awaited again. */
export function shedAnswers(token: Token, inquiry: Inquiry): Inquiry {
  const answers = shed(token, inquiry.answers, shares.answers[inquiry.kind], answerInBrief);
  return answers === inquiry.answers ? inquiry : { ...inquiry, answers };
}
