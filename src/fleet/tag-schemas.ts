import * as z from "zod";
import { limits } from "../discovery/limits.ts";
import { secretLike } from "../text/mask.ts";
import { isSameName } from "./tags.ts";
import { nameShape, parseTokenName } from "./token-name.ts";

/** The actors that are no team. */
const otherActors = ["admin", "token", "anonymous", "service"] as const;

const word = z
  .string()
  .regex(nameShape, "must be up to 63 letters, digits and ._- and start with a letter or digit");

/** A token's name. It goes into logs and metrics, so a token or a key pasted by mistake must not pass. */
export const nameSchema: z.ZodType<string, string> = word.refine(
  (text) => !text.match(secretLike),
  "must not look like a token or a key, as names are not kept secret",
);

/** `NAME` or `OWNER/NAME`. */
export const tokenNameSchema: z.ZodType<string, string> = z
  .string()
  .refine(parseTokenName, "must be NAME or OWNER/NAME, and not look like a token or a key");

/** A team's name, or `admin` for no team. */
export const ownerSchema: z.ZodType<string, string> = nameSchema;

/** A team's name. */
export const teamSchema: z.ZodType<string, string> = nameSchema.refine(
  (text) => !otherActors.some((actor) => isSameName(actor, text)),
  `must not be one of ${otherActors.join(", ")}`,
);

/** A label's key. */
export const labelKeySchema: z.ZodType<string, string> = z
  .string()
  .regex(
    /^[a-z][\w./-]{0,62}$/i,
    "a label's key must be up to 63 letters, digits and ._/- and start with a letter",
  );

/** A label's value. */
export const labelValueSchema: z.ZodType<string, string> = z
  .string()
  .max(128)
  .regex(/^[^\p{Cc}\p{Cs}]*$/u, "a label's value may hold no control character");

/** A token's labels. */
export const labelsSchema: z.ZodType<Record<string, string>> = z
  .record(labelKeySchema, labelValueSchema)
  .refine(
    (labels) => Object.keys(labels).length <= limits.labels,
    `a token may have ${limits.labels} labels`,
  );
