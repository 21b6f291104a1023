import { presentMembers } from "../../api/present-members.ts";
import type { Effect } from "../../api/preview.ts";
import type { TokenView } from "../../api/token-view.ts";
import { sameIdsComeBack } from "../../discovery/lifecycle.ts";
import { isSameName } from "../../fleet/tags.ts";
import { spokenSpan } from "../../text/time.ts";
import { type Change, type Consequences, type Standing, when } from "./change.ts";
import {
  consequencesOfDeletion,
  consequencesOfRemoval,
  dangerOfGivingUp,
  effectsOfRestart,
} from "./on-nodes.ts";

// No function here knows which order was given: each reads the token before and after it.

const noNodeAffected: Effect = { code: "no-node-affected", text: "No node is affected." };

const orNoNode = (effects: Effect[]): Effect[] => (effects.length > 0 ? effects : [noNodeAffected]);

function effectsOnName(before: TokenView, after: TokenView | undefined): Effect[] {
  const { name, owner, targetSize } = before;
  const keepsOwner = after && isSameName(owner ?? "", after.owner ?? "");
  const keepsName = keepsOwner && isSameName(name ?? "", after.name ?? "");
  return [
    ...when(
      name && keepsName && after.token !== before.token,
      "name-passed-on",
      `The name ${name} passes to the new token.`,
    ),
    ...when(
      name && keepsName && after.targetSize !== targetSize,
      "old-size-refused",
      `A script that asks for ${name} with size ${targetSize} will be refused.`,
    ),
    ...when(
      name && !keepsName,
      "name-freed",
      `A script that asks for ${name} as before will get a new and empty token.`,
    ),
    ...when(
      owner && after && !keepsOwner,
      "owner-changed",
      `The key of ${owner} will no longer list or manage it. The token's own key still works: replace it if ${owner} has it.`,
    ),
  ];
}

function effectOfFounding({ size, targetSize }: TokenView, cluster: string): Effect {
  const growth = targetSize > size ? `, and agents then grow it to ${targetSize}` : "";
  return {
    code: "founders",
    text: `The first ${size} to register will found ${cluster}${growth}.`,
  };
}

function effectsOfNewSize(before: TokenView, after: TokenView): Effect[] {
  const { targetSize } = after;
  if (!after.completedAt) {
    return [
      effectOfFounding(after, "the cluster"),
      ...when(
        before.targetSize > before.size && before.targetSize !== targetSize,
        "target-dropped",
        `Agents will no longer grow it to ${before.targetSize}.`,
      ),
    ];
  }
  const room = targetSize - presentMembers(after).length;
  const effect =
    room > 0
      ? `Up to ${room} more will join, one at a time. Only nodes under \`muster run\` act on it.`
      : "Nobody is removed: use `muster leave` for that.";
  return [{ code: "target-size", text: `The target size becomes ${targetSize}. ${effect}` }];
}

function effectOfPin({ view, records }: Standing): Effect {
  const { pinned, state, expiresAfter } = view;
  if (pinned) {
    const limit =
      records.tags.stranger && state !== "complete"
        ? " It was made without a key, so a crowded service may still delete it until it fills, unless the admin pins it."
        : "";
    return { code: "never-expires", text: `The token will never expire.${limit}` };
  }
  if (!expiresAfter) {
    const text = "The token will still not expire, because this service keeps complete tokens.";
    return { code: "never-expires", text };
  }
  const expiry = `the token will expire after ${spokenSpan(expiresAfter)} without use.`;
  const text =
    state === "complete"
      ? `From now on, ${expiry} A formed cluster runs on without it, but no node can join through it.`
      : `Unless it fills first, ${expiry}`;
  return { code: "expires", text };
}

function effectOfNewUrl({ endedAt }: TokenView): Effect {
  const url = endedAt ? "A token with a new URL replaces this one." : "This URL stops working.";
  return {
    code: "url-replaced",
    text: `${url} Every node needs the new URL, wherever its token is stored. The key stays the same.`,
  };
}

function effectOnReadUrl(before: TokenView, after: TokenView): Effect {
  return after.readUrl === before.readUrl
    ? {
        code: "read-url-kept",
        text: "The read URL goes on working, also for whoever saw it through this token. If the token has leaked, replace it too.",
      }
    : {
        code: "read-url-replaced",
        text: "The read URL stops working too. Give the new one to `muster proxy` and Prometheus.",
      };
}

function effectsOfNewLife(change: Change, after: Standing): Effect[] {
  const { view } = change.before;
  const emptied = `The token is emptied, and ${view.endedAt ? "its URL works again" : "keeps its URL"}.`;
  const isSameUrl = after.view.token === view.token;
  return [
    isSameUrl ? { code: "token-emptied", text: emptied } : effectOfNewUrl(view),
    ...orNoNode(effectsOfRestart(change, after)),
    effectOfFounding(after.view, "the new cluster"),
    ...effectsOnName(view, after.view),
    ...(isSameUrl ? [] : [effectOnReadUrl(view, after.view)]),
  ];
}

function describeDeletion(change: Change): Consequences {
  const { view } = change.before;
  const { effects, dangers } = consequencesOfDeletion(change);
  const hasTraces = view.completedAt || view.lineage.some((life) => life.completedAt);
  const isRotated = view.state === "rotated";
  const text = isRotated
    ? "The token and its timeline are gone for good. Its URL will no longer say that it was rotated, or lead to its successor."
    : `The token, its read URL, its timeline and its lineage are gone for good${hasTraces ? ", so the doctor can no longer look up its clusters" : ""}.`;
  return {
    effects: [
      { code: "token-deleted", text },
      ...when(
        isRotated,
        "successor-stays",
        "The successor, its lineage and the read URL stay as they are.",
      ),
      ...orNoNode(effects),
      ...effectsOnName(view, undefined),
    ],
    dangers: [...dangerOfGivingUp(change), ...dangers],
  };
}

/** The effects of an order that leaves the token in its life, and its entries in place. */
function effectsOfEdit(before: Standing, after: Standing): Effect[] {
  const [old, { view }] = [before.view, after];
  const isResized = view.size !== old.size || view.targetSize !== old.targetSize;
  return [
    ...(isResized ? effectsOfNewSize(old, view) : []),
    ...(view.pinned === old.pinned ? [] : [effectOfPin(after)]),
    ...when(
      view.readUrl !== old.readUrl,
      "read-url-replaced",
      "The present read URL stops working at once. Whatever uses it needs the new one.",
    ),
    ...when(
      after.records.token.keyHash !== before.records.token.keyHash,
      "key-replaced",
      "The token's own key stops working at once. Whatever uses it needs the new one, which is shown only once. Its read URL, its team's key and the admin's stay as they are.",
    ),
    ...effectsOnName(old, view),
    ...when(
      !(isResized && view.completedAt),
      "no-node-affected",
      "The token's URL stays the same. No node is affected.",
    ),
  ];
}

/** Spells out what an order does, the gravest first. */
export function describeOrder(change: Change): Consequences {
  const { before, after } = change;
  if (!after) return describeDeletion(change);
  if (after.records === before.records)
    return { effects: when(true, "nothing-changes", "Nothing is changed."), dangers: [] };
  const isNewLife = after.view.lifeId !== before.view.lifeId;
  const { members, overflow } = before.view;
  const removal = after.records.token.timeline.find(
    (event) => event.kind === "removed" && !before.records.token.timeline.includes(event),
  );
  const removed = removal && [...members, ...overflow].find(({ key }) => key === removal.key);
  if (!isNewLife)
    return removed
      ? consequencesOfRemoval(change, removed)
      : { effects: effectsOfEdit(before, after), dangers: [] };
  return {
    effects: effectsOfNewLife(change, after),
    dangers: [
      ...dangerOfGivingUp(change),
      ...when(
        removed,
        "last-entry",
        `This is the last entry, so removing it resets the token. ${sameIdsComeBack}.`,
      ),
    ],
  };
}
