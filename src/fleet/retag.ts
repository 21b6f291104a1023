import { requireUnrotated, withEvent } from "../discovery/lifecycle.ts";
import { limits } from "../discovery/limits.ts";
import type { Requester } from "../discovery/policy.ts";
import { Refusal } from "../discovery/refusal.ts";
import { maskForCluster } from "./read-url.ts";
import type { Records } from "./records.ts";
import { labelPairs, type Tags } from "./tags.ts";

/** What to change. Null takes a name, a label or an owner away. */
export interface TagChanges {
  name?: string | null | undefined;
  labels?: Record<string, string | null> | undefined;
  owner?: string | null | undefined;
}

function describe({ name, labels, owner, stranger }: Tags): string[] {
  return [
    name ? `name ${name}` : "no name",
    labelPairs(labels).length > 0 ? `labels ${labelPairs(labels).join(", ")}` : "no labels",
    stranger ? "no owner" : `owner ${owner ?? "admin"}`,
  ];
}

/** Changes a token's name, labels or owner. An expired one can give its name up. A name or an owner claims a stranger's. */
export function retag(records: Records, changes: TagChanges, requester: Requester): Records {
  const token = requireUnrotated(records.token);
  const named = { ...records, tags: { ...records.tags, name: changes.name ?? undefined } };
  if (changes.name && maskForCluster(named, [])(changes.name) !== changes.name)
    throw new Refusal(
      "invalid-request",
      "a name is not kept secret, so it must not hold the token or a key",
    );
  const { name, labels, owner, stranger } = records.tags;
  const kept = Object.entries({ ...labels, ...changes.labels }).filter(
    (pair): pair is [string, string] => pair[1] !== null,
  );
  if (kept.length > limits.labels)
    throw new Refusal("invalid-request", `a token may have ${limits.labels} labels`);
  const tags = {
    ...records.tags,
    name: changes.name === undefined ? name : (changes.name ?? undefined),
    labels: Object.fromEntries(kept),
    owner: changes.owner === undefined ? owner : (changes.owner ?? undefined),
    stranger: changes.name || changes.owner !== undefined ? undefined : stranger,
  };
  const before = describe(records.tags);
  const news = describe(tags).filter((text, index) => text !== before[index]);
  if (news.length === 0) return records;
  return { ...records, tags, token: withEvent(token, requester, "edited", news.join("; ")) };
}

/** The changes that leave a token with just these labels. */
export function replacingLabels(tags: Tags, labels: Record<string, string>): TagChanges {
  const dropped = Object.keys(tags.labels).map((key) => [key, null]);
  return { labels: { ...Object.fromEntries(dropped), ...labels } };
}

/** The refusal of a name that another of the same owner's tokens has. */
export function nameTaken(): Refusal {
  return new Refusal(
    "name-taken",
    "another of this owner's tokens has that name: rename or delete that one first",
  );
}
