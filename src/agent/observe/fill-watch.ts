import { TokenClient } from "../../api/token-client.ts";
import { fullWait } from "../../api/token-view.ts";
import { isSamePeer } from "../../etcd/peer.ts";
import type { Facts } from "../facts.ts";

// A new etcd listens, asks its peers about itself, and only then answers. Two that start together wait a second for each other.
const gap = 60;

/** Wakes a registered node when its token fills. It is only a hint: the next turn asks for itself, and comes without it too. */
export class FillWatch {
  readonly #wake: () => void;
  #isOpen = false;

  constructor(wake: () => void) {
    this.#wake = wake;
  }

  keepOpen({ node, view }: Facts): void {
    if (this.#isOpen) return;
    const { url, serviceAccess } = node;
    const place = view?.members.findIndex((member) => isSamePeer(member, node)) ?? 0;
    this.#isOpen = true;
    void new TokenClient(url, serviceAccess, { timeout: fullWait + serviceAccess.timeout })
      .awaitFull()
      .catch(() => false)
      .then((isFull) => {
        this.#isOpen = false;
        if (isFull) setTimeout(this.#wake, (place + 1) * gap).unref();
      });
  }
}
