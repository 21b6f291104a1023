import * as z from "zod";
import { oldTokenSchema } from "../discovery/import/old-token.ts";
import { verdictSchema } from "../fleet/import-verdict.ts";
import { labelsSchema, ownerSchema } from "../fleet/tag-schemas.ts";
import { reasonSchema } from "./audit-view.ts";

/** The most tokens in one request. */
export const tokensPerBatch = 200;

/** Tokens to import, and what holds for them all. */
export const importBatchSchema = z.strictObject({
  tokens: z.array(oldTokenSchema).max(tokensPerBatch),
  dryRun: z.boolean().optional().describe("Judge them, and store nothing"),
  pin: z.boolean().optional().describe("They never expire"),
  owner: ownerSchema.optional().describe("The team that the admin imports them for"),
  labels: labelsSchema.optional(),
  reason: reasonSchema,
});

/** One verdict for each token of a batch, in its order. */
export const importAnswerSchema = z.object({ results: z.array(verdictSchema) });
