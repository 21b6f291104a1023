import { shedAgents, shedAnswers, shedStrays } from "../cluster/bounds.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { shedLineage, shedPast } from "../cluster/shed-history.ts";
import { shares } from "./limits.ts";
import { Refusal } from "./refusal.ts";
import { isHidden, memberEntries, type Outcome, type Token } from "./token.ts";
import { fits, newestThatFit, weightOf } from "./weight.ts";

// Each part of a token has a share of its bytes, so what fills one part takes nothing from another.
// A part that outgrows its share sheds what can be spared, and if nothing can, the write is refused.
// Only the parts that a write has changed are looked at.

/** A part of which nothing can be spared. */
interface KeptPart {
  share: number;
  /** The list that it is in, which is the same object for as long as it is unchanged. */
  source(token: Token): unknown;
  pick?(token: Token): unknown;
  what: string;
  fix: string;
}

const keptParts: readonly KeptPart[] = [
  {
    share: shares.members,
    source: ({ entries }) => entries,
    pick: memberEntries,
    what: "the entries of a token's members",
    fix: "delete some, or use shorter names and fewer peer URLs",
  },
  {
    share: shares.otherEntries,
    source: ({ entries }) => entries,
    pick: ({ entries }) => entries.filter(({ key, overflow }) => overflow || isHidden(key)),
    what: "a token's hidden keys and the entries of nodes that came after it filled",
    fix: "delete some, or use a new token",
  },
  {
    share: shares.members,
    source: ({ founding }) => founding?.entries,
    what: "the entries of a token's founders",
    fix: "use shorter names and fewer peer URLs",
  },
  {
    share: shares.roster,
    source: ({ crew }) => crew?.roster?.members,
    what: "the names and URLs of a cluster's members",
    fix: "use shorter names and fewer URLs",
  },
];

function hasOutgrown(part: KeptPart, token: Token, before: Token | undefined): boolean {
  const { share, source, pick = source } = part;
  if (source(token) === (before && source(before)) || fits(source(token), share)) return false;
  const weight = weightOf(pick(token));
  // What a release stored may be over its share, and can stay so or shrink.
  return weight > share && weight > weightOf(before && pick(before));
}

/** Why a token may not grow as it has. */
export function findExcess(token: Token, before?: Token): Refusal | undefined {
  const part = keptParts.find((each) => hasOutgrown(each, token, before));
  if (!part) return undefined;
  const message = `${part.what} may take at most ${part.share / 1024} KiB together: ${part.fix}`;
  return new Refusal("too-many-entries", message);
}

/** The value with one field shed, if that has changed. It is the same object if nothing had to go. */
function shedField<Value extends object, Field extends keyof Value>(
  value: Value,
  before: Value | undefined,
  field: Field,
  shed: (part: NonNullable<Value[Field]>) => Value[Field],
): Value {
  const part = value[field];
  if (!part || part === before?.[field]) return value;
  const kept = shed(part);
  return kept === part ? value : { ...value, [field]: kept };
}

function shedCrew(token: Token, crew: Cluster, before: Cluster | undefined): Cluster {
  let next = shedField(crew, before, "agents", (agents) => shedAgents(token, agents));
  next = shedField(next, before, "strays", (strays) => shedStrays(token, strays));
  return shedField(next, before, "left", (left) => newestThatFit(left, shares.left));
}

function bounded(token: Token, before?: Token): Token {
  const excess = findExcess(token, before);
  if (excess) throw excess;
  let next = token.past === before?.past ? token : shedPast(token);
  next = shedField(next, before, "timeline", (events) => newestThatFit(events, shares.timeline));
  next = shedField(next, before, "ancestors", shedLineage);
  next = shedField(next, before, "inquiries", (all) => all.map((one) => shedAnswers(token, one)));
  return shedField(next, before, "crew", (crew) => shedCrew(token, crew, before?.crew));
}

/** An outcome whose tokens are within their shares. It throws the refusal if they cannot be. */
export function withinShares<Result>(
  outcome: Outcome<Result>,
  before: Token | undefined,
): Outcome<Result> {
  const { token, successor } = outcome;
  const [kept, born] = [token && bounded(token, before), successor && bounded(successor)];
  if (kept === token && born === successor) return outcome;
  return { ...outcome, ...(kept && { token: kept }), ...(born && { successor: born }) };
}
