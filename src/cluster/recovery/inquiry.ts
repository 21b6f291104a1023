import * as z from "zod";
import { limits } from "../../discovery/limits.ts";
import { peerSchema } from "../agents/requests.ts";
import { holdingsSchema, storedSnapshotSchema } from "./holdings.ts";

/** `holdings` asks every agent what it has. `snapshot` asks one to take a snapshot, and `verify` to restore one on trial. */
export const inquiryKinds = ["holdings", "snapshot", "verify"] as const;
export type InquiryKind = (typeof inquiryKinds)[number];

const verdictSchema = storedSnapshotSchema.pick({ name: true, size: true }).extend({
  version: z.string().max(limits.nameBytes).nullable().describe("Of the etcd that tried it"),
  keys: z.int().nonnegative().optional(),
  revision: z.int().nonnegative().optional(),
  damage: z.string().max(limits.sentenceLength).optional().describe("Why it does not restore"),
});
/** What came of restoring a snapshot on trial. */
export type Verdict = z.infer<typeof verdictSchema>;

/** What one agent says. */
export const answerSchema = peerSchema.extend({
  holdings: holdingsSchema.optional(),
  snapshot: storedSnapshotSchema.optional(),
  verdict: verdictSchema.optional(),
  failure: z.string().max(limits.sentenceLength).optional(),
});
export type Answer = z.infer<typeof answerSchema>;

/** The path or S3 URL of a snapshot outside the store. */
export const outsideSchema = z
  .string()
  .max(limits.sentenceLength)
  .regex(/^(\/|s3:\/\/)[^\0]+$/)
  .describe("A snapshot outside the store, as an absolute path or an S3 URL. Agents only read it");

/** The snapshot that a question is about, and whom it is for. */
export const subjectSchema = z.strictObject({
  named: z
    .string()
    .max(limits.nameBytes)
    .optional()
    .describe("A snapshot that is to be listed and kept, however old it is"),
  outside: outsideSchema.optional(),
  to: peerSchema.optional().describe("The one agent that is asked"),
});
export type Subject = z.infer<typeof subjectSchema>;

/** A question to a cluster's agents. */
export interface Inquiry extends Subject {
  kind: InquiryKind;
  /** It also tells the question from an earlier one. */
  askedAt: number;
  answers: Answer[];
}
