import { execFile } from "node:child_process";
import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import type { Program } from "../act/etcd-process.ts";
import { copyMember, runCopy } from "./run-copy.ts";

/** Throws if etcd refuses its flags, which a standby has never tried. etcd parses them before it looks at --version. */
async function proveFlags({ path, flags, env }: Program, signal: AbortSignal): Promise<void> {
  await promisify(execFile)(path, [...flags, "--version"], { env, signal }).catch(
    ({ stderr, message }: Error & { stderr?: string }) => {
      throw new Error(`etcd refuses its flags: ${(stderr || message).split("\n")[0]}`);
    },
  );
}

/**
 * Throws unless etcd serves on a copy of a restored dir, which no restoring tool checks. The copy
 * takes the place of what `scratchDir` holds, so that it needs no more room.
 */
export async function proveStart(
  newDir: string,
  scratchDir: string,
  program: Program,
  signal: AbortSignal,
): Promise<void> {
  await proveFlags(program, signal);
  await rm(scratchDir, { recursive: true });
  await mkdir(scratchDir, { mode: 0o700 });
  await copyMember(join(newDir, "member/snap"), join(newDir, "member/wal"), scratchDir);
  const failure = await runCopy(scratchDir, program, signal);
  if (failure) throw new Error(`etcd does not start on the restored data: ${failure}`);
}
