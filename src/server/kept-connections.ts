import type { ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { busyHeader } from "../api/client.ts";

// Each takes about 7 KB.
const mostKept = 10_000;
// A heartbeat on a new connection costs about three on a kept one. This many take a few percent of a core.
const unkeptPerSecond = 200;

function openFileLimit(): number {
  const report = Object.assign(process.report, { excludeNetwork: true }).getReport();
  const { userLimits } = report as { userLimits?: { open_files: { soft: number | "unlimited" } } };
  return Number(userLimits?.open_files.soft) || Number.POSITIVE_INFINITY;
}

/** Lets agents keep their connections between heartbeats, as long as that leaves most file descriptors to booting nodes. */
export class KeptConnections {
  readonly #sockets = new Set<Socket>();
  readonly #room = Math.min(mostKept, openFileLimit() / 4);
  #second = 0;
  #unkept = 0;

  /** Has the connection closed after this answer, if there is no room for it. When many are, their agents are asked for fewer pulses. */
  admit(response: ServerResponse): void {
    const { socket } = response;
    if (!socket || this.#sockets.has(socket)) return;
    if (response.shouldKeepAlive && this.#sockets.size < this.#room) {
      this.#sockets.add(socket.once("close", () => this.#sockets.delete(socket)));
      return;
    }
    response.shouldKeepAlive = false;
    const second = Math.floor(performance.now() / 1000);
    this.#unkept = second === this.#second ? this.#unkept + 1 : 1;
    this.#second = second;
    if (this.#unkept > unkeptPerSecond) response.setHeader(busyHeader, "1");
  }
}
