import { setTimeout as sleep } from "node:timers/promises";
import { type ServerDuplexStream, status } from "@grpc/grpc-js";
import { limits } from "../../discovery/limits.ts";
import { Refusal } from "../../discovery/refusal.ts";
import { requireLive, type Token } from "../../discovery/token.ts";
import type { WatchEnd } from "../../service/attendance.ts";
import type { Watcher } from "../../service/watchers.ts";
import type { Service } from "../service.ts";
import { callerOf, toStatus } from "./calls.ts";
import { type KeyRange, type Selection, select } from "./keys.ts";
import type { Registrants } from "./registrants.ts";
import { eventsOwed, exitEvents } from "./watch-events.ts";

interface CreateRequest extends KeyRange {
  startRevision: string;
  watchId: string;
}

interface WatchRequest {
  createRequest: CreateRequest | null;
  cancelRequest: { watchId: string } | null;
}

/** One `Watch.Watch` call. */
export type WatchCall = ServerDuplexStream<WatchRequest, object>;

interface OpenWatch extends Watcher {
  id: string;
  selection: Selection;
  /** The first revision that the client has not seen. */
  from: number;
  /** The key that this client has just registered. */
  ownKey: string | undefined;
  newestRevision: number;
  hasEnded: boolean;
  /** Set if it may be a node that waits for the token to fill. */
  noteEnd: ((end: WatchEnd) => void) | undefined;
}

// etcd reconnects within 100 ms of a refusal, so the refusal itself has to set the pace.
const refusalDelay = 1000;

/** The watches on one stream. */
export class WatchStream {
  readonly #call: WatchCall;
  readonly #service: Service;
  readonly #registrants: Registrants;
  readonly #watches = new Map<string, OpenWatch>();
  #nextId = 0;
  #isClosed = false;

  constructor(call: WatchCall, service: Service, registrants: Registrants) {
    this.#registrants = registrants;
    this.#call = call;
    this.#service = service;
  }

  /** Serves requests in order, as the client matches answers to them by order, until the stream ends. */
  async serve(isOverCapacity: boolean): Promise<void> {
    const closed = new Promise((resolve) =>
      this.#call.on("cancelled", resolve).on("finish", resolve).on("close", resolve),
    );
    // Load balancers ignore pings, and cut a stream that carries nothing else.
    const keepAlive = setInterval(() => this.#reportProgress(), this.#service.settings.pollTimeout);
    try {
      if (isOverCapacity)
        throw new Refusal("unavailable", "too many streams are open: try again shortly");
      // The default iterator would destroy the stream when the client is done sending.
      for await (const request of this.#call.iterator({ destroyOnReturn: false }))
        await this.#take(request);
      await closed;
    } catch (error) {
      if (!this.#call.cancelled) {
        await sleep(refusalDelay);
        this.#fail(error);
      }
    } finally {
      this.#isClosed = true;
      clearInterval(keepAlive);
      for (const watch of this.#watches.values()) this.#remove(watch);
    }
  }

  async #take({ createRequest, cancelRequest }: WatchRequest): Promise<void> {
    if (createRequest) return this.#create(createRequest);
    if (!cancelRequest) return this.#reportProgress();
    const watch = this.#watches.get(cancelRequest.watchId);
    if (!watch) return;
    this.#remove(watch);
    this.#send({ header: {}, watchId: watch.id, canceled: true });
  }

  async #create(request: CreateRequest): Promise<void> {
    const { registry, stopping } = this.#service;
    if (stopping.aborted) throw new Refusal("unavailable", "the service is stopping");
    let watch: OpenWatch;
    try {
      watch = await this.#prepare(request);
    } catch (error) {
      const { code, details } = toStatus(error, this.#service);
      if (code === status.UNAVAILABLE) throw error;
      return this.#send({
        header: {},
        watchId: -1,
        created: true,
        canceled: true,
        cancelReason: details,
      });
    }
    this.#watches.set(watch.id, watch);
    this.#send({ header: { revision: watch.from - 1 }, watchId: watch.id, created: true });
    await registry.watch(watch.selection.id, watch);
  }

  async #prepare(request: CreateRequest): Promise<OpenWatch> {
    const { registry, attendance } = this.#service;
    const selection = select(request);
    if (selection.part === "size")
      throw new Refusal("invalid-request", "only members can be watched");
    if (
      this.#watches.size >= limits.watchesPerStream ||
      (request.watchId !== "0" && this.#watches.has(request.watchId))
    ) {
      throw new Refusal(
        "invalid-request",
        `a stream holds at most ${limits.watchesPerStream} watches, each with its own id`,
      );
    }
    const token = (await registry.store.get(selection.id))?.token;
    if (token) registry.noteRead(token);
    while (this.#watches.has(String(this.#nextId))) this.#nextId++;
    const watch: OpenWatch = {
      id: request.watchId === "0" ? String(this.#nextId++) : request.watchId,
      selection,
      from:
        Number(request.startRevision) > 0
          ? Number(request.startRevision)
          : requireLive(token).revision + 1,
      ownKey: this.#registrants.take(this.#call.getPeer(), selection.id),
      newestRevision: token?.revision ?? 0,
      hasEnded: false,
      noteEnd:
        token && !token.founding && selection.part !== "member"
          ? attendance.noteWatch(token.id, callerOf(this.#call, this.#service).source)
          : undefined,
      onChange: (changed) => this.#deliver(watch, changed),
      onStop: () => this.#fail(new Refusal("unavailable", "the service is stopping")),
    };
    return watch;
  }

  #deliver(watch: OpenWatch, token: Token | undefined): void {
    const { id, selection, from } = watch;
    // With replicas a slow read can arrive after a newer one, and must not look like a restored backup.
    const isOutrun =
      token !== undefined && token.revision < from - 1 && token.revision < watch.newestRevision;
    if (watch.hasEnded || isOutrun) return;
    watch.newestRevision = Math.max(watch.newestRevision, token?.revision ?? 0);
    const owed = eventsOwed(token, watch, this.#service.registry.moment());
    if ("ending" in owed) {
      watch.hasEnded = true;
      watch.noteEnd?.("dismissed");
      this.#service.registry.watchers.remove(selection.id, watch);
      this.#send({
        header: { revision: from - 1 },
        watchId: id,
        events: exitEvents(token, selection, from, owed.ending),
      });
    } else if (owed.events.length > 0) {
      watch.from = owed.next;
      this.#send({ header: { revision: owed.next - 1 }, watchId: id, events: owed.events });
    }
  }

  /** The client resumes after the revision given here, so it is never more than what was delivered. */
  #reportProgress(): void {
    for (const { id, from, hasEnded } of this.#watches.values()) {
      if (!hasEnded) this.#send({ header: { revision: from - 1 }, watchId: id });
    }
  }

  #send(response: object): void {
    if (this.#isClosed) return;
    if (this.#call.writableLength < limits.unreadResponses) this.#call.write(response);
    else this.#fail(new Refusal("unavailable", "the client is not reading its responses"));
  }

  #remove(watch: OpenWatch): void {
    watch.noteEnd?.("hung-up");
    this.#watches.delete(watch.id);
    this.#service.registry.watchers.remove(watch.selection.id, watch);
  }

  #fail(error: unknown): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#call.emit("error", toStatus(error, this.#service));
  }
}
