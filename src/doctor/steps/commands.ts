import type { DataDirReport } from "../../etcd/data-dir/report.ts";
import { isAtLeast, retried } from "../etcdctl.ts";
import { type Code, sh, type Word } from "../shell.ts";

/** Packs paths into an archive that only its owner can read. */
export function archive(file: Word, paths: Word): Code {
  return sh`(umask 077 && tar -czhf ${file} ${paths})`;
}

/** Succeeds if no etcd holds the dir. The first test keeps flock from creating a db. */
export function isUnlocked(dataDir: Word): Code {
  return sh`{ [ ! -e ${dataDir}/member/snap/db ] || flock -n ${dataDir}/member/snap/db true; }`;
}

/** What `muster wipe` does, for a machine without Node. An empty `walDir` means the usual one. */
export function moveAside(dataDir: Word, walDir: Word): Code {
  return sh`(d=${dataDir} w=${walDir} t=muster-wiped-$(date -u +%Y%m%dT%H%M%SZ); set -e; ${isUnlocked(sh`"$d"`)} || { echo etcd is still running >&2; exit 1; }; mkdir -m 700 "$d/$t"; for p in member proxy; do [ ! -e "$d/$p" ] || mv "$d/$p" "$d/$t/"; done; [ ! -e "$w" ] || mv "$w" "$w.$t"; echo "To undo, move the contents of $d/$t back, and any WAL dir from its name with .$t")`;
}

/** Moves the WAL of a dir that was just filled to where etcd looks for it. */
export function placeWal(dataDir: Word, walDir: string | undefined): Word {
  return walDir
    ? sh` && mkdir -p ${walDir} && mv ${dataDir}/member/wal/* ${walDir} && rmdir ${dataDir}/member/wal`
    : [];
}

/** One node's part in restoring a snapshot. */
export interface Restoring {
  version: string | null | undefined;
  file: Word;
  /** A db copied from a data dir has none. */
  hasHash: boolean;
  name: Word;
  dataDir: Word;
  walDir: string | undefined;
  /** What the new ids derive from. */
  seed: Word;
  peers: Word;
  peerUrls: Word;
}

/** The program that works on snapshot files. */
export function snapshotTool(version: string | null | undefined): Code {
  return isAtLeast(version, 5) ? sh`etcdutl` : sh`ETCDCTL_API=3 etcdctl`;
}

/** Restores by way of a subfolder, since etcd wants an empty dir and the data dir may be a mount point. */
export function restoreSnapshot(restoring: Restoring): Code {
  const { version, file, hasHash, name, dataDir, walDir, seed, peers, peerUrls } = restoring;
  const flags: Word = [
    ["--name", name, "--data-dir", sh`${dataDir}/restored`, "--initial-cluster-token", seed],
    ["--initial-cluster", peers, "--initial-advertise-peer-urls", peerUrls],
    hasHash ? [] : "--skip-hash-check",
  ];
  return sh`${snapshotTool(version)} snapshot restore ${file} ${flags} && mv ${dataDir}/restored/member ${dataDir}/ && rmdir ${dataDir}/restored${placeWal(dataDir, walDir)}`;
}

/**
 * Runs etcd once as a cluster of one, and records its address with `update`.
 *
 * The forced start cuts the log back to its commit index, while the db may be further on. etcd
 * would skip new writes up to the db's index, so `update` is repeated until the log is past it.
 * And a joiner that replayed the log would lack what was cut, so etcd is made to take a snapshot:
 * joiners then get the db.
 */
export function forceNewCluster(etcd: Code, update: Code, dir: DataDirReport | null): Code {
  const reach = Math.max(dir?.db?.consistentIndex ?? 0, dir?.wal?.lastIndex ?? 0);
  const repeats = Math.max(reach - (dir?.wal?.commit ?? reach), 0) + 3;
  return sh`(${etcd} --force-new-cluster --snapshot-count 1 & p=$!; s=0; for i in $(seq ${String(repeats)}); do ${retried(update)} || { s=1; break; }; done; sleep 1; kill $p; wait $p; exit $s)`;
}
