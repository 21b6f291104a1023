import type { Report } from "../api/diagnosis.ts";
import type { TokenView } from "../api/token-view.ts";

/** What the holder of a key can do to a token. */
export type TokenAction = "rotate" | "reset" | "resize" | "pin" | "unpin" | "delete" | "successor";

/** A token as the page last saw it. */
export interface TokenOnPage {
  view: TokenView;
  report: Report;
}

/** What an action will do to the nodes. */
export interface Consequences {
  effects: string[];
  /** A danger that must be acknowledged. For a reset or a rotation, that sends `force`. */
  danger?: string | undefined;
  /** Why it cannot be done now. */
  obstacle?: string | undefined;
}

function listOf(nodes: readonly { name: string }[]): string {
  return new Intl.ListFormat("en-GB").format(
    nodes.map(({ name }) => name || "a node that has not started"),
  );
}

function effectsOfRestart({ view, report }: TokenOnPage): string[] {
  const members = view.roster?.members ?? view.members;
  const stale = report.nodes
    .filter(({ verdict }) => verdict === "backup-then-wipe")
    .map(({ name }) => ({ name: name ?? "" }));
  const stillStale =
    stale.length > 0
      ? [
          `${listOf(stale)} must still be wiped: that data is from an earlier cluster, and this does not change it.`,
        ]
      : [];
  if (view.completedAt) {
    return [
      ...stillStale,
      `Nothing is stopped or erased: ${listOf(members)} will run on in the old cluster.`,
      "Each must be stopped, backed up and wiped before it can register again, because etcd ignores its token while it has data. The new cluster starts empty.",
    ];
  }
  const waiting =
    members.length > 0
      ? [`${listOf(members)} will stop waiting, and must be started again, with no wipe.`]
      : [];
  return waiting.length + stale.length > 0 ? [...waiting, ...stillStale] : ["No node is affected."];
}

function effectsOfResize(view: TokenView, size: number): Consequences {
  if (view.state === "forming") {
    return {
      effects: [],
      obstacle:
        "Nodes are waiting for the present size, and would not learn of another. Rotate the token with a new size instead.",
    };
  }
  if (view.state === "unused")
    return {
      effects: [`The first ${size} to register will found the cluster. No node is affected.`],
    };
  const count = (view.roster?.members ?? view.members).length;
  const effect =
    size > count
      ? `Up to ${size - count} more will join, one at a time and with no downtime.`
      : "Nobody is removed: use `muster leave` for that.";
  return {
    effects: [
      `The target size becomes ${size}. ${effect}`,
      "Only nodes under `muster run` act on it. The founding size stays as it is.",
    ],
  };
}

/** Spells out an action before it is confirmed. */
export function consequencesOf(
  action: TokenAction,
  situation: TokenOnPage,
  size: number,
): Consequences {
  const { view } = situation;
  if (view.state === "rotated" && action !== "delete" && action !== "successor")
    return { effects: [], obstacle: "This token has been rotated meanwhile." };
  const agentDanger = view.agents.some(({ isLive }) => isLive)
    ? "Agents are running on this token, so new nodes would found a second cluster beside theirs."
    : undefined;
  const resetDanger = view.completedAt
    ? "The same ids will come back, so etcd cannot reject an old data dir: one left in place can silently corrupt the new cluster. Rotating has no such risk."
    : undefined;
  switch (action) {
    case "rotate":
      return {
        effects: [
          "This URL stops working. Every node needs the new one, wherever its token is stored. The key stays the same.",
          `The first ${size} to register will found the new cluster${size === view.size && view.targetSize !== size ? `, and agents then grow it to ${view.targetSize}` : ""}.`,
          ...effectsOfRestart(situation),
        ],
        danger: agentDanger,
      };
    case "reset":
      return {
        effects: ["The token is emptied, and keeps its URL.", ...effectsOfRestart(situation)],
        danger: [resetDanger, agentDanger].filter(Boolean).join(" ") || undefined,
      };
    case "resize":
      return effectsOfResize(view, size);
    case "successor":
      return {
        effects: [
          "With the key, the service tells which token replaced this one. Nothing is changed.",
        ],
      };
    case "pin":
      return { effects: ["The token will never expire. No node is affected."] };
    case "unpin":
      return {
        effects: [
          "The token will expire once nobody uses it. A formed cluster runs on without it, but no node can join through it.",
        ],
      };
    case "delete":
      return {
        effects: [
          "The URL, the timeline and the lineage are gone for good, so the doctor can no longer trace data dirs to this token.",
          view.completedAt
            ? "The cluster runs on and restarts, but agents can no longer grow or heal it."
            : "Any waiting node exits.",
        ],
        danger:
          agentDanger &&
          "Agents are running on this token. Without it no dead member is replaced, and a node with an empty disk cannot start.",
      };
  }
}
