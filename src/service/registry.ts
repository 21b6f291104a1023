import { pulseOf, type ShortBeat } from "../cluster/agents/pulse.ts";
import { review } from "../cluster/health/review.ts";
import { leadOf, rewind } from "../cluster/rewind.ts";
import { withinShares } from "../discovery/bounds.ts";
import { type PutRequest, putEntry, type Written } from "../discovery/entries/put.ts";
import { type Capacity, limits } from "../discovery/limits.ts";
import type { Moment, Policy } from "../discovery/policy.ts";
import { noteRead } from "../discovery/reads.ts";
import { Refusal } from "../discovery/refusal.ts";
import type { TimelineEvent } from "../discovery/timeline.ts";
import { type Outcome, requireLive, type Token } from "../discovery/token.ts";
import type { AuditEvent } from "../fleet/audit-event.ts";
import type { Store, TakenPulse } from "../store/store.ts";
import { ServiceClock } from "./clock.ts";
import { Listening } from "./listening.ts";
import { type Watcher, Watchers } from "./watchers.ts";

/** A pure decision about one token. It may throw a refusal that needs no record. */
export type Rule<Result> = (token: Token | undefined, moment: Moment) => Outcome<Result>;

/** What a registry is built from. */
export interface RegistryOptions {
  store: Store;
  policy: Policy;
  capacity?: Capacity;
  /** In place of the service's own time. */
  clock?: () => number;
  /** Told of each timeline event once it is stored. */
  onEvent?: (token: Token, event: TimelineEvent) => void;
  /** Told of each audit event once it is stored. */
  onAudit?: (event: AuditEvent) => void;
  /** Told of failures in work that no request waits for. */
  onError?: (error: unknown) => void;
}

const rewound = Symbol("rewound");

/** Applies the rules to stored tokens and wakes their watchers. Both protocols go through it. */
export class Registry {
  readonly store: Store;
  readonly capacity: Capacity;
  readonly watchers: Watchers;
  readonly listening: Listening;
  readonly clock: ServiceClock;
  readonly #options: RegistryOptions;
  readonly #notingRead = new Map<string, Promise<void>>();

  constructor(options: RegistryOptions) {
    this.#options = options;
    this.store = options.store;
    this.capacity = options.capacity ?? limits;
    this.listening = new Listening(options.store.replicas);
    this.clock = new ServiceClock(options.store.replicas);
    this.watchers = new Watchers(this.capacity.openWatches);
  }

  moment(): Moment {
    const { clock, policy } = this.#options;
    const [now, clockSetAt] = clock ? [clock(), 0] : [this.clock.now(), this.clock.setAt];
    return { now, policy, listeningSince: this.listening.since(now), clockSetAt };
  }

  /** Runs a rule in a transaction, and throws the refusal if it decides on one. */
  async apply<Result>(name: string, rule: Rule<Result>): Promise<Result> {
    // No rule sees times in the future. Rewinding is a write of its own, as a store never sets a pulse back.
    const result = await this.#write<Result | typeof rewound>(name, (token, moment) => {
      const lead = token ? leadOf(token, moment.now) : 0;
      return token && lead > 0
        ? { result: rewound, token: rewind(token, lead) }
        : rule(token, moment);
    });
    return result === rewound ? this.#write(name, rule) : result;
  }

  async #write<Result>(name: string, rule: Rule<Result>): Promise<Result> {
    let before: Token | undefined;
    const {
      result,
      token,
      successor,
      audit = [],
    } = await this.store
      .update(name, (current) => {
        before = current;
        const moment = this.moment();
        const outcome = rule(current, moment);
        return withinShares(
          outcome.token?.crew
            ? { ...outcome, token: review(outcome.token, current, moment) }
            : outcome,
          current,
        );
      })
      .catch(this.#noteFailure);
    if (token !== undefined && token?.revision !== before?.revision) {
      this.watchers.notify(name, token ?? undefined);
    }
    for (const stored of [token, successor]) {
      if (!stored) continue;
      for (const event of stored.timeline) {
        if (!before?.timeline.includes(event)) this.#options.onEvent?.(stored, event);
      }
    }
    for (const event of audit) this.#options.onAudit?.(event);
    if (result instanceof Refusal) throw result;
    return result;
  }

  /** Takes a heartbeat that only repeats its agent's last, without reading the token. */
  takePulse(name: string, beat: ShortBeat): Promise<TakenPulse | undefined> {
    const pulse = pulseOf(name, beat, this.moment().now);
    return this.store.takePulse(name, pulse, beat.knownStamp).catch(this.#noteFailure);
  }

  readonly #noteFailure = (error: unknown): never => {
    if (error instanceof Refusal && error.cause !== undefined) this.listening.noteOutage();
    throw error;
  };

  /** Counts a read as use. The answer does not wait for the occasional write. */
  noteRead(token: Token, etcdSource?: string): void {
    const { name } = token;
    if (this.#notingRead.has(name) || !noteRead(token, this.moment(), etcdSource)) return;
    const noted = this.apply(name, (current, moment) => {
      const next = current && noteRead(current, moment, etcdSource);
      return next ? { result: undefined, token: next } : { result: undefined };
    })
      .catch((error: unknown) => this.#options.onError?.(error))
      .finally(() => this.#notingRead.delete(name));
    this.#notingRead.set(name, noted);
  }

  /** Resolves once the writes that reads have caused are done. */
  async settle(): Promise<void> {
    await Promise.all(this.#notingRead.values());
  }

  /** Subscribes, then hands the watcher the current token, so that no change falls in between. */
  async watch(name: string, watcher: Watcher): Promise<void> {
    this.watchers.add(name, watcher);
    try {
      const token = await this.store.get(name);
      // The first watcher's read is everyone's, and is what a poll of other replicas' writes compares with.
      if (this.watchers.count(name) === 1) this.watchers.notify(name, token);
      else watcher.onChange(token);
    } catch (error) {
      this.watchers.remove(name, watcher);
      throw error;
    }
  }

  put(name: string, request: PutRequest): Promise<Written> {
    return this.apply(name, (token, moment) => putEntry(requireLive(token), request, moment));
  }
}
