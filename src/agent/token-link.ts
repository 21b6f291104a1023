import { z } from "zod";
import {
  accessForService,
  parseTokenUrl,
  ServiceClient,
  ServiceError,
} from "../doctor/service-client.ts";
import type { Access } from "../etcd/live/access.ts";
import type { Peer } from "../etcd/peer.ts";
import type { Heartbeat } from "../tokens/crew-requests.ts";
import { heardSchema, type TokenView, tokenViewSchema } from "../tokens/view.ts";
import type { Hearing } from "./facts.ts";

/** One token's routes for agents. */
export class TokenLink {
  readonly #client: ServiceClient;
  readonly #path: string;

  constructor(url: string, access: Access) {
    const address = parseTokenUrl(url);
    if (!address) throw new Error("not a token's URL");
    this.#client = new ServiceClient(address.baseUrl, {
      ...accessForService(access),
      timeout: access.timeout,
    });
    this.#path = address.apiPath;
  }

  show(): Promise<TokenView> {
    return this.#client.call("GET", this.#path, tokenViewSchema);
  }

  /** Sends a heartbeat, or without one only looks. A failure is part of the answer. */
  async hear(beat: Heartbeat | undefined): Promise<Hearing> {
    try {
      if (!beat) return { view: await this.show(), failure: null, refusal: null };
      const view = await this.#client.call("POST", `${this.#path}/heartbeat`, heardSchema, beat);
      return { view, failure: null, refusal: view.refusal };
    } catch (error) {
      const isMissing = error instanceof ServiceError && error.code === "token-not-found";
      return {
        view: null,
        failure: { isMissing, message: (error as Error).message },
        refusal: null,
      };
    }
  }

  /** Takes or renews the lease, and throws if another holds it. */
  async holdLease(holder: string, duration: number): Promise<void> {
    await this.#client.call("POST", `${this.#path}/lease`, z.object({}), { holder, duration });
  }

  /** If this fails, the lease runs out by itself. */
  async releaseLease(holder: string): Promise<void> {
    await this.holdLease(holder, 0).catch(() => {});
  }

  async markLeft({ name, peerUrls }: Peer): Promise<void> {
    await this.#client.call("POST", `${this.#path}/leave`, z.object({}), { name, peerUrls });
  }

  async allowBack(name: string): Promise<void> {
    await this.#client.call("POST", `${this.#path}/rejoin`, z.object({}), { name });
  }
}
