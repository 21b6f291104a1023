import type { StoredAgent } from "../cluster/agents/agent.ts";
import type { Health } from "../cluster/health/health.ts";
import { isWorking, type JudgedMember } from "../cluster/health/members.ts";
import { naturalOrder } from "../etcd/natural-order.ts";
import { isLocalOnly } from "../etcd/urls.ts";
import { iso, isoOrNull } from "../text/time.ts";
import type { HealthView, MemberHealthView } from "./health-view.ts";
import { unreportedAgentVersion, versionsOf } from "./versions.ts";

/** The leader by the newest word of a member that serves. */
function findLeaderId(members: readonly JudgedMember[]): string | null | undefined {
  return members
    .filter(isWorking)
    .flatMap(({ vitals }) => vitals ?? [])
    .sort((a, b) => b.term - a.term)[0]?.leaderId;
}

/** A node's zone and its agent's version. */
export function viewNodeFacts({
  zone,
  agentVersion = unreportedAgentVersion,
}: StoredAgent): Pick<MemberHealthView, "zone" | "agentVersion"> {
  return { zone, agentVersion };
}

function viewStandby(agent: StoredAgent): MemberHealthView {
  const { name, peerUrls, clientUrls, seenAt, crash, etcdVersion } = agent;
  return {
    ...{ id: null, name, peerUrls, clientUrls, role: "standby", dbSize: null },
    version: etcdVersion ?? null,
    ...viewNodeFacts(agent),
    state: crash === undefined ? "up" : "crash-looping",
    lastSignAt: iso(seenAt),
  };
}

/** Shows a cluster's health. */
export function viewHealth(health: Health): HealthView {
  const { members, standbys, snapshot, judgedAt, nodeFlags, drained, isStarting, ...summary } =
    health;
  const leaderId = findLeaderId(members);
  const viewMember = (member: JudgedMember): MemberHealthView => {
    const { id, name, isLearner, state, agent, vitals, lastSignAt } = member;
    const { peerUrls, clientUrls } = member.moved ?? member;
    return {
      id: id || null,
      name: name || agent?.name || "",
      peerUrls,
      clientUrls,
      metricsUrl: agent?.metricsUrl,
      role: isLearner ? "learner" : id === leaderId && isWorking(member) ? "leader" : "follower",
      state,
      ...(name === drained && { drained: true }),
      version: vitals?.version ?? agent?.etcdVersion ?? null,
      ...(agent && viewNodeFacts(agent)),
      dbSize: vitals?.dbSize ?? null,
      ...(vitals?.dbQuota && { dbQuota: vitals.dbQuota }),
      ...(agent?.upkeep && { upkeep: agent.upkeep }),
      lastSignAt: isoOrNull(lastSignAt),
    };
  };
  const byName = (a: MemberHealthView, b: MemberHealthView): number => naturalOrder(a.name, b.name);
  const nodes = [...members.map(viewMember).sort(byName), ...standbys.map(viewStandby)];
  const versions = versionsOf(nodes);
  return {
    ...summary,
    ...(isStarting && { isStarting }),
    ...(nodeFlags.length > 0 && { nodeFlags }),
    ...(snapshot && { snapshot: { ...snapshot, at: iso(snapshot.at) } }),
    ...((standbys.length > 0 || members.some(({ agent, vitals }) => agent ?? vitals)) && {
      judgedAt: iso(judgedAt),
    }),
    ...(versions && { versions }),
    members: nodes,
  };
}

/** The ids of the members that have not served yet, and still have time to. */
export function startingIdsOf({ members }: HealthView): (string | null)[] {
  return members.filter(({ state }) => state === "starting").map(({ id }) => id);
}

/** A member's client URLs, less those that are only for its own machine, unless it has no other. */
export function outwardUrlsOf({ clientUrls }: MemberHealthView): string[] {
  const outward = clientUrls.filter((url) => /^https?:/.test(url) && !isLocalOnly(url));
  return outward.length > 0 ? outward : clientUrls;
}

/** Whether a member votes. */
export const isVoter = ({ role }: MemberHealthView): boolean =>
  role === "leader" || role === "follower";

/** The client URLs of the voters that work. One of which nothing is known gets the benefit of the doubt. */
export function endpointsOf({ members, votersUp }: HealthView): string[] {
  const votersIn = (...states: string[]): MemberHealthView[] =>
    members.filter((member) => isVoter(member) && states.includes(member.state));
  // One that serves between crashes is better than none.
  const isLastResort = votersUp > 0 && votersIn("up").length === 0;
  return votersIn("unknown", isLastResort ? "crash-looping" : "up").flatMap(outwardUrlsOf);
}
