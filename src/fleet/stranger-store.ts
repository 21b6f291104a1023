import type { HealthStatus } from "../cluster/health/status.ts";
import type { TokenState } from "../discovery/states.ts";

/** Which of the strangers' tokens are meant. */
export interface StrangerFilter {
  source?: string | undefined;
  state?: TokenState | undefined;
  largerThan?: number | undefined;
  /** Only complete ones that have had agents, and are not monitored. */
  unmonitored?: boolean | undefined;
  /** Only those that a crowded room may act on, and that were last used by this time. */
  sweptBy?: number | undefined;
}

/** A stranger's token or audit event, and the room that it takes. */
export interface Weighed {
  id: string;
  bytes: number;
}

/** What the tokens of one address take. */
export interface SourceUsage {
  source: string;
  tokens: number;
  bytes: number;
}

/** The queries of what strangers store. All but the counts scan a table, as no mint is to pay for an index. */
export interface StrangerStore {
  usage(): Promise<SourceUsage[]>;
  /** In the order of their ids. */
  findAfter(filter: StrangerFilter, after: string, limit: number): Promise<Weighed[]>;
  findLargest(filter: StrangerFilter, offset: number, limit: number): Promise<Weighed[]>;
  countUnmonitored(): Promise<Record<HealthStatus, number>>;
  countUnmonitoredWaiting(before: number): Promise<number>;
  eventBytes(): Promise<number>;
  /** Drops a batch of their oldest audit events after an id, and resolves to those. */
  dropEvents(after: string, bytes: number): Promise<Weighed[]>;
}
