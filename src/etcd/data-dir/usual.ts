import { existsSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { join } from "node:path";
import type { DataPaths } from "../command-line.ts";
import { defaultSeed, deriveMemberId } from "../ids.ts";
import { isBookkeeping } from "./change/move-aside.ts";
import { listNames } from "./files.ts";
import { inspectDataDir } from "./inspect.ts";
import type { DataDirReport } from "./report.ts";

/** The data dir of an agent that is given none, and finds none. */
export const usualDataDir = "/var/lib/etcd";

/** Where kubeadm, Flatcar, Debian, RHEL and CoreOS keep etcd's data, given what is in the usual dir. */
export function packagedDataDirs(names: readonly string[]): string[] {
  const below = names.filter((name) => /^default$|\.etcd$/.test(name));
  return [usualDataDir, ...below.map((name) => join(usualDataDir, name)), "/var/lib/etcd2"];
}

/** Whether a dir is only what etcd leaves when it starts with no cluster settings: a cluster of one that was never written to. */
export function isFirstBootLeftover({
  mayHoldData,
  wal,
  membership,
  record,
}: DataDirReport): boolean {
  const [founder, ...others] = wal?.founders ?? [];
  return (
    !mayHoldData &&
    record === null &&
    membership?.members.length === 1 &&
    others.length + membership.pending.length === 0 &&
    founder?.id === deriveMemberId(founder?.peerUrls ?? [], defaultSeed)
  );
}

/** The dirs that an agent must not pass over. Its own goes before any that it has never run on. */
export function dirsInUse(dirs: readonly DataDirReport[]): DataDirReport[] {
  const used = dirs.filter((dir) => dir.mayHoldData || (dir.hasWal && !isFirstBootLeftover(dir)));
  const own = used.filter(({ record }) => record !== null);
  return own.length > 0 ? own : used;
}

/** The data dir for an agent that is given none. It throws if several could be meant. */
export async function chooseDataDir(alsoIn: readonly DataPaths[] = []): Promise<string> {
  const names = (await listNames(usualDataDir).catch(() => null)) ?? [];
  const below = names
    .filter((name) => !isBookkeeping(name))
    .map((name) => join(usualDataDir, name))
    .filter((path) => existsSync(join(path, "member")));
  const walDirs = new Map<string, string | undefined>([
    ...[...packagedDataDirs(names), ...below].map((path) => [path, undefined] as const),
    ...alsoIn.map(({ dataDir, walDir }) => [dataDir, walDir] as const),
  ]);
  const dirs = new Map<string, DataDirReport>();
  for (const [path, walDir] of walDirs) {
    // A dir and a link to it are one.
    const real = await realpath(path).catch(() => path);
    if (!dirs.has(real)) dirs.set(real, await inspectDataDir(path, walDir));
  }
  const paths = dirsInUse([...dirs.values()]).map(({ path }) => path);
  if (paths.length < 2) return paths[0] ?? usualDataDir;
  throw new Error(
    `${paths.join(" and ")} each hold, or may hold, a member's data: choose one with --data-dir. \`muster doctor\` tells whose they are`,
  );
}
