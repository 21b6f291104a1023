import * as z from "zod";

// This is kept in `member/muster.json`, and so belongs to a stored format.

const text = z.string().max(64);
const time = z.int().min(0).max(8e15);
const life = { life: z.int(), lifeId: text };

/** A service's signed statement of which cluster a token stands for, and which came before it. */
export const signedLineageSchema = z
  .object({
    ...life,
    clusterId: text,
    earlier: z
      .array(
        z.object({
          ...life,
          clusterId: text.nullable(),
          recoveryId: text.optional(),
          completedAt: time.nullable(),
          endedAt: time,
        }),
      )
      .max(64)
      .describe("Newest first. Times are milliseconds since 1970"),
    signatures: z.array(text).max(2),
  })
  .meta({ id: "SignedLineage" });

export type SignedLineage = z.infer<typeof signedLineageSchema>;
