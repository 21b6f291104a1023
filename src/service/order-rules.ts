import { noCluster } from "../cluster/cluster.ts";
import { factsForRestart } from "../cluster/waiting.ts";
import type { Conditions } from "../discovery/entries/conditions.ts";
import { deleteEntry } from "../discovery/entries/delete.ts";
import type { Written } from "../discovery/entries/history.ts";
import { type Rotation, rekey, reset, resize, rotate, setPinned } from "../discovery/lifecycle.ts";
import type { Order } from "../discovery/orders.ts";
import { randomId } from "../discovery/paths.ts";
import type { Policy, Requester } from "../discovery/policy.ts";
import { Refusal } from "../discovery/refusal.ts";
import { replaceReadUrl } from "../fleet/read-url.ts";
import { type Changes, type Records, whileLive } from "../fleet/records.ts";
import { retag, type TagChanges } from "../fleet/retag.ts";
import { iso } from "../text/time.ts";
import type { Outcome } from "./registry.ts";

function rotateRecords(
  records: Records,
  by: Requester,
  { successorId, orderId, ...rotation }: Rotation & Order & { successorId: string },
): Changes {
  const { token } = records;
  const { isReadIdReplaced, ...tags } = records.tags;
  if (token.tombstone?.successor !== undefined) {
    // A repeat with an id is known before this, and one without is taken for the first.
    if (orderId === undefined) return {};
    throw new Refusal(
      "token-gone",
      `another order rotated this token at ${iso(token.tombstone.at)}: look at it again`,
    );
  }
  const rotated = rotate(token, factsForRestart(records, by.now), successorId, rotation, by);
  return {
    token: rotated.token,
    tags: { labels: {}, owner: tags.owner, stranger: tags.stranger },
    successor: { token: rotated.successor, cluster: noCluster, tags },
  };
}

function removeEntry(
  records: Records,
  { source, now }: Requester,
  request: Conditions & { key: string },
): Outcome<Written> {
  const { token, cluster } = whileLive(records);
  const outlivesFounders = cluster.hadAgents === true;
  return deleteEntry(token, { ...request, source, outlivesFounders }, now);
}

/** What each order does to a token's records. The order's route stores that, and its preview only reads it. */
export const orderRules = {
  rotate: rotateRecords,
  reset: (records: Records, by: Requester, { force }: { force: boolean }): Changes => ({
    token: reset(records.token, factsForRestart(records, by.now), force, by),
  }),
  resize: ({ token }: Records, by: Requester, { size }: { size: number }): Changes => ({
    token: resize(token, size, by),
  }),
  pin: ({ token }: Records, by: Requester, { policy }: { policy: Policy }): Changes => ({
    token: setPinned(token, true, by, policy),
  }),
  unpin: ({ token }: Records, by: Requester, { policy }: { policy: Policy }): Changes => ({
    token: setPinned(token, false, by, policy),
  }),
  delete: (): Changes => ({ token: null }),
  "read-url": (records: Records, by: Requester): Changes => replaceReadUrl(records, randomId(), by),
  edit: (records: Records, by: Requester, changes: TagChanges): Changes =>
    retag(records, changes, by),
  rekey: ({ token }: Records, by: Requester, { keyHash }: { keyHash: string }): Changes => ({
    token: rekey(token, keyHash, by),
  }),
  "remove-entry": removeEntry,
};
