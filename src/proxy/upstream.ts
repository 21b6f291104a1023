import { once } from "node:events";
import type { Socket } from "node:net";
import { canAsk, dial, type Probed } from "./probe.ts";
import type { Target, Tried, Use } from "./targets.ts";

/** Times here are counted in ticks, so that a pause of the proxy itself is not held against a member. */
export const tickTime = 250;
const ticksIn = (seconds: number): number => (seconds * 1000) / tickTime;

/** A client's connection, and the one that carries it on. */
interface Link {
  client: Socket;
  member: Socket;
  isBusy: boolean;
}

/** One client URL, and the connections to it. */
export class Upstream {
  target: Target;
  probed: Probed = { finding: "untried" };
  use: Use = "keep";
  readonly #links = new Set<Link>();
  #isProbing = false;
  #isOwing = false;
  #wasUsed = false;
  #silentFor = 0;
  #unprobedFor = Infinity;
  #leavingFor = 0;

  constructor(target: Target) {
    this.target = target;
  }

  get tried(): Tried {
    return { ...this.target, finding: this.probed.finding };
  }

  get load(): number {
    return this.#links.size;
  }

  /** Passes a client's bytes on, and back. If it resolves to false, none of them has left. */
  async carry(client: Socket): Promise<boolean> {
    const member = dial(this.target.url).on("error", () => {});
    const link = { client, member, isBusy: true };
    this.#links.add(link);
    this.#wasUsed = true;
    member.on("close", () => this.#links.delete(link));
    try {
      await once(member, "connect");
    } catch {
      this.probed = { finding: "untried" };
      return false;
    }
    member.setTimeout(0);
    this.#join(link);
    return true;
  }

  #join(link: Link): void {
    const { client, member } = link;
    if (client.destroyed) return void member.destroy();
    client.on("data", () => {
      link.isBusy = true;
      if (!this.#isOwing) this.#silentFor = 0;
      this.#isOwing = true;
    });
    member.on("data", () => {
      link.isBusy = true;
      this.#heard();
    });
    client.pipe(member).pipe(client);
    client.on("close", () => member.destroySoon());
    member.on("close", () => client.destroySoon());
  }

  #heard(): void {
    this.#isOwing = false;
    this.#silentFor = 0;
  }

  /** Older etcds log each probe of a TLS port, so one that is heard from, or not in use, gets none. */
  #isProbeDue(): boolean {
    if (this.#isProbing) return false;
    if (this.probed.finding !== "answers") return this.#unprobedFor >= ticksIn(0.5);
    const isInUse = this.#wasUsed || this.load > 0;
    if (canAsk(this.target.url) && this.#unprobedFor >= ticksIn(2)) return isInUse;
    return this.#isOwing
      ? this.#silentFor >= ticksIn(0.75)
      : isInUse && this.#silentFor >= ticksIn(5);
  }

  /** Probes it if that is due, and resolves once it has. */
  probeIfDue(probe: (url: string) => Promise<Probed>): Promise<void> | undefined {
    if (!this.#isProbeDue()) return undefined;
    this.#isProbing = true;
    this.#wasUsed = false;
    return probe(this.target.url).then((probed) => {
      if (this.probed.finding !== "answers" && probed.address) this.#cutAllBut(probed.address);
      this.probed = probed;
      this.#isProbing = false;
      this.#unprobedFor = 0;
      this.#heard();
    });
  }

  /** A name that is back may stand for another machine, and nothing answers or refuses for the old one. */
  #cutAllBut(address: string): void {
    for (const link of this.#links)
      if (!link.member.connecting && link.member.remoteAddress !== address) cut(link);
  }

  /** Closing is all that can move a connection. A quiet one loses no request by it, so a busy one gets a moment. */
  tick(): void {
    this.#silentFor++;
    this.#unprobedFor++;
    this.#leavingFor = this.use === "leave" ? this.#leavingFor + 1 : 0;
    if (this.#leavingFor === 0) return;
    const canWait = this.probed.finding === "answers" && this.#leavingFor < ticksIn(1.5);
    for (const link of this.#links) {
      if (!link.isBusy || !canWait) cut(link);
      link.isBusy = false;
    }
  }

  close(): void {
    this.#links.forEach(cut);
  }
}

/** A client that has sent nothing yet goes to another member. */
function cut({ client, member }: Link): void {
  if (member.connecting) return void member.destroy(new Error("it is no longer used"));
  member.destroy();
  client.destroy();
}
