import { once } from "node:events";
import type { AddressInfo, Server } from "node:net";
import type { Address, Service } from "./service.ts";

/** A port that the service answers on. */
export interface Listener {
  port: number;
  close(): Promise<void>;
}

/** Binds a server, with room for a whole fleet to connect at once. Resolves to its port. */
export async function listen(
  server: Server,
  address: Address,
  { log, acceptQueue }: Service,
): Promise<number> {
  server.on("connection", () => acceptQueue.note());
  await once(server.listen({ ...address, backlog: 16_384 }), "listening");
  // Running out of file descriptors fails an accept, and must not end the process.
  server.on("error", (error) => log.error({ err: error }, "cannot accept a connection"));
  return (server.address() as AddressInfo).port;
}
