import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { createServer, type Server } from "node:net";
import { homedir } from "node:os";
import { join } from "node:path";
import { setFlagsFromString } from "node:v8";
import { type Command, InvalidArgumentError, Option } from "commander";
import { parseReadUrl } from "../../api/token-url.ts";
import { urlVariable } from "../../node-config/launch/programs.ts";
import { runProxy } from "../../proxy/proxy.ts";
import type { Address } from "../../server/service.ts";
import { UsageError } from "../exit.ts";
import { parseAddress } from "../flags/address.ts";
import { pathArgument } from "../flags/arguments.ts";
import { createLog } from "../log.ts";
import { connect } from "../remote/service-client.ts";

interface ProxyFlags {
  listen: Address;
  stateDir?: string;
  cacert?: string;
}

/** A bare port must not open the cluster to other hosts. */
function listenArgument(text: string): Address {
  const address = parseAddress(/^\d+$/.test(text) ? `127.0.0.1:${text}` : text);
  if (address) return address;
  throw new InvalidArgumentError("Give an address such as 127.0.0.1:2379 or [::1]:2379.");
}

function defaultStateDir({ STATE_DIRECTORY, XDG_STATE_HOME }: NodeJS.ProcessEnv): string {
  return (
    STATE_DIRECTORY?.split(":")[0] ||
    join(XDG_STATE_HOME || join(homedir(), ".local/state"), "muster")
  );
}

async function listen(address: Address): Promise<Server> {
  const server = createServer({
    ...{ pauseOnConnect: true, allowHalfOpen: true, noDelay: true },
    ...{ keepAlive: true, keepAliveInitialDelay: 15_000 },
  });
  // An application may open all its connections at once.
  await once(server.listen({ ...address, backlog: 4096 }), "listening").catch(
    ({ code, message }: NodeJS.ErrnoException) => {
      const hint =
        code === "EADDRINUSE"
          ? ". If etcd runs on this host, give another port: --listen 127.0.0.1:23790"
          : "";
      throw new UsageError(`${message}${hint}`);
    },
  );
  return server;
}

async function proxy(given: string | undefined, flags: ProxyFlags): Promise<void> {
  const read = parseReadUrl((given ?? process.env[urlVariable] ?? "").trim());
  if (!read)
    throw new UsageError(
      `give the cluster's read URL, as the argument or in ${urlVariable}. It has /api/v1/read/ in it, and \`muster token show "$URL"\` prints it. The token's own URL can change the cluster, so applications do not get it`,
    );
  const service = connect(read.baseUrl, flags);
  const stateDir = flags.stateDir ?? defaultStateDir(process.env);
  try {
    mkdirSync(stateDir, { recursive: true });
  } catch (error) {
    // Without a home it still serves, and says at each change that it cannot remember.
    if (flags.stateDir) throw new UsageError(`--state-dir: ${(error as Error).message}`);
  }
  // V8 would grow its heap for new objects to 48 MB, though each chunk is garbage at once.
  setFlagsFromString("--semi-space-growth-factor=1");
  const server = await listen(flags.listen);
  const log = createLog(process.stdout);
  const stop = new AbortController();
  process.on("SIGTERM", () => stop.abort()).on("SIGINT", () => stop.abort());
  log.info({ ...(server.address() as object), stateDir }, "listening");
  await runProxy({ server, service, readPath: read.apiPath, stateDir, log, signal: stop.signal });
}

/** `muster proxy` */
export function defineProxy(command: Command): void {
  command
    .description("give an application one address, and pass its connections to the working voters")
    .argument("[read-url]", `the cluster's read URL (default: ${urlVariable})`)
    .addOption(
      new Option("--listen <address>", "where the application connects")
        .argParser(listenArgument)
        .default({ host: "127.0.0.1", port: 2379 }, "127.0.0.1:2379"),
    )
    .option(
      "--state-dir <dir>",
      "where it remembers the members (default: $STATE_DIRECTORY, or ~/.local/state/muster)",
      pathArgument,
    )
    .option("--cacert <file>", "the authority of the service's certificate", pathArgument)
    .addHelpText(
      "after",
      `
Run it on the application's own host. TLS passes through, so it needs no secret and no certificate.

Example:
  muster proxy https://discovery.example.com/api/v1/read/0f3a…`,
    )
    .action(proxy);
}
