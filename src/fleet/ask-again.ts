import { factsOf } from "../cluster/cluster.ts";
import { isUseStale } from "../discovery/expiry.ts";
import { reset, setPinned } from "../discovery/lifecycle.ts";
import type { Moment } from "../discovery/policy.ts";
import { Refusal } from "../discovery/refusal.ts";
import type { Records } from "./records.ts";
import { replacingLabels, retag } from "./retag.ts";

/** What is asked of a token. Of one that exists, what is left out stays as it is. */
export interface Wish {
  size?: number | undefined;
  labels?: Record<string, string> | undefined;
  pinned?: boolean | undefined;
}

/** What asking for a name that has a token does. It never changes the URL, which is in user-data. */
export function askAgain(records: Records, wish: Wish, source: string, moment: Moment): Records {
  const { token: found, cluster, tags } = records;
  const { name } = tags;
  const { now, policy } = moment;
  if (found.tombstone && found.founding) {
    throw new Refusal(
      "token-gone",
      `the token of ${name} has expired, but its cluster may still run, and nodes with an empty token would found a second one. \`muster token rotate ${name}\` gives the name a new token, and \`muster token adopt\` makes that stand for a running cluster`,
    );
  }
  const size = found.targetSize ?? found.size;
  if (wish.size !== undefined && wish.size !== size) {
    const revival = found.tombstone ? `\`muster token reset ${name}\` and then ` : "";
    throw new Refusal(
      "conflict",
      `${name} has size ${size}, not ${wish.size}: change that with ${revival}\`muster token resize ${name} ${wish.size}\`, or use another name`,
    );
  }
  const requester = { source, now };
  const live = found.tombstone ? reset(found, factsOf(cluster, now), false, requester) : found;
  const relabelling = wish.labels ? replacingLabels(tags, wish.labels) : {};
  const labelled = retag({ ...records, token: live }, relabelling, requester);
  const token = setPinned(labelled.token, wish.pinned ?? live.pinned, requester, policy);
  return { ...labelled, token: isUseStale(token, moment) ? { ...token, usedAt: now } : token };
}
