import * as z from "zod";
import type { OldToken } from "../discovery/import/old-token.ts";
import { limits } from "../discovery/limits.ts";
import { tokenStates } from "../discovery/states.ts";
import type { ImportVerdict } from "../fleet/import-verdict.ts";
import { labelsSchema, ownerSchema } from "../fleet/tag-schemas.ts";
import { reasonSchema } from "./audit-view.ts";

/** The most tokens in one request. */
export const tokensPerBatch = 200;

/** The most spellings that one token is traced by. */
export const seedsPerToken = 8;

const pair = { key: z.string(), value: z.string() };
const lifeId = z.string().regex(/^[0-9a-f]{16}-[0-9a-f]{16}$/);

/** A token to import. Its name, size and entries are judged later, so that a bad one costs only itself. */
export const oldTokenSchema: z.ZodType<OldToken> = z
  .strictObject({
    path: z.string().describe("`/TOKEN` or `/v2/keys/PREFIX/NAME`, unescaped"),
    size: z.string().describe("The value of `_config/size`"),
    protocol: z.enum(["v2", "v3"]),
    entries: z.array(
      z.strictObject({
        ...pair,
        index: z
          .int()
          .min(0)
          .max(2 ** 52)
          .describe("The index or revision that created it"),
      }),
    ),
    seeds: z
      .array(z.string().max(1024))
      .max(seedsPerToken)
      .describe("Spellings of the old URL. One is kept where an entry's key derives from it"),
    targetSize: z.int().min(1).max(limits.maxSize).optional(),
    pinned: z.boolean().optional(),
    life: z.int32().min(1).optional(),
    lifeId: lifeId.optional(),
    founding: z
      .strictObject({
        founders: z.array(z.strictObject(pair)).min(1),
        clusterId: z
          .string()
          .regex(/^[0-9a-f]{1,16}$/)
          .nullable(),
        overflow: z.array(z.string()),
        lifeIds: z.array(lifeId).max(limits.ancestors),
      })
      .optional()
      .describe("From another Muster. Without it, the first `size` entries are the founders"),
  })
  .meta({ id: "OldToken" });

/** Tokens to import, and what holds for them all. */
export const importBatchSchema = z.strictObject({
  tokens: z.array(oldTokenSchema).max(tokensPerBatch),
  dryRun: z.boolean().optional().describe("Judge them, and store nothing"),
  pin: z.boolean().optional().describe("They never expire"),
  owner: ownerSchema.optional().describe("The team that the admin imports them for"),
  labels: labelsSchema.optional(),
  reason: reasonSchema,
});

const verdictSchema: z.ZodType<ImportVerdict> = z.object({
  outcome: z.enum(["imported", "present", "skipped"]),
  state: z.enum(tokenStates).nullable().describe("At this service"),
  code: z.string().optional().describe("Why it was skipped, or what is doubtful about it"),
  detail: z.string().optional(),
  maySplit: z
    .boolean()
    .optional()
    .describe("Nodes have registered at the old server that this service does not know"),
});

/** One verdict for each token of a batch, in its order. */
export const importAnswerSchema = z.object({ results: z.array(verdictSchema) });
