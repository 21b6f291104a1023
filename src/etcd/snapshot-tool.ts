import { execFile } from "node:child_process";
import { realpath } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { formatPeers, type Peer } from "./peer.ts";
import { isAtLeast, minorOf } from "./version.ts";

/** etcd's own program for restoring a snapshot, and for defragmenting a stopped member. */
export interface SnapshotTool {
  path: string;
  canBump: boolean;
}

/** How far a restore raises the revision: above any that the lost cluster can have reached. */
export const revisionBump = 1_000_000_000;

/** The name of the program that restores for a version of etcd. */
export function snapshotToolOf(version: string | null): string {
  return isAtLeast(version, 5) ? "etcdutl" : "etcdctl";
}

/** The flags that raise the revision, and make watchers of older ones read again. */
function bumpFlags(amount: number): string[] {
  return [`--bump-revision=${amount}`, "--mark-compacted"];
}

/** Runs it, with none of the variables that it would refuse beside a flag. Resolves to its output. */
async function runSnapshotTool(
  path: string,
  words: readonly string[],
  signal: AbortSignal,
): Promise<string> {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("ETCD"));
  const env = { ...Object.fromEntries(inherited), ETCDCTL_API: "3" };
  const { stdout, stderr } = await promisify(execFile)(path, words, { env, signal }).catch(
    (error: Error & { stderr?: string }) => {
      const cause = /^(?:Error|panic): (.*)/m.exec(error.stderr ?? "")?.[1];
      throw cause ? new Error(`${path}: ${cause}`) : error;
    },
  );
  return stdout + stderr;
}

/** The tool of etcd's own minor version, beside it or on the PATH. Another version's leaves a db that etcd misreads. */
export async function findSnapshotTool(
  etcdPath: string,
  version: string | null,
): Promise<SnapshotTool> {
  const name = snapshotToolOf(version);
  const places = etcdPath.includes("/")
    ? [etcdPath, await realpath(etcdPath).catch(() => etcdPath)]
    : [];
  for (const path of [...places.map((place) => join(dirname(place), name)), name]) {
    const ask = (...words: string[]): Promise<string> =>
      runSnapshotTool(path, words, AbortSignal.timeout(20_000)).catch(() => "");
    const own = /version: (\d+\.\d+)/.exec(await ask("version"))?.[1];
    if (own !== undefined && own === minorOf(version ?? own))
      return { path, canBump: /--bump-revision/.test(await ask("snapshot", "restore", "--help")) };
  }
  throw new Error(
    `there is no ${name}${version ? ` ${minorOf(version)}` : ""} beside ${etcdPath} or on the PATH. It comes with etcd`,
  );
}

/** The member that a restore makes. Without `peers` it is a cluster of one. */
export interface Restore {
  node: Peer;
  peers?: readonly Peer[];
  dataDir: string;
  seed: string;
  bump: number;
}

/** Restores a snapshot into a dir that does not exist yet. */
export async function restoreSnapshot(
  tool: SnapshotTool,
  file: { path: string; hasHash: boolean },
  { node, peers = [node], dataDir, seed, bump }: Restore,
  signal: AbortSignal,
): Promise<void> {
  const flags = [
    ...[`--name=${node.name}`, `--data-dir=${dataDir}`, `--initial-cluster-token=${seed}`],
    `--initial-cluster=${formatPeers(peers)}`,
    `--initial-advertise-peer-urls=${node.peerUrls.join(",")}`,
    ...(file.hasHash ? [] : ["--skip-hash-check"]),
    ...(tool.canBump && bump > 0 ? bumpFlags(bump) : []),
  ];
  await runSnapshotTool(tool.path, ["snapshot", "restore", file.path, ...flags], signal);
}

/** Defragments the db of a dir on which no etcd runs. */
export async function defragmentDir(
  tool: SnapshotTool,
  dataDir: string,
  signal: AbortSignal,
): Promise<void> {
  await runSnapshotTool(tool.path, ["defrag", `--data-dir=${dataDir}`], signal);
}
