import type { Pulse } from "../cluster/agents/pulse.ts";
import type { HealthStatus } from "../cluster/health/status.ts";
import type { Outcome, Token, TokenState } from "../discovery/token.ts";
import type { AuditStore } from "../fleet/audit.ts";
import type { KeyStore } from "../fleet/keyring.ts";
import type { TermRange } from "../fleet/search.ts";
import type { SharedClock } from "../service/clock.ts";

/** A place in a list: the token after which the next page starts. */
export interface ListPosition {
  changedAt: number;
  name: string;
}

/** A token, and the term that it was found by. */
export interface TermHit {
  term: string;
  token: Token;
}

/** A pulse's outcome. */
export interface TakenPulse {
  stamp: string;
  /** The token's pulses, unless its stamp is the known one. */
  pulses: Pulse[] | null;
}

/** What a store adds when other processes write to it too. */
export interface Replicas extends SharedClock {
  /** Hints that a token has changed, or with no name that any may have. A hint can be lost. */
  onHint(listener: (name?: string) => Promise<void>): void;
  /** Enough of many tokens to tell which need reading. */
  peek(names: readonly string[]): Promise<Map<string, Pick<Token, "revision" | "usedAt">>>;
  /** The value that the first replica to ask has proposed. */
  agree(setting: string, propose: () => string): Promise<string>;
  /** Since when some replica has said this at least every `longestGap` ms, by the database's clock. */
  confirmListening(now: number, longestGap: number): Promise<number>;
}

/**
 * Where tokens are kept. Every method rejects with an `unavailable` refusal when the database
 * fails, and nothing but a pulse is visible to a reader before it is durable.
 */
export interface Store {
  replicas?: Replicas;
  keys: KeyStore;
  audit: AuditStore;
  get(name: string): Promise<Token | undefined>;
  /**
   * Runs a rule on the current token with no other writer in between, and resolves once what it
   * decided is synced. The rule must be pure, as it may run more than once. A write that would give two
   * tokens one `aliasTerm` is refused with `name-taken`.
   */
  update<Result>(
    name: string,
    rule: (token: Token | undefined) => Outcome<Result>,
  ): Promise<Outcome<Result>>;
  /**
   * Keeps a pulse that `follows` one which the token awaits. Every reader sees it from then on, but a crash may lose it.
   * Resolves to nothing if the heartbeat must be applied in full.
   */
  takePulse(name: string, pulse: Pulse, knownStamp?: string): Promise<TakenPulse | undefined>;
  /** Names of unpinned tokens in a state whose last use was at or before a time. */
  findIdle(state: TokenState, usedBy: number, limit: number): Promise<string[]>;
  /** Tokens in a state by `changedAt` and then name, both ascending or both descending. */
  list(
    state: TokenState,
    order: "asc" | "desc",
    after: ListPosition | undefined,
    limit: number,
  ): Promise<Token[]>;
  /** Tokens by name, whose names start with a prefix and come after another name. */
  search(
    prefix: string,
    state: TokenState | undefined,
    after: string,
    limit: number,
  ): Promise<Token[]>;
  /** Tokens by term and then name, which come after a term and a name. */
  findByTerm(
    range: TermRange,
    after: { term: string; name: string } | undefined,
    limit: number,
  ): Promise<TermHit[]>;
  countTerms(range: TermRange): Promise<number>;
  /** Complete tokens that have had agents, by name, whose last review gave a status. */
  findByHealth(status: HealthStatus, after: string, limit: number): Promise<Token[]>;
  /** Counts those, or only the ones with a term in a range. */
  countByHealth(range?: TermRange): Promise<Record<HealthStatus, number>>;
  /** Names of tokens whose health may have changed by now. */
  findDueReviews(now: number, limit: number): Promise<string[]>;
  /** Names of tokens that format 1 wrote last. Writing one again gives it its terms. */
  findOutdated(limit: number): Promise<string[]>;
  countByState(): Promise<Record<TokenState, number>>;
  /** Resolves if the store can take a write. */
  check(): Promise<void>;
  close(): Promise<void>;
}

/** The methods that only look for tokens. */
export type Finders = Omit<
  Store,
  "replicas" | "keys" | "audit" | "get" | "update" | "takePulse" | "check" | "close"
>;
