import { mkdir, readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import * as z from "zod";
import { signedLineageSchema } from "./signed-lineage.ts";

/** What `muster run` keeps in `member`, so that it goes wherever the data goes. */
export const agentRecordName = "muster.json";

// A stored format. The first release wrote no field after `peerUrls`, so those must stay optional.
const recordSchema = z.object({
  token: z.string(),
  life: z.int(),
  /** `registered` and `joining` nodes have never voted. */
  phase: z.enum(["registered", "joining", "member"]),
  clusterId: z.string().nullable(),
  /** As the cluster was last told, which the WAL may not show yet. */
  peerUrls: z.array(z.string()),
  /** Two lives of a token have the same etcd ids, so only this tells their dirs apart for certain. */
  lifeId: z.string().optional(),
  /** What the cluster's id derives from, for a service that has forgotten the cluster. */
  origin: z.object({ seed: z.string(), peerUrls: z.array(z.array(z.string())) }).optional(),
  /** How the token came to stand for this cluster, for a service that has forgotten that. */
  signedLineage: signedLineageSchema.optional(),
  /** The cluster that was seen or said to have taken this one's place, which holds while the service cannot be asked. */
  successorId: z.string().optional(),
  /** Shows the service that a high-water mark comes from this dir's agent. */
  secret: z.string().optional(),
  /** Names the cluster's secret, once this member has served only under that. It never serves in plain text again. */
  secretId: z.string().optional(),
  /** Its cluster has compacted by age from its founding, so no application counts on older history. */
  limitsHistory: z.boolean().optional(),
  /** Where the log ended when etcd was started without the service, until that is compared with the mark. */
  uncheckedFrom: z.object({ term: z.int(), index: z.int() }).optional(),
  /** The mark that it was found to be behind, which holds while the service cannot be asked. */
  missedMark: z.object({ term: z.int(), index: z.int() }).optional(),
  /** etcd has panicked for lack of entries that this member had acknowledged. */
  hasLostLog: z.boolean().optional(),
});

/** What the agent notes about a data dir. */
export type AgentRecord = z.infer<typeof recordSchema>;

function pathOf(dataDir: string): string {
  return join(dataDir, "member", agentRecordName);
}

/** The record, if there is one. Without it the dir is judged by its ids. */
export async function readRecord(dataDir: string): Promise<AgentRecord | null> {
  try {
    return recordSchema.parse(JSON.parse(await readFile(pathOf(dataDir), "utf8")));
  } catch {
    return null;
  }
}

/** Replaces the record in one step. */
export async function writeRecord(dataDir: string, record: AgentRecord): Promise<void> {
  const path = pathOf(dataDir);
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  await writeFileAtomic(path, `${JSON.stringify(record)}\n`, { mode: 0o600 });
}
