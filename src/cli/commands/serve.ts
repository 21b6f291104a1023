import { readFileSync } from "node:fs";
import { createSecureContext } from "node:tls";
import { setFlagsFromString } from "node:v8";
import type { Command } from "commander";
import { hashKey } from "../../discovery/keys.ts";
import type { Settings } from "../../server/service.ts";
import { isPostgres, openStore } from "../../store/open.ts";
import { tlsParametersOf } from "../../store/postgres/url.ts";
import { maskAlways, maskJsonLine } from "../../text/mask.ts";
import { UsageError } from "../exit.ts";
import { createLog } from "../log.ts";
import { findAdminKeyHash } from "../serve/admin-key.ts";
import {
  readServeSettings,
  type ServeSettings,
  serveFlags,
  variableOf,
} from "../serve/settings.ts";

function readTls({ tlsCert, tlsKey }: ServeSettings): Settings["tls"] {
  if (tlsCert === undefined || tlsKey === undefined) return undefined;
  try {
    const tls = { cert: readFileSync(tlsCert), key: readFileSync(tlsKey) };
    createSecureContext(tls);
    return tls;
  } catch (error) {
    throw new UsageError(
      `--tls-cert and --tls-key must be a matching pair of PEM files: ${(error as Error).message}`,
    );
  }
}

function nextStopSignal(): Promise<string> {
  return new Promise((resolveSignal) => {
    // The handlers stay, because npm and a terminal each pass the same Ctrl-C on.
    process.on("SIGTERM", resolveSignal).on("SIGINT", resolveSignal);
  });
}

async function serve(given: ServeSettings): Promise<void> {
  // On a large machine V8 lets the heap grow to four times what is in use.
  setFlagsFromString("--heap-growing-percent=50");
  const tls = readTls(given);
  if (given.adminKey !== undefined) maskAlways(given.adminKey);
  const log = createLog(process.stdout, maskJsonLine);
  const stopSignal = nextStopSignal();
  if (given.etcd !== undefined) log.warn("--etcd is ignored: Muster keeps its tokens in --db");
  const { startServer } = await import("../../server/start.ts");
  const store = await openStore(given.db);
  try {
    if (isPostgres(given.db) && tlsParametersOf(given.db).sslmode === "require")
      log.warn(
        "sslmode=require does not check that the database is the one named: sslmode=verify-full does",
      );
    const adminKeyHash =
      given.adminKey === undefined
        ? await findAdminKeyHash(given.db, store, log)
        : hashKey(given.adminKey);
    const server = await startServer({
      store,
      log,
      policy: {
        minAge: given.minage,
        keepComplete: given.keepComplete,
        keepAudit: given.keepAudit,
        grace: given.grace,
      },
      sweepInterval: given.gcfreq,
      mintRate: given.mintRate,
      strangerRoom: given.strangerRoom,
      isPrivate: given.private,
      settings: {
        address: given.addr,
        baseUrl: given.host,
        grpcAddress: given.grpcAddr,
        grpcHost: given.grpcHost,
        pollTimeout: given.pollTimeout,
        trustProxy: given.trustProxy,
        tls,
        adminKeyHash,
        downloads: given.downloads,
      },
    });
    log.info(
      {
        host: given.addr.host,
        port: server.port,
        grpcPort: server.grpcPort,
        tls: tls !== undefined,
      },
      "listening",
    );
    log.info({ signal: await stopSignal }, "stopping");
    await server.stop();
  } finally {
    await store.close();
  }
}

/** `muster serve` */
export function defineServe(command: Command): void {
  command
    .description("run the discovery service")
    .helpOption("--help", "show this help")
    .addHelpText(
      "after",
      `\nEach flag has a variable: --mint-rate is ${variableOf("mintRate")}.\n
Example:
  muster serve --host https://discovery.example.com --trust-proxy X-Forwarded-For`,
    )
    .action((flags: Record<string, string | boolean>) =>
      serve(readServeSettings(flags, process.env)),
    );
  for (const [flags, help, fallback] of Object.values(serveFlags)) {
    command.option(flags, fallback === undefined ? help : `${help} (default: ${fallback})`);
  }
}
