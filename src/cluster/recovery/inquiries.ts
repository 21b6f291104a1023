import { limits } from "../../discovery/limits.ts";
import { Refusal } from "../../discovery/refusal.ts";
import { silentSince } from "../../discovery/stalls.ts";
import { indexPeers, isSamePeer, type Peer } from "../../etcd/peer.ts";
import { isHeard, seemsLive } from "../agents/agent.ts";
import { memberTest } from "../bounds.ts";
import type { Cluster, TokenAndCluster } from "../cluster.ts";
import { healthOf } from "../health/health.ts";
import { type HealthClock, isWorking } from "../health/members.ts";
import type { Answer, Inquiry, InquiryKind, Subject } from "./inquiry.ts";

// The service dials nobody. So a command leaves a question on the cluster, which agents find with their next heartbeat.

/** For how long agents take a question up, and for how long its answers are kept. */
const lifetimes = { open: 90_000, kept: 60 * 60_000 };

// A survivor that is only slow must not be left out of a plan.
const benefitOfDoubt = 5000;

/** The questions that agents should still take up. */
export function openInquiries({ inquiries }: Cluster, now: number): Inquiry[] {
  return inquiries.filter(({ askedAt }) => now - askedAt < lifetimes.open);
}

/** The times at which a question closes, or its answers may go. */
export function inquiryDeadlines({ inquiries }: Cluster): number[] {
  return inquiries.flatMap(({ askedAt }) => [askedAt + lifetimes.open, askedAt + lifetimes.kept]);
}

/** The cluster without answers that nobody waits for. */
export function withoutOldInquiries(cluster: Cluster, now: number): Cluster {
  const isOld = cluster.inquiries.every(({ askedAt }) => now - askedAt >= lifetimes.kept);
  return isOld ? { ...cluster, inquiries: [] } : cluster;
}

/** The last question of a kind. */
export function requireInquiry({ inquiries }: Cluster, kind: InquiryKind): Inquiry {
  const inquiry = inquiries.find((each) => each.kind === kind);
  if (inquiry) return inquiry;
  throw new Refusal("conflict", "the agents have not been asked, or the token has started over");
}

function withInquiry(cluster: Cluster, inquiry: Inquiry): Cluster {
  const others = cluster.inquiries.filter(({ kind }) => kind !== inquiry.kind);
  return { ...cluster, inquiries: [...others, inquiry] };
}

/** A voter that serves and has a store: one whose store works if there is any, and then a follower. */
function chooseSnapshotTaker(records: TokenAndCluster, clock: HealthClock): Peer {
  const [taker] = healthOf(records, clock)
    .members.flatMap((member) => {
      const { agent, id, isLearner } = member;
      if (!agent?.snapshots || isLearner || !isWorking(member)) return [];
      const rank = (agent.snapshots.failure ? 2 : 0) + (agent.vitals?.leaderId === id ? 1 : 0);
      return { agent, rank };
    })
    .sort((a, b) => a.rank - b.rank);
  if (taker) return { name: taker.agent.name, peerUrls: taker.agent.peerUrls };
  throw new Refusal(
    "conflict",
    "no member that serves has an agent that takes snapshots. Give --snapshot-to a place, on the agents or on this command",
  );
}

/** The one agent that a question goes to; none if it goes to all. */
function chooseAgent(
  records: TokenAndCluster,
  kind: InquiryKind,
  clock: HealthClock,
  { named, to }: Subject,
): Peer | undefined {
  if (kind === "snapshot") return chooseSnapshotTaker(records, clock);
  if (kind === "holdings") return undefined;
  const agent = records.cluster.agents.find((each) => to && isSamePeer(each, to));
  if (agent && named) return { name: agent.name, peerUrls: agent.peerUrls };
  throw new Refusal(
    "conflict",
    "give a snapshot in `named`, and one of the token's agents in `to`",
  );
}

/** Leaves a question, in place of the last of its kind. */
export function ask(
  records: TokenAndCluster,
  kind: InquiryKind,
  clock: HealthClock,
  subject: Subject = {},
): Cluster {
  const last = records.cluster.inquiries.find((each) => each.kind === kind)?.askedAt ?? 0;
  const to = chooseAgent(records, kind, clock, subject);
  return withInquiry(records.cluster, {
    kind,
    askedAt: Math.max(clock.now, last + 1),
    ...subject,
    to,
    answers: [],
  });
}

/** The answers that stay when another comes. Once they are full, only a member's gets in, in place of a non-member's. */
function makePlace(records: TokenAndCluster, answers: Answer[], given: Answer): Answer[] {
  if (answers.length < limits.answers) return answers;
  const isMember = memberTest(records);
  const last = answers.findLastIndex((other) => !isMember(other));
  if (last >= 0 && isMember(given)) return answers.toSpliced(last, 1);
  throw new Refusal("too-many-entries", `a question takes at most ${limits.answers} answers`);
}

/** Notes an answer. One to an earlier question, or to another agent's, is dropped. */
export function answer(
  records: TokenAndCluster,
  kind: InquiryKind,
  { askedAt, ...given }: Answer & { askedAt: number },
): Cluster {
  const inquiry = requireInquiry(records.cluster, kind);
  if (askedAt !== inquiry.askedAt || !isSamePeer(inquiry.to ?? given, given))
    return records.cluster;
  const others = inquiry.answers.filter((other) => !isSamePeer(other, given));
  return withInquiry(records.cluster, {
    ...inquiry,
    answers: [...makePlace(records, others, given), given],
  });
}

/** The agents that are there and have not answered. After a restart, the service may only not have heard them yet. */
export function awaitedAgents(
  { agents }: Cluster,
  { to, answers }: Inquiry,
  clock: HealthClock,
): string[] {
  const answerOf = indexPeers(answers);
  return agents
    .filter((agent) => !to || isSamePeer(agent, to))
    .filter((agent) => !answerOf(agent))
    .filter((agent) =>
      to
        ? seemsLive(agent, clock)
        : isHeard(
            { ...agent, seenAt: silentSince(agent.seenAt, clock) + benefitOfDoubt },
            clock.now,
          ),
    )
    .map(({ name }) => name);
}
