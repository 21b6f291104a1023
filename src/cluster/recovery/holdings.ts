import * as z from "zod";
import { limits } from "../../discovery/limits.ts";

// These are stored with the cluster for a while, and so belong to the database format.

const text = z.string().max(limits.nameBytes);
const sentence = z.string().max(limits.sentenceLength);
const id = z.string().regex(/^[0-9a-f]{1,16}$/);
const count = z.int().nonnegative();

/** A `*.db` file in a store. */
export const storedSnapshotSchema = z
  .object({
    name: text.regex(/^[^/\0]+\.db$/),
    size: count,
    modifiedAt: count.max(8e15).describe("Milliseconds since 1970"),
    isDamaged: z.boolean().optional().describe("An agent has found it so"),
  })
  .meta({ id: "StoredSnapshot" });

const dirSchema = z.object({
  clusterId: id,
  lifeId: text.optional(),
  term: count.describe("Of the last entry in its log"),
  index: count,
  commit: count.optional().describe("The index up to which it knows its log to be committed"),
  revision: count.describe("Of its db, which may lag its log"),
  dbBytes: count,
  walBytes: count,
  fault: sentence.optional().describe("Why etcd cannot be started on it"),
  isCorrupt: z.boolean().optional().describe("A CORRUPT alarm names its member"),
});

const namedSchema = storedSnapshotSchema.omit({ name: true }).extend({
  revision: count.optional(),
  fault: sentence.optional().describe("Why it is no snapshot"),
  needsPassword: z.boolean().describe("It has auth on, and may refuse this agent's login"),
});

/** What a node has that a cluster could be recovered from. */
export const holdingsSchema = z
  .object({
    version: text.nullable().describe("Of its etcd"),
    freeBytes: count,
    dbQuota: count.optional().describe("The size at which its db takes no writes; 0 if none"),
    leader: z
      .object({
        clusterId: id,
        isEmpty: z.boolean().describe("No key was ever written"),
        revision: count.optional(),
      })
      .optional()
      .describe("The cluster whose leader it reaches"),
    doubt: sentence.optional().describe("Why a leader may be hidden from it"),
    toolFault: sentence.optional().describe("Why it cannot restore a snapshot"),
    canBump: z.boolean().describe("Its restore can raise the revision"),
    canVerify: z.boolean().optional().describe("It answers the question `verify`"),
    keepsV2Keys: z.boolean().optional().describe("A recovery from its dir keeps those too"),
    canRollBack: z.boolean().optional().describe("It takes part in the rollback of a live cluster"),
    named: namedSchema.optional().describe("The snapshot that the question names"),
    namedFailure: sentence.optional().describe("Why it cannot read that"),
    dir: dirSchema.optional().describe("Not read while it reaches a leader"),
    unreadable: sentence.optional().describe("Why its data dir does not even tell its cluster"),
    store: z
      .object({
        location: sentence,
        snapshots: z.array(storedSnapshotSchema).max(limits.listedSnapshots),
        total: count.describe("With those that are not listed"),
        failure: sentence.optional(),
      })
      .optional(),
  })
  .meta({ id: "Holdings" });

export type Holdings = z.infer<typeof holdingsSchema>;
export type NamedSnapshot = z.infer<typeof namedSchema>;
export type HeldDir = z.infer<typeof dirSchema>;
