import { join } from "node:path";
import { carryV2Keys } from "../../etcd/data-dir/change/carry-v2-keys.ts";
import { commitWholeLog } from "../../etcd/data-dir/change/commit-log.ts";
import { snapDirOf } from "../../etcd/data-dir/layout.ts";
import { ownMember } from "../../etcd/data-dir/membership.ts";
import type { DataDirReport } from "../../etcd/data-dir/report.ts";
import { isAtLeast } from "../../etcd/version.ts";
import type { Program } from "../act/etcd-process.ts";
import { atFullSpeed } from "../settings/frugality.ts";
import { copyMember, runCopy } from "./run-copy.ts";

/** A copy of a data dir that has applied its whole log. */
export interface Replayed {
  dbPath: string;
  /** Gives its v2 keys to a dir that was restored from its db. */
  carryV2KeysTo?: (dataDir: string) => Promise<void>;
}

/** Copies a survivor's dir, and has etcd apply the whole log to the copy, as a cluster of one. */
export async function replayIntoCopy(
  dir: DataDirReport,
  copy: string,
  program: Program,
  signal: AbortSignal,
): Promise<Replayed> {
  await copyMember(snapDirOf(dir), dir.walDir, copy);
  const self = ownMember(dir);
  const lastIndex = await atFullSpeed(() =>
    commitWholeLog(join(copy, "member/wal"), self?.isLearner ?? false),
  );
  // v2 keys reach the disk only in a `.snap` file. From 3.6 there are none.
  const mayHaveV2Keys = !isAtLeast(dir.clusterVersion ?? "3.0", 6);
  const failure = await runCopy(copy, program, signal, {
    "force-new-cluster": "true",
    ...(mayHaveV2Keys && { "snapshot-count": "1" }),
  });
  const hint = mayHaveV2Keys ? ". If it holds v2 keys, --etcd must be older than 3.6" : "";
  if (failure) throw new Error(`etcd did not replay a copy of the data dir: ${failure}${hint}`);
  const dbPath = join(copy, "member/snap/db");
  if (!mayHaveV2Keys) return { dbPath };
  return { dbPath, carryV2KeysTo: (to) => atFullSpeed(() => carryV2Keys(copy, lastIndex, to)) };
}
