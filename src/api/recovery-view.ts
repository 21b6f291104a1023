import * as z from "zod";
import { holdingsSchema, storedSnapshotSchema } from "../cluster/recovery/holdings.ts";
import { inquiryKinds } from "../cluster/recovery/inquiry.ts";
import { recoveryStates } from "../cluster/recovery/recovery.ts";
import { limits } from "../discovery/limits.ts";
import { peerSchema } from "./agent-requests.ts";
import { openCode } from "./open-code.ts";

const count = z.int().nonnegative();
const failure = z.string().max(limits.sentenceLength).optional();
const id = z
  .string()
  .regex(/^[0-9a-f]{16,32}$/)
  .describe("Random. The new cluster's id derives from it");
const askedAt = count.describe("Milliseconds since 1970. It also tells one question from another");
const causes = {
  isDamaged: z.boolean().optional().describe("It failed because its snapshot is damaged"),
  neededVersion: z
    .string()
    .regex(/^\d{1,3}\.\d{1,3}$/)
    .optional()
    .describe("It failed because its snapshot needs this version of etcd, such as 3.7"),
};

const answerSchema = peerSchema.extend({
  holdings: holdingsSchema.optional(),
  snapshot: storedSnapshotSchema.optional(),
  failure,
});

/** An agent's answer to a question. */
export const answerRequestSchema = answerSchema.extend({ askedAt });

/** A question to a token's agents. */
export const openInquirySchema = z.object({
  kind: openCode(inquiryKinds),
  askedAt,
  to: peerSchema.optional().describe("The one agent that is asked"),
  named: z.string().optional().describe("A snapshot that is to be listed, however old it is"),
});

/** A question with its answers so far. */
export const inquirySchema = openInquirySchema.extend({
  answers: z.array(answerSchema),
  awaited: z.array(z.string()).describe("The agents that are there and have not answered"),
});

const nodeSchema = peerSchema.extend({
  end: z
    .object({ term: count, index: count })
    .optional()
    .describe("Where its log ends. The recovery fails if that has changed"),
});

/** What a person has consented to. */
export const recoveryOrderSchema = z.strictObject({
  id,
  nodes: z
    .array(nodeSchema)
    .min(1)
    .max(limits.answers)
    .describe("Those that may move their data aside. The first founds the new cluster"),
  snapshot: storedSnapshotSchema.shape.name
    .optional()
    .describe("Without one, the founder's own data dir is the source"),
  revisionFloor: count.describe("The least revision of the new cluster, where etcd can raise it"),
  isOverEmpty: z.boolean().optional().describe("The cluster has a leader, but never held a key"),
});

/** A token's last recovery. */
export const recoverySchema = z
  .object({
    ...recoveryOrderSchema.shape,
    nodes: z.array(nodeSchema.extend({ hasStopped: z.boolean().optional() })),
    // As with a token's state, agents must not act on one that they do not know.
    state: z.enum(recoveryStates),
    failure: z.string().optional(),
    ...causes,
  })
  .meta({ id: "Recovery" });

/** What an agent tells of a recovery. */
export const recoveryReportSchema = peerSchema.extend({
  id,
  step: z.enum(["stopped", "restored", "serving", "failed"]),
  failure,
  ...causes,
});

export type InquiryView = z.infer<typeof inquirySchema>;
export type OpenInquiry = z.infer<typeof openInquirySchema>;
