import * as z from "zod";
import {
  labelKeySchema,
  labelValueSchema,
  nameSchema,
  ownerSchema,
} from "../../fleet/tag-schemas.ts";
import { sizeField } from "./routing.ts";

const force = z.boolean().optional();

/** Each order's own fields, for its route and for its preview. */
export const fieldsOf = {
  rotate: {
    size: sizeField.optional(),
    force,
    replaceReadUrl: z.boolean().optional().describe("End the read URL too, as after a leak"),
  },
  reset: { force },
  resize: { size: sizeField },
  edit: {
    name: nameSchema.nullable().optional(),
    labels: z.record(labelKeySchema, labelValueSchema.nullable()).optional(),
    owner: ownerSchema
      .nullable()
      .optional()
      .describe("It claims a stranger's token, as a name does"),
  },
  "remove-entry": { key: z.string().describe("A member's `key`") },
};
