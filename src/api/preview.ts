import * as z from "zod";
import { tokenStates } from "../discovery/states.ts";
import { openCode } from "./open-code.ts";

/** Every code of an order's effect. */
export const effectCodes = [
  "nothing-changes",
  "no-node-affected",
  "url-replaced",
  "token-emptied",
  "token-deleted",
  "successor-stays",
  "read-url-kept",
  "read-url-replaced",
  "key-replaced",
  "name-passed-on",
  "name-freed",
  "owner-changed",
  "founders",
  "target-size",
  "target-dropped",
  "old-size-refused",
  "never-expires",
  "expires",
  "entry-removed",
  "agents-register",
  "agents-exit",
  "etcd-exits",
  "etcd-waits-on",
  "never-booted",
  "cluster-runs-on",
  "healing-ends",
  "must-wipe",
  "still-must-wipe",
] as const;

/** The dangers that need no `force`. Any other is a cause of `needs-force`. */
type DangerCode =
  "cluster-down" | "healing-ends" | "still-waiting" | "entry-of-founder" | "last-entry";

/** One thing that an order would bring about. */
export interface Effect {
  code: (typeof effectCodes)[number] | DangerCode;
  text: string;
  nodes?: string[];
}

const statementOf = (code: z.ZodType<string>): z.ZodType<Statement> =>
  z.object({
    code,
    text: z.string(),
    nodes: z.array(z.string()).optional().describe("The names of the nodes that it is about"),
  });

/** The same as a client gets it, which takes any code. */
export interface Statement {
  code: string;
  text: string;
  nodes?: string[] | undefined;
}

/** What an order would do, if its key is accepted. */
export const previewSchema = z
  .object({
    state: z.enum(tokenStates).describe("The token's, as it is now"),
    isCarriedOut: z.boolean().describe("An order with this `orderId` has been carried out"),
    obstacle: statementOf(z.string()).nullable().describe("The refusal that the order would get"),
    needsForce: z.boolean(),
    dangers: z.array(statementOf(z.string())).describe("What a person should agree to first"),
    effects: z.array(statementOf(openCode(effectCodes))).describe("What happens, with any `force`"),
  })
  .meta({ id: "Preview" });

export type Preview = z.infer<typeof previewSchema>;
