import { mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { z } from "zod";
import { agentRecordName } from "../etcd/data-dir/layout.ts";

const recordSchema = z.object({
  token: z.string(),
  /** Two lives of a token have the same ids, so only this tells their dirs apart for certain. */
  life: z.int(),
  /** `registered` and `joining` nodes have never voted. */
  phase: z.enum(["registered", "joining", "member"]),
  clusterId: z.string().nullable(),
  /** As the cluster was last told, which the WAL may not show yet. */
  peerUrls: z.array(z.string()),
});

/** What the agent notes about a data dir. */
export type NodeRecord = z.infer<typeof recordSchema>;

function pathOf(dataDir: string): string {
  return join(dataDir, "member", agentRecordName);
}

/** The record, if there is one. Without it the dir is judged by its ids. */
export async function readRecord(dataDir: string): Promise<NodeRecord | null> {
  try {
    return recordSchema.parse(JSON.parse(await readFile(pathOf(dataDir), "utf8")));
  } catch {
    return null;
  }
}

/** Replaces the record in one step. */
export async function writeRecord(dataDir: string, record: NodeRecord): Promise<void> {
  const path = pathOf(dataDir);
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  await writeFile(`${path}.new`, `${JSON.stringify(record)}\n`, { flush: true });
  await rename(`${path}.new`, path);
}
