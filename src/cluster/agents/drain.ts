import { type Requester, withEvent } from "../../discovery/lifecycle.ts";
import { Refusal } from "../../discovery/refusal.ts";
import type { Outcome, Token } from "../../discovery/token.ts";
import { type Cluster, type Drain, noCluster } from "../cluster.ts";
import { isLive } from "./agent.ts";
import type { Heartbeat } from "./requests.ts";

/** The drain in force. There is at most one. */
export function activeDrain(state: Cluster | undefined, now: number): Drain | undefined {
  return state?.drain && state.drain.until > now ? state.drain : undefined;
}

/** Refuses anything but the drained node's own changes. A released agent too is held back by this. */
export function refuseWhileDrained(
  token: Token,
  isOwn: (name: string) => boolean,
  now: number,
): void {
  const drain = activeDrain(token.crew, now);
  if (!drain || isOwn(drain.name)) return;
  throw new Refusal(
    "conflict",
    `${drain.name} is drained until it is back, or ${new Date(drain.until).toISOString()}. \`muster drain --undo\` ends that`,
  );
}

/** Drains a node for a time, or with none ends its drain. */
export function setDrain(
  token: Token,
  name: string,
  duration: number,
  requester: Requester,
): Outcome<Token> {
  const { now } = requester;
  const state = token.crew ?? noCluster;
  if (duration === 0 && activeDrain(state, now)?.name !== name) return { result: token };
  refuseWhileDrained(token, (drained) => drained === name, now);
  const runId = state.agents.find(
    (agent) => agent.name === name && agent.runId && isLive(agent, now),
  )?.runId;
  const drain = duration > 0 ? { name, until: now + duration, runId } : undefined;
  const message = drain ? `${name} is drained` : `${name} is no longer drained`;
  const next = withEvent({ ...token, crew: { ...state, drain } }, requester, "membership", message);
  return { result: next, token: next };
}

/** The drain after a heartbeat. It ends once the node has restarted and serves again. */
export function drainAfter(
  drain: Drain | undefined,
  beat: Heartbeat,
  isServing: boolean,
): Drain | undefined {
  if (drain?.name !== beat.name) return drain;
  // A released agent has no run id, and shows a restart only by its decision.
  const hasRestarted =
    drain.hasRestarted ||
    beat.activity === "start" ||
    (drain.runId !== undefined && (beat.runId ?? drain.runId) !== drain.runId);
  return hasRestarted && isServing ? undefined : { ...drain, hasRestarted };
}
