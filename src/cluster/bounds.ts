import { evictRest, findOutgrown, type KeptList } from "../discovery/bounds.ts";
import { listBytes } from "../discovery/limits.ts";
import { indexPeers, type Peer } from "../etcd/peer.ts";
import { byName, membersAgents, type StoredAgent } from "./agents/agent.ts";
import type { Cluster, TokenAndCluster } from "./cluster.ts";
import { presentMembers } from "./health/health.ts";
import type { Inquiry } from "./recovery/inquiry.ts";

// The rule of `discovery/bounds.ts`, for a cluster's lists. Whoever has the URL can report as any
// number of nodes, which must not shut the members out.

/** Whether a node has the name and the address of one of the members. */
export function memberTest(records: TokenAndCluster): (node: Peer) => boolean {
  const findMember = indexPeers(presentMembers(records));
  return (node) => findMember(node) !== undefined;
}

function memberAgentTest(records: TokenAndCluster): (agent: StoredAgent) => boolean {
  const isMember = memberTest(records);
  const ofMembers = membersAgents(presentMembers(records), records.cluster.agents);
  return (agent) => ofMembers.has(agent) || isMember(agent);
}

const keptLists: readonly KeptList<TokenAndCluster>[] = [
  {
    limit: listBytes.members,
    source: ({ cluster }) => cluster.roster?.members,
    what: "the names and URLs of a cluster's members",
    fix: "use shorter names and fewer URLs",
  },
  {
    limit: listBytes.agents,
    source: ({ cluster }) => cluster.agents,
    // A review changes `repeat`, and must never be refused.
    pick: (records) =>
      records.cluster.agents
        .filter(memberAgentTest(records))
        .map(({ repeat, ...report }) => report),
    what: "the heartbeats of a cluster's members",
    fix: "use shorter names and fewer URLs",
  },
  {
    limit: listBytes.members,
    source: ({ cluster }) => cluster.inquiries,
    pick: (records) =>
      records.cluster.inquiries.flatMap(({ answers }) => answers).filter(memberTest(records)),
    what: "the answers of a cluster's members",
    fix: "keep fewer snapshots",
  },
];

/** Of the agents that are no member's, the longest silent go. */
function boundAgents(records: TokenAndCluster): StoredAgent[] {
  const { agents } = records.cluster;
  const bySilence = agents.toSorted((a, b) => a.seenAt - b.seenAt);
  const kept = evictRest(bySilence, memberAgentTest(records));
  return kept === bySilence ? agents : kept.sort(byName);
}

/** A cluster within its bounds, or the refusal. An agent whose answer has gone is awaited again. */
export function boundCluster(
  records: TokenAndCluster,
  before: TokenAndCluster | undefined,
): Cluster {
  const excess = findOutgrown(keptLists, records, before);
  if (excess) throw excess;
  const { cluster } = records;
  const isMember = memberTest(records);
  const boundAnswers = (inquiry: Inquiry): Inquiry => ({
    ...inquiry,
    answers: evictRest(inquiry.answers, isMember, listBytes.otherAnswers),
  });
  const { agents, left, strays, inquiries } = before?.cluster ?? {};
  return {
    ...cluster,
    ...(cluster.agents !== agents && { agents: boundAgents(records) }),
    ...(cluster.left !== left && { left: evictRest(cluster.left, isMember) }),
    ...(cluster.strays !== strays && { strays: evictRest(cluster.strays) }),
    ...(cluster.inquiries !== inquiries && { inquiries: cluster.inquiries.map(boundAnswers) }),
  };
}
