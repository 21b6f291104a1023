import { once } from "node:events";
import { createServer, type ServerOptions } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { type Listener, listen } from "./listen.ts";
import { createRouter } from "./router.ts";
import type { Service } from "./service.ts";

const options: ServerOptions = {
  // Longer than load balancers keep idle connections, or they would send a PUT into a closing one.
  keepAliveTimeout: 620_000,
  // These two bound only how long a client may take to send its request.
  headersTimeout: 20_000,
  requestTimeout: 30_000,
};

/** How long answers in progress get to finish. Fly.io allows a process 5 s in all. */
const closeTimeout = 2000;

/** Starts the HTTP listener. */
export async function listenHttp(service: Service): Promise<Listener> {
  const { address, tls } = service.settings;
  const router = createRouter(service);
  const server = tls
    ? createTlsServer({ ...options, ...tls }, router)
    : createServer(options, router);
  return {
    port: await listen(server, address, service),
    async close(): Promise<void> {
      const closeIdle = setInterval(() => server.closeIdleConnections(), 20);
      const closeAll = setTimeout(() => server.closeAllConnections(), closeTimeout);
      await once(server.close(), "close");
      clearInterval(closeIdle);
      clearTimeout(closeAll);
    },
  };
}
