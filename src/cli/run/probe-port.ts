import { once } from "node:events";
import { createServer, type IncomingMessage, type Server } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import type { Address } from "../../server/service.ts";
import { UsageError } from "../exit.ts";
import { formatAddress } from "../flags/address.ts";

type Answer = [status: number, line: string];

/** How long a client may take over its request, or stay idle. */
const patience = 5000;
const retryPause = 1000;

/** Resolves to why a server cannot listen. */
function bind(server: Server, address: Address, signal?: AbortSignal): Promise<string | undefined> {
  return once(server.listen(address), "listening", { signal }).then(
    () => undefined,
    ({ message }: Error) =>
      `the agent cannot listen for probes at ${formatAddress(address)}: ${message}`,
  );
}

const refusal = (failure: string): UsageError =>
  new UsageError(`${failure}. Give another --probe-addr`);

/** Throws unless an agent could listen there now. */
export async function requireFreePort(address: Address): Promise<void> {
  const server = createServer();
  const failure = await bind(server, address);
  if (failure) throw refusal(failure);
  server.close().closeAllConnections();
}

/** `--probe-addr`: `/livez` and `/readyz`, for anyone, for as long as the command runs. */
export class ProbePort {
  readonly #address: Address;
  readonly #whyNotReady: () => Promise<string | undefined>;
  readonly #server: Server;
  readonly #closing = new AbortController();

  constructor(address: Address, whyNotReady: () => Promise<string | undefined>) {
    this.#address = address;
    this.#whyNotReady = whyNotReady;
    const limits = { requestTimeout: patience, connectionsCheckingInterval: patience };
    this.#server = createServer({ ...limits, requireHostHeader: false }, async (request, reply) => {
      const [status, line] = await this.#answer(request);
      const body = `${line}\n`;
      reply.writeHead(status, {
        "content-type": "text/plain; charset=utf-8",
        "content-length": Buffer.byteLength(body),
        "cache-control": "no-store",
        ...(status === 405 && { allow: "GET, HEAD" }),
      });
      reply.end(body);
    });
    // Running out of file descriptors fails an accept, and must not end the process.
    this.#server.setTimeout(patience).on("error", () => {});
  }

  /** A port that cannot be had stops only a node without data. A member's etcd starts, and the port is tried again. */
  async open(hasData: () => Promise<boolean>, log: Logger): Promise<void> {
    const failure = await this.#bind();
    if (!failure) return;
    if (!(await hasData())) throw refusal(failure);
    log.warn(`${failure}. The member runs without probes until it can`);
    void this.#keepTrying(log);
  }

  close(): void {
    this.#closing.abort();
    this.#server.close().closeAllConnections();
  }

  async #keepTrying(log: Logger): Promise<void> {
    const { signal } = this.#closing;
    while (await sleep(retryPause, true, { signal }).catch(() => false))
      if (!(await this.#bind()))
        return log.info(`probes are answered at ${formatAddress(this.#address)}`);
  }

  #bind(): Promise<string | undefined> {
    return bind(this.#server, this.#address, this.#closing.signal);
  }

  async #answer({ method, url = "" }: IncomingMessage): Promise<Answer> {
    const [path] = url.split("?");
    if (path !== "/livez" && path !== "/readyz") return [404, "ask for /livez or /readyz"];
    if (method !== "GET" && method !== "HEAD") return [405, "use GET or HEAD"];
    const cause =
      path === "/readyz" && (await this.#whyNotReady().catch(() => "the agent cannot tell"));
    return cause ? [503, cause] : [200, "ok"];
  }
}
