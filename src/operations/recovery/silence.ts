import type { TokenView } from "../../api/token-view.ts";
import { isSamePeer, type Peer } from "../../etcd/peer.ts";

// Not --dead-after: an agent sends nothing while its etcd stops, and a leader first tries for seconds to hand over.
const longestSilence = 30_000;

/** Whether the service has not heard a node's agent for too long to count on it in a recovery. */
export function isSilent({ agents }: TokenView, node: Peer): boolean {
  const latest = Math.max(...agents.map(({ seenAt }) => Date.parse(seenAt)));
  const agent = agents.find((each) => isSamePeer(each, node));
  return !agent || latest - Date.parse(agent.seenAt) >= longestSilence;
}
