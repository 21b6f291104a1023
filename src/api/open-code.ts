import * as z from "zod";

/** One of these codes, or one that a later service has added. */
export type OpenCode<Known extends string> = Known | (string & {});

/** A field that holds a code. A later service may know more, so a client takes any. */
export function openCode<Known extends string>(
  known: readonly Known[],
): z.ZodType<OpenCode<Known>> {
  return z.string().describe(`One of ${known.join(", ")}. Later releases may add more`);
}

/** A code that clients go by. One that they do not know is read as `fallback`, which must be safe to act on. */
export function codeOr<const Known extends string>(
  known: readonly Known[],
  fallback: NoInfer<Known>,
): z.ZodType<Known> {
  return z.preprocess(
    (code) => (typeof code === "string" && !known.includes(code as Known) ? fallback : code),
    z.enum(known),
  );
}
