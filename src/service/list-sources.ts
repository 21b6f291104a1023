import { type HealthStatus, healthStatuses } from "../cluster/health/status.ts";
import { isStuck } from "../cluster/stuck.ts";
import { idsMeantBy } from "../discovery/paths.ts";
import {
  hasHadAgents,
  listOrderOf,
  stateOf,
  type Token,
  type TokenState,
  tokenStates,
} from "../discovery/token.ts";
import {
  aliasTerm,
  aliasTerms,
  exactly,
  labelTerms,
  pathTerms,
  searchTerm,
  searchTermsOf,
  startingWith,
  stateTerms,
  stuckTerms,
  type TermRange,
  within,
} from "../fleet/search.ts";
import { isSameName, labelPairs } from "../fleet/tags.ts";
import type { ListPosition, Store, TermHit } from "../store/store.ts";

/** What a listed token must meet. */
export interface ListFilter {
  state?: TokenState | undefined;
  /** Only complete tokens have one to be listed by. */
  health?: HealthStatus | undefined;
  stuck?: boolean | undefined;
  /** The start of a token, of a part of its path, of its name, or of a node's name or address. */
  search?: string | undefined;
  /** Only complete tokens that have had agents. */
  hasAgents?: boolean | undefined;
  /** Only this team's tokens, or with `admin` those of none. */
  team?: string | undefined;
  alias?: string | undefined;
  /** Each is `KEY=VALUE`, or `KEY` for any value. */
  labels?: string[] | undefined;
}

/** A range of one index, which holds every token that is wanted from it, and maybe others. */
export interface Source {
  read(after: (ListPosition & { term: string }) | undefined, limit: number): Promise<TermHit[]>;
  /** For one that can meet a token again. */
  isFirstSight?(token: Token, term: string): boolean;
}

const hasLabel = ({ labels }: Token, label: string): boolean =>
  labelPairs(labels).some((pair) =>
    label.includes("=") ? pair === label : pair.startsWith(`${label}=`),
  );

const hasNameLike = ({ name }: Token, search: string): boolean =>
  idsMeantBy(search).some((prefix) => name.startsWith(prefix));

function firstTermLike(token: Token, search: string): string | undefined {
  const prefix = searchTerm(search);
  return searchTermsOf(token).find((term) => term.startsWith(prefix));
}

/** Whether a token passes a filter. */
export function matches(
  token: Token,
  { state, health, stuck, search, hasAgents, team, alias, labels = [] }: ListFilter,
  now: number,
): boolean {
  const isComplete = stateOf(token) === "complete";
  return (
    (team === undefined || isSameName(team, token.owner ?? "admin")) &&
    (alias === undefined || isSameName(alias, token.alias)) &&
    labels.every((label) => hasLabel(token, label)) &&
    (state === undefined || stateOf(token) === state) &&
    (health === undefined ||
      (isComplete && (token.crew?.review?.status ?? "unknown") === health)) &&
    (stuck === undefined || isStuck(token, now) === stuck) &&
    (!hasAgents || (isComplete && hasHadAgents(token))) &&
    (!search || hasNameLike(token, search) || firstTermLike(token, search) !== undefined)
  );
}

/** Where the tokens of a filter are to be read, in the order of the list. The narrowest index leads. */
export function sourcesOf(
  store: Store,
  { state, health, stuck, search, hasAgents, team: owner, alias, labels: [label] = [] }: ListFilter,
  now: number,
): Source[] {
  // Tokens of no team have no range of their own.
  const team = isSameName("admin", owner) ? undefined : owner;
  const plain = async (tokens: Promise<Token[]>): Promise<TermHit[]> =>
    (await tokens).map((token) => ({ term: "", token }));
  const byTerm = (range: TermRange): Source => ({
    // A cursor is the client's text, and must not lead out of the range.
    read: (after, limit) =>
      store.findByTerm(range, after && after.term >= range.from ? after : undefined, limit),
  });
  const byHealth = (status: HealthStatus): Source => ({
    read: (after, limit) => plain(store.findByHealth(status, after?.name ?? "", limit)),
  });
  const byOwnTerm = (range: TermRange): Source => byTerm(within(team, range));
  if (alias) return [byTerm(team ? exactly(aliasTerm(alias, team)) : aliasTerms(alias))];
  if (stuck) return [byOwnTerm(stuckTerms(now))];
  if (label) return [byOwnTerm(labelTerms(label))];
  if (!team && health && health !== "unknown") return [byHealth(health)];
  if (!team && hasAgents) return healthStatuses.map(byHealth);
  if (search) {
    const byName = (prefix: string): Source =>
      team
        ? byOwnTerm(pathTerms(prefix))
        : { read: (after, limit) => plain(store.search(prefix, state, after?.name ?? "", limit)) };
    const isFirstSight = (token: Token, term: string): boolean =>
      !hasNameLike(token, search) &&
      within(team, exactly(firstTermLike(token, search) ?? "")).from === term;
    return [
      ...idsMeantBy(search).sort().map(byName),
      { ...byOwnTerm(startingWith(searchTerm(search))), isFirstSight },
    ];
  }
  const only = health || hasAgents ? "complete" : state;
  return (only ? [only] : tokenStates).map((each) =>
    team
      ? byOwnTerm(stateTerms(each))
      : { read: (after, limit) => plain(store.list(each, listOrderOf(each), after, limit)) },
  );
}
