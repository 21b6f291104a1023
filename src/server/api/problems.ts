import { STATUS_CODES } from "node:http";
import * as z from "zod";
import { openCode } from "../../api/open-code.ts";
import { type Cause, causeCodes, type Refusal } from "../../discovery/refusal.ts";
import { httpStatuses, refusalHeaders } from "../failures.ts";

/** An RFC 9457 problem. */
export const problemSchema = z
  .object({
    type: z.literal("about:blank"),
    title: z.string(),
    status: z.int(),
    detail: z.string().describe("What happened, and what to do"),
    code: z.string().describe("The reason, for programs"),
    causes: z
      .array(z.object({ code: openCode(causeCodes), text: z.string() }))
      .optional()
      .describe("With `unauthorized`, what is wrong with the key. With `needs-force`, each danger"),
  })
  .meta({ id: "Problem" });

/** An error answer of the API. */
export function problem(
  status: number,
  code: string,
  detail: string,
  headers?: Record<string, string>,
  causes: readonly Cause[] = [],
): Response {
  const body: z.infer<typeof problemSchema> = {
    type: "about:blank",
    title: STATUS_CODES[status] ?? "Error",
    status,
    detail,
    code,
    ...(causes.length > 0 && { causes: [...causes] }),
  };
  return new Response(JSON.stringify(body), {
    status,
    headers: { "Content-Type": "application/problem+json", ...headers },
  });
}

/** A refusal as the API reports it. */
export function problemOf(refusal: Refusal): Response {
  return problem(
    httpStatuses[refusal.code],
    refusal.code,
    refusal.message,
    refusalHeaders(refusal),
    refusal.causes,
  );
}
