import { type Requester, withEvent } from "../discovery/lifecycle.ts";
import { limits } from "../discovery/limits.ts";
import { Refusal } from "../discovery/refusal.ts";
import { explainTombstone, type Outcome, type Token } from "../discovery/token.ts";
import { withoutTokens } from "./read-url.ts";
import { labelPairs, type Tags, tagsOf } from "./tags.ts";

/** What to change. Null takes a name, a label or an owner away. */
export interface TagChanges {
  alias?: string | null | undefined;
  labels?: Record<string, string | null> | undefined;
  owner?: string | null | undefined;
}

function describe({ alias, labels, owner }: Tags): string[] {
  return [
    alias ? `name ${alias}` : "no name",
    labels ? `labels ${labelPairs(labels).join(", ")}` : "no labels",
    `owner ${owner ?? "admin"}`,
  ];
}

/** Changes a token's name, labels or owner. An expired one can give its name up. */
export function retag(token: Token, changes: TagChanges, requester: Requester): Outcome<Token> {
  if (token.tombstone?.state === "rotated")
    throw new Refusal("token-gone", explainTombstone(token.tombstone));
  if (changes.alias && withoutTokens(changes.alias, token) !== changes.alias)
    throw new Refusal(
      "invalid-request",
      "a name is not kept secret, so it must not hold the token",
    );
  const { alias, labels, owner, ...untagged } = token;
  const kept = Object.entries({ ...labels, ...changes.labels }).filter(
    (pair): pair is [string, string] => pair[1] !== null,
  );
  if (kept.length > limits.labels)
    throw new Refusal("invalid-request", `a token may have ${limits.labels} labels`);
  const tags = tagsOf({
    alias: changes.alias === undefined ? alias : (changes.alias ?? undefined),
    labels: Object.fromEntries(kept),
    owner: changes.owner === undefined ? owner : (changes.owner ?? undefined),
  });
  const before = describe(token);
  const news = describe(tags).filter((text, index) => text !== before[index]);
  if (news.length === 0) return { result: token };
  const next = withEvent({ ...untagged, ...tags }, requester, "edited", news.join("; "));
  return { result: next, token: next };
}

/** The changes that leave a token with just these labels. */
export function replacingLabels(token: Token, labels: Record<string, string>): TagChanges {
  const dropped = Object.keys(token.labels ?? {}).map((key) => [key, null]);
  return { labels: { ...Object.fromEntries(dropped), ...labels } };
}

/** The refusal of a name that another of the same owner's tokens has. */
export function nameTaken(): Refusal {
  return new Refusal(
    "name-taken",
    "another of this owner's tokens has that name: rename or delete that one first",
  );
}
