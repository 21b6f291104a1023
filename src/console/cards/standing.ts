import type { HealthView } from "../../api/health-view.ts";
import type { MemberView, TokenView } from "../../api/token-view.ts";
import type { Tone } from "../parts/text.tsx";

/** How a token stands, in the words that every page uses. */
export interface Standing {
  health: HealthView["status"];
  label: string;
  tone: Tone;
  headline: string;
  count: string;
}

/** The nodes of the last life that had any, while none has registered since. */
export function awaitedNodes({ state, lineage }: TokenView): MemberView[] {
  if (state !== "unused") return [];
  return lineage.find(({ members }) => members.length > 0)?.members ?? [];
}

type Words = [label: string, tone: Tone, headline: string];

function wordsOfCluster({ health, members }: TokenView): Words {
  if (health.isStarting) return ["starting", "info", "The cluster is starting"];
  if (health.status === "healthy") return ["healthy", "good", "The cluster is healthy"];
  if (health.status === "degraded") return ["degraded", "warn", "The cluster is degraded"];
  if (health.status === "down") return ["down", "bad", "The cluster is down"];
  return members.some(({ isWaiting }) => isWaiting === false || isWaiting === null)
    ? ["founder missing", "warn", "The token filled, but a founder had stopped"]
    : ["health unknown", "plain", "All founders have registered"];
}

function wordsOf(view: TokenView): Words {
  const { state, isStuck, members } = view;
  if (state === "complete") return wordsOfCluster(view);
  if (state === "rotated") return ["rotated", "plain", "This token was rotated"];
  if (state === "expired") return ["expired", "plain", "This token has expired"];
  if (isStuck)
    return ["stuck", "warn", state === "unused" ? "No node has come back" : "The cluster is stuck"];
  if (members.some(({ isWaiting }) => isWaiting === false))
    return ["node stopped", "warn", "A registered node has stopped"];
  if (state === "forming") return ["forming", "info", "The cluster is forming"];
  return awaitedNodes(view).length > 0
    ? ["awaiting nodes", "info", "Waiting for the nodes to come back"]
    : ["unused", "plain", "Waiting for the first node"];
}

function countOf({ state, health, members, size, targetSize }: TokenView): string {
  if (state !== "complete") return `${members.length} of ${size} registered`;
  return health.status === "unknown" && !health.isStarting
    ? `${health.voters} of ${targetSize} members`
    : `${health.votersUp} of ${health.voters} voters up`;
}

/** How a token stands. Without news from the service, nothing is known of any. */
export function standingOf(view: TokenView, isCurrent: boolean): Standing {
  const count = countOf(view);
  if (!isCurrent) {
    const headline = "Out of touch with the service";
    return { health: "unknown", label: "out of date", tone: "plain", headline, count };
  }
  const [label, tone, headline] = wordsOf(view);
  return { health: view.health.status, label, tone, headline, count };
}
