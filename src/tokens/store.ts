import type { Outcome, Token, TokenState } from "./token.ts";

/** A place in a list: the token after which the next page starts. */
export interface ListPosition {
  changedAt: number;
  name: string;
}

/** What a store adds when other processes write to it too. */
export interface Replicas {
  /** Hints that a token has changed, or with no name that any may have. A hint can be lost. */
  onHint(listener: (name?: string) => void): void;
  /** Enough of many tokens to tell which need reading. */
  peek(names: readonly string[]): Promise<Map<string, Pick<Token, "revision" | "usedAt">>>;
  /** The value that the first replica to ask has proposed. */
  agree(setting: string, propose: () => string): Promise<string>;
}

/**
 * Where tokens are kept. Every method rejects with an `unavailable` refusal when the database
 * fails, and nothing is visible to a reader before it is durable.
 */
export interface Store {
  replicas?: Replicas;
  get(name: string): Promise<Token | undefined>;
  /**
   * Runs a rule on the current token with no other writer in between, and resolves once what it
   * decided is synced. The rule must be pure, as it may run more than once.
   */
  update<Result>(
    name: string,
    rule: (token: Token | undefined) => Outcome<Result>,
  ): Promise<Outcome<Result>>;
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
  countByState(): Promise<Record<TokenState, number>>;
  /** Resolves if the store can take a write. */
  check(): Promise<void>;
  close(): Promise<void>;
}
