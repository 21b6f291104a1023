import type { Access } from "../../etcd/live/access.ts";
import {
  isSilent,
  longestWaitOf,
  type PortKind,
  type Probe,
  probe,
} from "../../etcd/live/probe.ts";

/** What the probes of one address have shown over time. */
export interface PortTimes {
  /** The time for which its latest probe waited in vain. */
  silence?: { from: number; to: number } | undefined;
  /** When it answered between two turns. */
  answeredAt?: number | undefined;
}

interface Target {
  url: string;
  kind: PortKind;
  access: Access;
}

interface Port extends Target, PortTimes {
  askedAt: number;
  latest: Probe;
  /** Starts its probes between turns. */
  timer?: NodeJS.Timeout | undefined;
  waiters: ((seen: Probe) => void)[];
}

const probeInterval = 1000;
// More than lie between two turns.
const timeoutsUntilDropped = 3;

async function timeProbe({ url, kind, access }: Target): Promise<Pick<Port, "latest" | "silence">> {
  const startedAt = performance.now();
  const latest = await probe(url, kind, access);
  const to = performance.now();
  // If it took longer, this process may have stood still, which says nothing of the port.
  const from = Math.max(startedAt, to - longestWaitOf(access));
  return { latest, silence: isSilent(latest) ? { from, to } : undefined };
}

function tellWaiters(port: Port): void {
  for (const resolve of port.waiters.splice(0)) resolve(port.latest);
}

function endProbing(port: Port): void {
  clearInterval(port.timer);
  port.timer = undefined;
  port.silence = undefined;
  tellWaiters(port);
}

/**
 * Spares a turn the wait for an address that is known to be silent. Such an address is probed every
 * second, each time with the full time-out. So one of those probes has always just ended, and shows
 * what the turn would have seen had it begun one time-out earlier.
 */
export class PortWatch {
  readonly #ports = new Map<string, Port>();

  /** Whether any address is being probed between turns. */
  get isProbing(): boolean {
    return [...this.#ports.values()].some(({ timer }) => timer !== undefined);
  }

  /** As `probe`. Of an address that is being probed, it gives the probe that has just ended, or else the next to end. */
  async probe(url: string, kind: PortKind, access: Access): Promise<Probe> {
    const [target, askedAt] = [{ url, kind, access }, performance.now()];
    const port = this.#ports.get(url);
    if (port?.timer) {
      Object.assign(port, target, { askedAt });
      const hasJustEnded = askedAt - (port.silence?.to ?? -Infinity) <= probeInterval;
      return hasJustEnded ? port.latest : new Promise((resolve) => port.waiters.push(resolve));
    }
    const seen = await timeProbe(target);
    this.#ports.set(url, { ...port, ...target, ...seen, askedAt: performance.now(), waiters: [] });
    return seen.latest;
  }

  /** By URL, as of now. */
  times(): Map<string, PortTimes> {
    return new Map(
      [...this.#ports].map(([url, { silence, answeredAt }]) => [url, { silence, answeredAt }]),
    );
  }

  /** Goes on probing the silent addresses, each for as long as it is silent and asked for. Forgets the rest. */
  keepProbing(): void {
    for (const port of this.#ports.values()) {
      if (!port.silence) this.#ports.delete(port.url);
      else if (!port.timer) {
        port.timer = setInterval(() => this.#probeAgain(port), probeInterval).unref();
        this.#probeAgain(port);
      }
    }
  }

  /** Ends the probing, so that every address is next asked afresh. Only the answers are remembered. */
  stop(): void {
    for (const port of this.#ports.values()) {
      endProbing(port);
      if (port.answeredAt === undefined) this.#ports.delete(port.url);
    }
  }

  async #probeAgain(port: Port): Promise<void> {
    const unaskedFor = performance.now() - port.askedAt;
    if (unaskedFor > timeoutsUntilDropped * port.access.timeout) return endProbing(port);
    const seen = await timeProbe(port);
    if (seen.latest.state === "answered") port.answeredAt = performance.now();
    // An older probe that times out after the silence has ended must not bring it back.
    if (!port.timer) return;
    Object.assign(port, seen);
    if (seen.silence) tellWaiters(port);
    else endProbing(port);
  }
}
