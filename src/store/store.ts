import type { Pulse } from "../cluster/agents/pulse.ts";
import type { HealthStatus } from "../cluster/health/status.ts";
import type { Stall } from "../discovery/policy.ts";
import type { TokenState } from "../discovery/states.ts";
import type { Token } from "../discovery/token.ts";
import type { AuditStore } from "../fleet/audit.ts";
import type { AuditEvent } from "../fleet/audit-event.ts";
import type { Range } from "../fleet/filter.ts";
import type { KeyStore } from "../fleet/keyring.ts";
import type { Records } from "../fleet/records.ts";
import type { StrangerStore } from "../fleet/stranger-store.ts";

/** A place in a range: the token after which the next page starts, and the text or time that it is sorted by. */
export interface ListPosition {
  key: string;
  at: number;
  id: string;
}

/** Which part of a range to read. */
export interface PageRequest {
  /** Only this team's tokens are read. Among names, the empty one stands for no team. */
  team?: string | undefined;
  after?: ListPosition | undefined;
  limit: number;
}

/** A token that was found, and where. */
export interface Hit {
  records: Records;
  position: ListPosition;
  /** Of its stored records. */
  bytes: number;
}

/** What to store, and the answer that waits for it. */
export interface Update<Result> {
  result: Result;
  /** Only the rows that differ from those that were read are written. `null` deletes all. */
  records?: Records | null;
  successor?: Records | undefined;
  audit?: AuditEvent[] | undefined;
}

/** A replica's time, and what the database's clock showed then. */
export interface SharedTime {
  time: number;
  databaseTime: number;
}

/** How replicas keep one time. */
export interface SharedClock {
  /** The database's clock, and the time that a replica has shared last. */
  readClock(): Promise<{ databaseTime: number; shared: SharedTime | null }>;
  shareTime(shared: SharedTime): Promise<void>;
}

/** What a store adds when other processes write to it too. */
export interface Replicas extends SharedClock {
  /** Hints that a token has changed, or with no id that any may have. A hint can be lost. */
  onHint(listener: (id?: string) => Promise<void>): void;
  /** Enough of many tokens to tell which need reading. */
  peek(ids: readonly string[]): Promise<Map<string, Pick<Token, "revision" | "usedAt">>>;
  /** The value that the first replica to ask has proposed. */
  agree(setting: string, propose: () => string): Promise<string>;
  /** Since when some replica has run. That starts again if one starts, and none has said this for `longestGap` ms by the database's clock. */
  confirmListening(now: number, longestGap: number, isStarting?: boolean): Promise<number>;
  /** Changes the stalls that all replicas go by, and resolves to them. */
  shareStalls(change: (known: Stall[]) => Stall[]): Promise<Stall[]>;
}

/** The queries over many tokens. Each reads a range of an index. */
export interface Finders {
  /** It stops short of the limit once it has `batchBytes`, so only an empty answer ends a range. */
  find(range: Range, page: PageRequest): Promise<Hit[]>;
  /** Ids of unpinned tokens in a state whose last use was at or before a time. */
  findIdle(state: TokenState, usedBy: number, limit: number): Promise<string[]>;
  /** Ids of tokens whose cluster's health may have changed by now. */
  findDueReviews(now: number, limit: number): Promise<string[]>;
  countByState(team?: string): Promise<Record<TokenState, number>>;
  /** Complete tokens that have a cluster, by what its last review found. */
  countByHealth(team?: string): Promise<Record<HealthStatus, number>>;
  /** Tokens that have waited for a node since before a time. */
  countWaiting(before: number, team?: string): Promise<number>;
}

/**
 * Where tokens are kept, with their clusters and tags. Every method rejects with an `unavailable` refusal
 * when the database fails, and nothing but a pulse is visible to a reader before it is durable.
 */
export interface Store extends Finders {
  replicas?: Replicas;
  keys: KeyStore;
  audit: AuditStore;
  strangers: StrangerStore;
  get(id: string): Promise<Records | undefined>;
  /**
   * Runs a rule on the current records with no other writer in between, and resolves once what it
   * decided is synced. The rule must be pure, as it may run more than once. A write that would give two
   * of an owner's tokens one name is refused with `name-taken`.
   */
  update<Result>(
    id: string,
    rule: (records: Records | undefined) => Update<Result>,
  ): Promise<Update<Result>>;
  /**
   * Moves on the agent that awaits this pulse. Every reader sees that from then on, but a crash may lose it.
   * Resolves to its cluster's stamp, or to nothing if the heartbeat must be applied in full.
   */
  takePulse(id: string, pulse: Pulse): Promise<string | undefined>;
  /** Resolves if the store can take a write. */
  check(): Promise<void>;
  close(): Promise<void>;
}
