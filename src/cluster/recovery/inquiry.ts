import * as z from "zod";
import { limits } from "../../discovery/limits.ts";
import type { Peer } from "../../etcd/peer.ts";
import { peerSchema } from "../agents/requests.ts";
import { holdingsSchema, storedSnapshotSchema } from "./holdings.ts";

/** `holdings` asks every agent what it has. `snapshot` asks one to take a snapshot. */
export const inquiryKinds = ["holdings", "snapshot"] as const;
export type InquiryKind = (typeof inquiryKinds)[number];

/** What one agent says. */
export const answerSchema = peerSchema.extend({
  holdings: holdingsSchema.optional(),
  snapshot: storedSnapshotSchema.optional(),
  failure: z.string().max(limits.sentenceLength).optional(),
});
export type Answer = z.infer<typeof answerSchema>;

/** The path or S3 URL of a snapshot outside the store. */
export const outsideSchema = z
  .string()
  .max(limits.sentenceLength)
  .regex(/^(\/|s3:\/\/)[^\0]+$/)
  .describe("A snapshot outside the store, as an absolute path or an S3 URL. Agents only read it");

/** The snapshot that a question is about. */
export const subjectSchema = z.strictObject({
  named: z
    .string()
    .max(limits.nameBytes)
    .optional()
    .describe("A snapshot that is to be listed and kept, however old it is"),
  outside: outsideSchema.optional(),
});
export type Subject = z.infer<typeof subjectSchema>;

/** A question to a cluster's agents. */
export interface Inquiry extends Subject {
  kind: InquiryKind;
  /** It also tells the question from an earlier one. */
  askedAt: number;
  /** The one agent that is asked. */
  to?: Peer | undefined;
  answers: Answer[];
}
