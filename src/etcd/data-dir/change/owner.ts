import { stat } from "node:fs/promises";
import { join } from "node:path";
import { runProgram } from "../../../program/run-program.ts";
import type { DataPaths } from "../../command-line.ts";

/** Gives the data that root has made to the owner of the data dir, as whom etcd runs. */
export async function giveToDirOwner({ dataDir, walDir }: DataPaths): Promise<void> {
  if (process.getuid?.() !== 0) return;
  const { uid, gid } = await stat(dataDir);
  const made = [join(dataDir, "member"), ...(walDir ? [walDir] : [])];
  await runProgram("chown", ["-RH", `${uid}:${gid}`, "--", ...made]);
}
