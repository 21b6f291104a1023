import type { TokenView } from "../../api/token-view.ts";
import { isSamePeer, type Peer } from "../../etcd/peer.ts";

// Three of the slowest heartbeats.
const longestSilence = 30_000;

/** Whether the service has not heard a node's agent for too long to count on it in a recovery. */
export function isSilent({ agents }: TokenView, node: Peer): boolean {
  const latest = Math.max(...agents.map(({ seenAt }) => Date.parse(seenAt)));
  const agent = agents.find((each) => isSamePeer(each, node));
  return !agent?.isLive || latest - Date.parse(agent.seenAt) >= longestSilence;
}
