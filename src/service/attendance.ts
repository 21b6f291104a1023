import { LRUCache } from "lru-cache";
import {
  briefPause,
  longestPause,
  type Sightings,
  type Visit,
} from "../discovery/entries/presence.ts";
import { limits } from "../discovery/limits.ts";

/** Why a watch ended: the service answered it, told its node to exit, or the client closed it. */
export type WatchEnd = "answered" | "dismissed" | "hung-up";

/** The nodes of one address, while they hold no watch. */
interface Address extends Pick<Visit, "lastAt" | "revision"> {
  /** For each node that is about to watch, until when it is expected. */
  due: number[];
  /** The same for each that rests after a failed request. */
  resting: number[];
  /** Closed watches after which no node has registered. */
  hangUps: number;
  /** A node has come back from one, so it is a proxy that closes them. */
  isCut: boolean;
}

const rememberedAddresses = 20_000;

function pending(deadlines: readonly number[], now: number): number[] {
  return deadlines.filter((until) => until > now).slice(-limits.maxSize);
}

/** Follows the nodes that wait on forming tokens in this process, from request to request. */
export class Attendance {
  readonly #clock: () => number;
  readonly #open = new Map<string, Map<string, number>>();
  readonly #addresses: LRUCache<string, Address>;
  #since: number;

  /** Of several replicas, none sees every watch. */
  constructor(clock: () => number, hasReplicas: boolean) {
    this.#clock = clock;
    this.#since = hasReplicas ? Number.POSITIVE_INFINITY : clock();
    this.#addresses = new LRUCache({
      max: rememberedAddresses,
      dispose: ({ lastAt }): void => {
        if (clock() - lastAt < longestPause) this.loseSight();
      },
    });
  }

  /** Nodes may have been missed, so for a while none is taken to have stopped. */
  loseSight(): void {
    this.#since = Math.max(this.#since, this.#clock());
  }

  /** A node has registered, or has repeated that, and will watch next. */
  noteRegistration(id: string, source: string, revision: number): void {
    const address = this.#touch(id, source);
    address.revision = Math.max(address.revision, revision);
    address.hangUps = Math.max(0, address.hangUps - 1);
    address.due.push(address.lastAt + briefPause);
  }

  /** A watch was refused. etcd rests and tries again, or else it exits. */
  noteRefusal(id: string, source: string, willRetry: boolean): void {
    const address = this.#arrive(id, source);
    if (willRetry) address.resting.push(address.lastAt + longestPause);
  }

  /** A watch on the list has opened. Only the first call of the result counts. */
  noteWatch(id: string, source: string): (end: WatchEnd) => void {
    this.#arrive(id, source);
    this.#countOpen(id, source, 1);
    let isOpen = true;
    return (end) => {
      if (!isOpen) return;
      isOpen = false;
      this.#countOpen(id, source, -1);
      const address = this.#touch(id, source);
      if (end === "answered") address.due.push(address.lastAt + briefPause);
      if (end !== "hung-up") return;
      if (address.isCut) address.resting.push(address.lastAt + longestPause);
      else address.hangUps++;
    };
  }

  /** What is known of one token. Its counts are read when a rule asks for them. */
  of(id: string): Sightings {
    return {
      since: this.#since,
      openWatches: () => this.#open.get(id) ?? new Map(),
      visitFrom: (source) => this.#visit(id, source),
    };
  }

  #visit(id: string, source: string): Visit {
    const now = this.#clock();
    const open = this.#open.get(id)?.get(source) ?? 0;
    const address = this.#addresses.peek(`${source} ${id}`);
    const { due = [], resting = [], lastAt = 0, revision = 0 } = address ?? {};
    const waiting = open + pending(due, now).length;
    return { waiting, resting: pending(resting, now).length, lastAt, revision };
  }

  #arrive(id: string, source: string): Address {
    const address = this.#touch(id, source);
    const wasExpected = (address.due.shift() ?? address.resting.shift()) !== undefined;
    if (!wasExpected && address.hangUps > 0) address.isCut = true;
    return address;
  }

  #touch(id: string, source: string): Address {
    const now = this.#clock();
    let address = this.#addresses.get(`${source} ${id}`);
    if (!address) {
      address = { due: [], resting: [], hangUps: 0, isCut: false, lastAt: now, revision: 0 };
      this.#addresses.set(`${source} ${id}`, address);
    }
    address.due = pending(address.due, now);
    address.resting = pending(address.resting, now);
    address.lastAt = now;
    return address;
  }

  #countOpen(id: string, source: string, change: number): void {
    const counts = this.#open.get(id) ?? new Map<string, number>();
    const count = (counts.get(source) ?? 0) + change;
    if (count > 0) counts.set(source, count);
    else counts.delete(source);
    if (counts.size > 0) this.#open.set(id, counts);
    else this.#open.delete(id);
  }
}
