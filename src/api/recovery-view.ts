import * as z from "zod";
import { answerSchema, inquiryKinds, subjectSchema } from "../cluster/recovery/inquiry.ts";
import { openCode } from "./open-code.ts";

const askedAt = z
  .int()
  .nonnegative()
  .describe("Milliseconds since 1970. It also tells one question from another");
/** An agent's answer to a question. */
export const answerRequestSchema = answerSchema.extend({ askedAt });

/** A question to a token's agents. */
export const openInquirySchema = z.object({
  kind: openCode(inquiryKinds),
  askedAt,
  ...subjectSchema.shape,
});

/** A question with its answers so far. */
export const inquirySchema = openInquirySchema.extend({
  answers: z.array(answerSchema),
  awaited: z.array(z.string()).describe("The agents that are there and have not answered"),
});

export type InquiryView = z.infer<typeof inquirySchema>;
export type OpenInquiry = z.infer<typeof openInquirySchema>;
