import { pulseOf, type ShortBeat } from "../cluster/agents/pulse.ts";
import { leadOf, setBack } from "../cluster/set-back.ts";
import { settle } from "../cluster/settle.ts";
import { withAgents } from "../cluster/waiting.ts";
import type { Written } from "../discovery/entries/history.ts";
import { noSightings } from "../discovery/entries/presence.ts";
import { type PutRequest, putEntry } from "../discovery/entries/put.ts";
import { type Capacity, limits } from "../discovery/limits.ts";
import type { Moment, Policy } from "../discovery/policy.ts";
import { noteRead } from "../discovery/reads.ts";
import { Refusal } from "../discovery/refusal.ts";
import type { TimelineEvent } from "../discovery/timeline.ts";
import type { Token } from "../discovery/token.ts";
import type { AuditEvent } from "../fleet/audit-event.ts";
import { type Changes, type Records, recordsAfter, whileLive } from "../fleet/records.ts";
import type { Store, Update } from "../store/store.ts";
import { ServiceClock } from "./clock.ts";
import { Listening } from "./listening.ts";
import { Room } from "./room.ts";
import { type Watcher, Watchers } from "./watchers.ts";

/** What a rule decided: the changes, and the answer that leaves once they are stored. */
export interface Outcome<Result> extends Changes {
  result?: Result | Refusal;
  /** The cluster is to be reviewed, although nothing has changed but the time. */
  isReviewDue?: true;
  /** It is the service's own write or the admin's, which a full strangers' room does not stop. */
  needsNoRoom?: boolean;
}

/** A pure decision about one token. It may throw a refusal that needs no record. */
export type Rule<Result> = (records: Records | undefined, moment: Moment) => Outcome<Result>;

/** A rule's answer, and the records as they now are, if there are any. */
export interface Applied<Result> {
  result: Result;
  records: Records | undefined;
}

/** What a registry is built from. */
export interface RegistryOptions {
  store: Store;
  policy: Policy;
  capacity?: Capacity;
  /** The bytes that strangers may store; 0 or none is no limit. */
  strangerRoom?: number;
  /** In place of the service's own time. */
  clock?: () => number;
  /** Told of each timeline event once it is stored. */
  onEvent?: (records: Records, event: TimelineEvent) => void;
  /** Told of each audit event once it is stored. */
  onAudit?: (event: AuditEvent) => void;
  /** Told of failures in work that no request waits for. */
  onError?: (error: unknown) => void;
}

const wasSetBack = Symbol("wasSetBack");

/** What the store is to write for an outcome. */
export function updateOf<Result>(
  outcome: Outcome<Result>,
  before: Records | undefined,
  moment: Moment,
): Update<Result | Refusal> {
  const { successor, audit, isReviewDue } = outcome;
  const result = outcome.result as Result | Refusal;
  const changed = recordsAfter(before, outcome);
  if (changed === null) return { result, records: null, audit };
  if (!changed || (changed === before && !isReviewDue)) return { result };
  return {
    result,
    records: { ...changed, ...settle(changed, before, moment) },
    successor: successor && { ...successor, ...settle(successor, undefined, moment) },
    audit,
  };
}

/** Applies the rules to stored tokens and wakes their watchers. Both protocols go through it. */
export class Registry {
  readonly store: Store;
  readonly capacity: Capacity;
  readonly watchers: Watchers;
  readonly room: Room;
  readonly listening: Listening;
  readonly clock: ServiceClock;
  readonly #options: RegistryOptions;
  readonly #notingRead = new Map<string, Promise<unknown>>();

  constructor(options: RegistryOptions) {
    this.#options = options;
    this.store = options.store;
    this.capacity = options.capacity ?? limits;
    this.listening = new Listening(
      options.store.replicas,
      options.clock ?? (() => this.clock.now()),
    );
    this.clock = new ServiceClock(options.store.replicas);
    this.room = new Room(options.store, options.strangerRoom ?? 0);
    this.watchers = new Watchers(this.capacity.openWatches);
  }

  moment(): Moment {
    const { clock, policy } = this.#options;
    const { listening } = this;
    const [now, clockSetAt] = clock ? [clock(), 0] : [this.clock.now(), this.clock.setAt];
    return {
      now,
      policy,
      listeningSince: listening.since(now),
      stalls: listening.stalls(now),
      clockSetAt,
    };
  }

  /** Runs a rule in a transaction, and throws the refusal if it decides on one. */
  async apply<Result = void>(id: string, rule: Rule<Result>): Promise<Applied<Result>> {
    // No rule sees times in the future. Setting them back is a write of its own, as a store never sets a pulse back.
    const applied = await this.#write<Result | typeof wasSetBack>(id, (records, moment) => {
      const lead = records ? leadOf(records.cluster, moment.now) : 0;
      return records && lead > 0
        ? { result: wasSetBack, cluster: setBack(records.cluster, lead), needsNoRoom: true }
        : rule(records, moment);
    });
    const { result, records } = applied;
    return result === wasSetBack ? this.#write(id, rule) : { result, records };
  }

  async #write<Result>(id: string, rule: Rule<Result>): Promise<Applied<Result>> {
    let before: Records | undefined;
    let refund: (() => void) | undefined;
    const update = await this.store
      .update(id, (current) => {
        before = current;
        const moment = this.moment();
        // A rule runs again after a write that was not stored.
        refund?.();
        refund = undefined;
        const outcome = rule(current, moment);
        const decided = updateOf(outcome, current, moment);
        refund = this.room.charge(current, decided, !(outcome.needsNoRoom || outcome.isReviewDue));
        return decided;
      })
      .catch((error: unknown) => {
        refund?.();
        return this.#noteFailure(error);
      });
    const { result, successor, audit = [] } = update;
    const records = update.records === null ? undefined : (update.records ?? before);
    if (records?.token.revision !== before?.token.revision)
      this.watchers.notify(id, records?.token);
    for (const stored of [records, successor]) {
      if (!stored || stored.token === before?.token) continue;
      for (const event of stored.token.timeline) {
        if (!before?.token.timeline.includes(event)) this.#options.onEvent?.(stored, event);
      }
    }
    for (const event of audit) this.#options.onAudit?.(event);
    if (result instanceof Refusal) throw result;
    return { result, records };
  }

  /** Takes a heartbeat that only repeats its agent's last, without reading the token. Resolves to the cluster's stamp. */
  takePulse(id: string, beat: ShortBeat): Promise<string | undefined> {
    const pulse = pulseOf(id, beat, this.moment().now);
    return this.store.takePulse(id, pulse).catch(this.#noteFailure);
  }

  readonly #noteFailure = (error: unknown): never => {
    if (error instanceof Refusal && error.cause !== undefined) this.listening.noteOutage();
    throw error;
  };

  /** Counts a read as use. The answer does not wait for the occasional write. */
  noteRead(token: Token, etcdSource?: string): void {
    const { id } = token;
    if (this.#notingRead.has(id) || !noteRead(token, this.moment(), etcdSource)) return;
    const noted = this.apply(id, (current, moment) => {
      const next = current && noteRead(current.token, moment, etcdSource);
      return next ? { token: next, needsNoRoom: next.timeline === current.token.timeline } : {};
    })
      .catch((error: unknown) => {
        if (!(error instanceof Refusal && error.code === "too-many-entries"))
          this.#options.onError?.(error);
      })
      .finally(() => this.#notingRead.delete(id));
    this.#notingRead.set(id, noted);
  }

  /** Resolves once the writes that reads have caused are done. */
  async awaitNotedReads(): Promise<void> {
    await Promise.all(this.#notingRead.values());
  }

  /** Subscribes, then hands the watcher the current token, so that no change falls in between. */
  async watch(id: string, watcher: Watcher): Promise<void> {
    this.watchers.add(id, watcher);
    try {
      const token = (await this.store.get(id))?.token;
      // The first watcher's read is everyone's, and is what a poll of other replicas' writes compares with.
      if (this.watchers.count(id) === 1) this.watchers.notify(id, token);
      else watcher.onChange(token);
    } catch (error) {
      this.watchers.remove(id, watcher);
      throw error;
    }
  }

  async put(id: string, request: PutRequest): Promise<Written> {
    const { result } = await this.apply(id, (records, moment) => {
      const { token, cluster } = whileLive(records);
      const sightings = withAgents(request.sightings ?? noSightings, cluster, moment.now);
      return putEntry(token, { ...request, sightings }, moment);
    });
    return result;
  }
}
