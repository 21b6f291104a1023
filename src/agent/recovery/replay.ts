import { join } from "node:path";
import { commitWholeLog } from "../../etcd/data-dir/change/commit-log.ts";
import { snapDirOf } from "../../etcd/data-dir/layout.ts";
import type { DataDirReport } from "../../etcd/data-dir/report.ts";
import type { Program } from "../act/etcd-process.ts";
import { atFullSpeed } from "../settings/frugality.ts";
import { copyMember, runCopy } from "./run-copy.ts";

/** Copies a survivor's dir, and has etcd apply the whole log to the copy's db, as a cluster of one. Resolves to that db. */
export async function replayIntoCopy(
  dir: DataDirReport,
  copy: string,
  program: Program,
  signal: AbortSignal,
): Promise<string> {
  await copyMember(snapDirOf(dir), dir.walDir, copy);
  const self = dir.membership?.members.find(({ id }) => id === dir.wal?.memberId);
  await atFullSpeed(() => commitWholeLog(join(copy, "member/wal"), self?.isLearner ?? false));
  const failure = await runCopy(copy, program, signal, { "force-new-cluster": "true" });
  if (failure) throw new Error(`etcd did not replay a copy of the data dir: ${failure}`);
  return join(copy, "member/snap/db");
}
