import { AsyncLocalStorage } from "node:async_hooks";
import { subscribe } from "node:diagnostics_channel";
import type { Socket } from "node:net";

const owner = new AsyncLocalStorage<Set<Socket>>();

subscribe("net.client.socket", (message) => {
  owner.getStore()?.add((message as { socket: Socket }).socket);
});

// Time for the goodbye on a connection that works.
const grace = 100;

/**
 * The sockets that grpc-js opens for one client. It has no time-out for connecting, and closing the
 * client does not end the attempt. So each probe of a frozen etcd would leave a socket open.
 */
export class OwnedSockets {
  readonly #sockets = new Set<Socket>();

  /** Notes the sockets that are opened because of this call, now or later. */
  during<Result>(call: () => Result): Result {
    return owner.run(this.#sockets, call);
  }

  destroySoon(): void {
    setTimeout(() => {
      for (const socket of this.#sockets) socket.destroy();
      this.#sockets.clear();
    }, grace).unref();
  }
}
