import { constants } from "node:fs";
import { cp } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { toFlags } from "../../etcd/command-line.ts";
import { EtcdProcess, type Program } from "../act/etcd-process.ts";

// Sockets in its own folder, which is closed to other users, and no port.
const clientSocket = "client:0";
const sockets = { peer: "unix://peer:0", client: `unix://${clientSocket}` };
// etcd says that it serves a moment before it begins to handle signals.
const signalDelay = 300;
const longestStart = 30 * 60_000;

/** Copies a member's two folders into a data dir of the usual layout. */
export async function copyMember(snapDir: string, walDir: string, copy: string): Promise<void> {
  const options = { recursive: true, dereference: true, mode: constants.COPYFILE_FICLONE };
  await cp(snapDir, join(copy, "member/snap"), options);
  await cp(walDir, join(copy, "member/wal"), options);
}

/** Runs etcd on a copy, where nobody can reach it, until it serves, and stops it. Resolves to why that failed. */
export async function runCopy(
  copy: string,
  program: Program,
  signal: AbortSignal,
  settings: Record<string, string> = {},
  whileServing?: (socketPath: string) => Promise<void>,
): Promise<string | undefined> {
  signal.throwIfAborted();
  const flags = toFlags({
    ...{ ...settings, "data-dir": copy, "quota-backend-bytes": "-1" },
    ...{ "listen-peer-urls": sockets.peer, "initial-advertise-peer-urls": sockets.peer },
    ...{ "listen-client-urls": sockets.client, "advertise-client-urls": sockets.client },
    ...{ "heartbeat-interval": "50", "election-timeout": "250" },
  });
  // The node's own settings could open ports, or compact.
  const env = Object.entries(program.env).filter(
    ([name]) => !name.startsWith("ETCD_") || name === "ETCD_UNSUPPORTED_ARCH",
  );
  const seen = { isServing: false, isStopping: false };
  const etcd = new EtcdProcess(
    { path: program.path, flags, env: Object.fromEntries(env), cwd: copy },
    (line) => {
      seen.isServing ||= line.includes("ready to serve client requests");
      seen.isStopping ||= /received (terminated )?signal/.test(line);
    },
  );
  const deadline = etcd.startedAt + longestStart;
  while (!seen.isServing && !etcd.hasEnded && !signal.aborted && performance.now() < deadline)
    await sleep(50);
  try {
    if (seen.isServing) await whileServing?.(join(copy, clientSocket));
  } finally {
    await sleep(signalDelay);
    await etcd.stop("SIGTERM");
  }
  const ending = await etcd.ended;
  // Only an orderly stop writes the last changes to the db.
  const isOrderly = seen.isStopping && ["SIGTERM", "exit code 0"].includes(ending);
  return seen.isServing && isOrderly ? undefined : (etcd.fatalText ?? ending);
}
