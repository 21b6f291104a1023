import type { Logger } from "pino";
import type { Keyring } from "../fleet/keyring.ts";
import type { Attendance } from "../service/attendance.ts";
import type { Mint } from "../service/mint.ts";
import type { Operator } from "../service/operator.ts";
import type { Registry } from "../service/registry.ts";
import type { Watchdog } from "../service/watchdog.ts";
import type { AcceptQueue } from "./accept-queue.ts";
import type { Metrics } from "./metrics.ts";

/** A host and port to listen on; no host means every interface. */
export interface Address {
  host?: string | undefined;
  port: number;
}

/** How the service faces its clients. */
export interface Settings {
  address: Address;
  /** The prefix of the URLs handed out, without a trailing slash. */
  baseUrl?: string | undefined;
  /** The v3 listener, unless it is off. */
  grpcAddress?: Address | undefined;
  /** The v3 endpoint to hand out, where it is not the host of `baseUrl` with the listener's port. */
  grpcHost?: string | undefined;
  pollTimeout: number;
  /** The lower-case name of the header that carries the client's address. */
  trustProxy?: string | undefined;
  tls?: { cert: Buffer; key: Buffer } | undefined;
  adminKeyHash: string;
  /** The folder of the executables to hand out, besides the program's own. */
  downloads?: string | undefined;
}

/** What every handler works with. */
export interface Service {
  registry: Registry;
  keyring: Keyring;
  mint: Mint;
  operator: Operator;
  attendance: Attendance;
  watchdog: Watchdog;
  settings: Settings;
  acceptQueue: AcceptQueue;
  metrics: Metrics;
  log: Logger;
  /** Aborted once the service has begun to stop. */
  stopping: AbortSignal;
}
