import { EventEmitter, once } from "node:events";
import type { AddressInfo, Socket } from "node:net";
import type { Logger } from "pino";
import { naturalOrder } from "../etcd/natural-order.ts";
import { probe } from "./probe.ts";
import { type Target, useOf } from "./targets.ts";
import { tickTime, Upstream } from "./upstream.ts";

/** A client that is turned away backs off for ever longer, and one that waits goes on at once. gRPC waits 20 s. */
const holdTime = 15_000;

/** The members to which connections go. */
export class Pool {
  readonly #own: AddressInfo;
  readonly #log: Logger;
  readonly #changes = new EventEmitter().setMaxListeners(0);
  readonly #timer = setInterval(() => this.#tick(), tickTime);
  #upstreams: Upstream[] = [];
  #told = "";

  constructor(own: AddressInfo, log: Logger) {
    this.#own = own;
    this.#log = log;
  }

  /** Whether a member is in use that the service, too, last took for a working one. */
  get isSettled(): boolean {
    return this.#upstreams.some(
      ({ use, target }) => use === "use" && target.standing === "working",
    );
  }

  /** Takes the cluster's present voters. One that is gone may be of a cluster that was given up, so it keeps no connection. */
  follow(targets: readonly Target[]): void {
    const before = this.#upstreams;
    this.#upstreams = targets.map((target) => {
      const known = before.find(
        ({ target: { url, id } }) => url === target.url && id === target.id,
      );
      return Object.assign(known ?? new Upstream(target), { target });
    });
    for (const upstream of before) if (!this.#upstreams.includes(upstream)) upstream.close();
    this.#probe();
    this.#review();
  }

  /** Gives a client to the member in use that has the fewest. */
  async take(client: Socket): Promise<void> {
    const signal = AbortSignal.timeout(holdTime);
    while (!client.destroyed && !signal.aborted) {
      const [upstream] = this.#upstreams
        .filter(({ use }) => use === "use")
        // Many proxies must not all give their one client to the first.
        .map((each) => ({ each, weight: each.load + Math.random() }))
        .sort((a, b) => a.weight - b.weight);
      if (!upstream) await once(this.#changes, "review", { signal }).catch(() => {});
      else if (await upstream.each.carry(client)) return;
      else this.#review();
    }
    client.destroy();
  }

  close(): void {
    clearInterval(this.#timer);
    for (const upstream of this.#upstreams.splice(0)) upstream.close();
  }

  #tick(): void {
    for (const upstream of this.#upstreams) upstream.tick();
    this.#probe();
  }

  #probe(): void {
    const ids = this.#upstreams.map(({ target }) => target.id);
    for (const upstream of this.#upstreams)
      void upstream.probeIfDue((url) => probe(url, ids, this.#own))?.then(() => this.#review());
  }

  #review(): void {
    const all = this.#upstreams.map(({ tried }) => tried);
    for (const upstream of this.#upstreams) upstream.use = useOf(upstream.tried, all);
    this.#changes.emit("review");
    if (all.length > 0 && all.every(({ finding }) => finding !== "untried")) this.#tell();
  }

  #tell(): void {
    const members = this.#upstreams.map(({ use, target: { name, url, standing }, probed }) => {
      const why = probed.finding === "answers" ? standing : probed.finding;
      return { name, url, ...(use !== "use" && { avoided: why, cause: probed.cause }) };
    });
    members.sort((a, b) => naturalOrder(a.name, b.name));
    const summary = JSON.stringify(members.map(({ cause: _, ...member }) => member));
    if (summary === this.#told) return;
    this.#told = summary;
    const used = members.filter(({ avoided }) => !avoided).map(({ name }) => name);
    if (used.length === 0) this.#log.warn({ members }, "no member answers, so connections wait");
    else this.#log.info({ members }, `connections go to ${[...new Set(used)].join(", ")}`);
  }
}
