import { join } from "node:path";
import { adminKey, call, newToken } from "./client.ts";
import { emptyDatabase } from "./database.ts";
import { run, start, until } from "./processes.ts";
import { freePort } from "./scratch.ts";

export const root = join(import.meta.dirname, "../..");
export const cli = join(root, "dist/cli/main.js");

export const executable = join(root, "build/muster");

/** The command under test: the one that npm installs, or the executable. */
export const musterWords = process.env.TEST_EXECUTABLE ? [executable] : [process.execPath, cli];

/** A script that stands for it on a PATH. */
export const musterScript = `#!/bin/sh\nexec '${musterWords.join("' '")}' "$@"\n`;

/** Runs the built command to its end. */
export function muster(args, options = {}) {
  return run(musterWords[0], [...musterWords.slice(1), ...args], options);
}

/** `muster serve` as its own process, which can be killed and started again on the same data. */
export async function serve(flags = [], { command = musterWords, db, ...options } = {}) {
  const [port, grpcPort] = [await freePort(), await freePort()];
  const origin = `http://127.0.0.1:${port}`;
  const service = {
    origin,
    port,
    grpcEndpoint: `127.0.0.1:${grpcPort}`,
    db: db ?? (await emptyDatabase()),
    command,
    process: undefined,
    async start() {
      const [program, ...words] = service.command;
      const addresses = ["--addr", `127.0.0.1:${port}`, "--grpc-addr", service.grpcEndpoint];
      const args = [...words, "serve", ...addresses, "--db", service.db, ...flags];
      service.process = start(program, args, { env: { DISC_ADMIN_KEY: adminKey }, ...options });
      if (options.stdio)
        await until(() => call(`${origin}/health`).catch(() => false), "the service");
      else await service.process.logged(/"listening"/);
    },
    newToken: (size?) => newToken(origin, size),
    async openWatches() {
      return Number(/^muster_open_watches (\d+)/m.exec((await call(`${origin}/metrics`)).text)[1]);
    },
  };
  await service.start();
  return service;
}
