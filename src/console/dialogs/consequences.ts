import type { Report } from "../../api/diagnosis.ts";
import { presentMembers } from "../../api/present-members.ts";
import type { TokenView } from "../../api/token-view.ts";
import { nextSizes } from "../../discovery/size.ts";
import { isSameName } from "../../fleet/tags.ts";
import { listOf, spanOf } from "../parts/words.ts";
import type { Order } from "./orders.ts";

/** A token as the page last saw it. */
export interface TokenOnPage {
  view: TokenView;
  report: Report;
}

/** What an order will do to the nodes. */
export interface Consequences {
  effects: string[];
  /** A danger that must be acknowledged. For a reset or a rotation, that sends `force`. */
  danger?: string | undefined;
  /** Why it cannot be done now. */
  obstacle?: string | undefined;
}

function about(nodes: readonly { name: string | null }[], text: string): string[] {
  return nodes.length > 0 ? [`${listOf(nodes)} ${text}`] : [];
}

function hasLiveAgents({ endedAt, agents }: TokenView): boolean {
  return endedAt === null && agents.some(({ isLive }) => isLive);
}

function effectsOfRestart({ view, report }: TokenOnPage): string[] {
  const stillStale = about(
    report.nodes.filter(({ verdict }) => verdict === "backup-then-wipe"),
    "must still be wiped: that data is from an earlier cluster, and this does not change it.",
  );
  if (view.completedAt) {
    return [
      ...stillStale,
      `Nothing is stopped or erased: if still running, ${listOf(presentMembers(view))} will run on in the old cluster.`,
      "Each must be stopped, backed up and wiped before it can register again, because etcd ignores its token while it has data. The new cluster starts empty.",
    ];
  }
  const waiting = view.members.filter(({ isWaiting }) => !view.endedAt && isWaiting !== false);
  const stopped = view.members.filter((member) => !waiting.includes(member));
  const effects = [
    ...about(waiting, "will stop waiting, and must be started again, with no wipe."),
    ...about(stopped, "registered but never booted, and can be started again with no wipe."),
    ...stillStale,
  ];
  return effects.length > 0 ? effects : ["No node is affected."];
}

function effectOfSize(view: TokenView, size: number): string {
  const grows = size === nextSizes(view).size && view.targetSize > size;
  return `The first ${size} to register will found the new cluster${grows ? `, and agents then grow it to ${view.targetSize}` : ""}.`;
}

function dangerOfRestart(view: TokenView): string | undefined {
  return hasLiveAgents(view)
    ? "Agents are running on this token, so new nodes would found a second cluster beside theirs."
    : undefined;
}

/** Scripts ask for a name with its size, and are refused once that is another. */
function effectsOfNewSize({ name, targetSize }: TokenView, size: number): string[] {
  return name && size !== targetSize
    ? [`A script that asks for ${name} with size ${targetSize} will be refused.`]
    : [];
}

function effectOfFreedName(name: string): string {
  return `A script that asks for ${name} as before will get a new and empty token.`;
}

function ofRotation(situation: TokenOnPage, { size, replaceReadUrl }: Order): Consequences {
  const { view } = situation;
  const url = view.endedAt
    ? "A token with a new URL replaces this one."
    : "This URL stops working.";
  return {
    effects: [
      `${url} Every node needs the new URL, wherever its token is stored. The key stays the same.`,
      replaceReadUrl
        ? "The read URL stops working too. Give the new one to `muster proxy` and Prometheus."
        : "The read URL goes on working, also for whoever saw it through this token. If the token has leaked, replace it too.",
      ...(view.name ? [`The name ${view.name} passes to the new token.`] : []),
      effectOfSize(view, size),
      ...(size === nextSizes(view).size ? [] : effectsOfNewSize(view, size)),
      ...effectsOfRestart(situation),
    ],
    danger: dangerOfRestart(view),
  };
}

function ofReset(situation: TokenOnPage): Consequences {
  const { view } = situation;
  const sameIds =
    view.completedAt &&
    "The same ids will come back, so etcd cannot reject an old data dir: one left in place can silently corrupt the new cluster. Rotating has no such risk.";
  return {
    effects: [
      `The token is emptied, and ${view.endedAt ? "its URL works again" : "keeps its URL"}.`,
      effectOfSize(view, nextSizes(view).size),
      ...effectsOfRestart(situation),
    ],
    danger: [sameIds, dangerOfRestart(view)].filter(Boolean).join(" ") || undefined,
  };
}

function ofResize(view: TokenView, size: number): Consequences {
  if (view.state === "forming") {
    return {
      effects: [],
      obstacle:
        "Nodes are waiting for the present size, and would not learn of another. Rotate the token with a new size instead.",
    };
  }
  if (view.state === "unused") {
    const dropsTarget = view.targetSize !== view.size && view.targetSize !== size;
    return {
      effects: [
        `The first ${size} to register will found the cluster. No node is affected.`,
        ...(dropsTarget ? [`Agents will no longer grow it to ${view.targetSize}.`] : []),
        ...effectsOfNewSize(view, size),
      ],
    };
  }
  const count = presentMembers(view).length;
  const effect =
    size > count
      ? `Up to ${size - count} more will join, one at a time and with no downtime.`
      : "Nobody is removed: use `muster leave` for that.";
  return {
    effects: [
      `The target size becomes ${size}. ${effect}`,
      "Only nodes under `muster run` act on it.",
      ...effectsOfNewSize(view, size),
    ],
  };
}

function effectOfUnpin({ state, expiresAfter }: TokenView): string {
  if (!expiresAfter)
    return "The token will still not expire, because this service keeps complete tokens.";
  const expiry = `the token will expire after ${spanOf(expiresAfter)} without use.`;
  return state === "complete"
    ? `From now on, ${expiry} A formed cluster runs on without it, but no node can join through it.`
    : `Unless it fills first, ${expiry}`;
}

function ofDeletion(view: TokenView): Consequences {
  const { state, completedAt } = view;
  if (state === "rotated") {
    return {
      effects: [
        "This page and its timeline are gone for good. The old URL will no longer say that it was rotated, or lead to its successor.",
        "The successor, its lineage and the read URL stay as they are. No node is affected.",
      ],
    };
  }
  const effects = {
    unused: "No node is affected.",
    forming: "Any waiting node exits.",
    complete: "A running cluster runs on and restarts, but agents cannot grow or heal it.",
    expired: "It can no longer be reset or rotated. No node is affected.",
  };
  const hasTraces = completedAt || view.lineage.some((life) => life.completedAt);
  return {
    effects: [
      `The token, its read URL, its timeline and its lineage are gone for good${hasTraces ? ", so the doctor can no longer look up its clusters" : ""}.`,
      effects[state],
      ...(view.name ? [effectOfFreedName(view.name)] : []),
    ],
    danger: hasLiveAgents(view)
      ? "Agents are running on this token. Without it no dead member is replaced, and a node with an empty disk cannot start."
      : undefined,
  };
}

function ofRemoval({ state, members, overflow }: TokenView, entryKey: string): Consequences {
  const entry = [...members, ...overflow].find(({ key }) => key === entryKey);
  if (!entry) return { effects: [], obstacle: "The entry has gone meanwhile." };
  const removed = `The entry of ${entry.name} (${entry.peerUrls.join(", ")}) is removed`;
  if (overflow.includes(entry)) return { effects: [`${removed}. No member is affected.`] };
  if (state !== "forming")
    return { effects: [], obstacle: "The token has filled meanwhile, so this is now a founder." };
  const warning = `${entry.name} ${entry.isWaiting ? "is still" : "may still be"} waiting. Stop it first: without its entry it waits for ever.`;
  return {
    effects: [`${removed}, and its slot is free. The node can register again, with no wipe.`],
    danger: entry.isWaiting === false ? undefined : warning,
  };
}

function ofEdit({ tags }: Order, { name, owner }: TokenView): string[] {
  const isRenamed = tags.name !== undefined && !isSameName(tags.name ?? "", name ?? "");
  const isHandedOver =
    tags.owner !== undefined && !isSameName(tags.owner ?? "admin", owner ?? "admin");
  return [
    "The URL stays the same. No node is affected.",
    ...(name && (isRenamed || isHandedOver) ? [effectOfFreedName(name)] : []),
    ...(owner && isHandedOver
      ? [
          `The key of ${owner} will no longer list or manage it. The token's own key still works: replace it if ${owner} has it.`,
        ]
      : []),
  ];
}

function findObstacle({ action, meantFor }: Order, view: TokenView): string | undefined {
  if (view.lifeId !== meantFor.lifeId)
    return "This token has been reset, or deleted and made again, meanwhile. Close this, and look at it again.";
  if (action === "delete" || action === "successor") return undefined;
  if (view.state === "rotated") return "This token has been rotated meanwhile.";
  return view.state === "expired" && !["rotate", "reset", "edit", "rekey"].includes(action)
    ? "This token has expired meanwhile."
    : undefined;
}

/** Spells out an order before it is confirmed. */
export function consequencesOf(order: Order, situation: TokenOnPage): Consequences {
  const { view } = situation;
  const obstacle = findObstacle(order, view);
  if (obstacle) return { effects: [], obstacle };
  switch (order.action) {
    case "rotate":
      return ofRotation(situation, order);
    case "reset":
      return ofReset(situation);
    case "resize":
      return ofResize(view, order.size);
    case "delete":
      return ofDeletion(view);
    case "remove-entry":
      return ofRemoval(view, order.entryKey);
    case "pin":
      return { effects: ["The token will never expire. No node is affected."] };
    case "unpin":
      return { effects: [effectOfUnpin(view)] };
    case "successor":
      return {
        effects: [
          "With the key, the service tells which token replaced this one. Nothing is changed.",
        ],
      };
    case "edit":
      return { effects: ofEdit(order, view) };
    case "rekey":
      return {
        effects: [
          "The token's own key stops working at once. Whatever uses it needs the new one, which is shown only once.",
          "Its URL, its read URL, its team's key and the admin's stay as they are.",
        ],
      };
    case "read-url":
      return {
        effects: [
          "The present read URL stops working at once. Whatever uses it needs the new one.",
          "No node is affected.",
        ],
      };
  }
}
