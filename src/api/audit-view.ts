import * as z from "zod";
import { limits } from "../discovery/limits.ts";
import type { AuditEvent } from "../fleet/audit-event.ts";
import type { TeamKey } from "../fleet/keyring.ts";
import { mask } from "../text/mask.ts";
import { iso, isoOrNull } from "../text/time.ts";

const time = z.iso.datetime();

/** Why an order is given. */
export const reasonSchema: z.ZodOptional<z.ZodString> = z
  .string()
  .max(limits.reasonLength)
  .optional()
  .describe("Why, for the audit log");

const auditEventSchema = z
  .object({
    id: z.string().describe("Unique, and sorts by time"),
    at: time,
    kind: z.string().describe("What was done. Later releases may add kinds"),
    actor: z
      .string()
      .describe("A team's name, `admin`, `token` for a token's own key, `anonymous` or `service`"),
    source: z.string().nullable().describe("The address that the order came from"),
    reason: z.string().nullable(),
    detail: z.string(),
    token: z
      .string()
      .nullable()
      .describe("Eight characters that stand for the token, as in the log"),
    name: z.string().nullable(),
    owner: z.string().nullable(),
  })
  .meta({ id: "AuditEvent" });

/** A page of the audit log, newest first. */
export const auditPageSchema = z.object({
  events: z.array(auditEventSchema),
  next: z.string().nullable().describe("The cursor of the next page"),
});

/** A team's key, without the key. */
export const teamKeySchema = z
  .object({ name: z.string(), createdAt: time, revokedAt: time.nullable() })
  .meta({ id: "TeamKey" });

/** A new team key, which is never shown again. */
export const createdKeySchema = teamKeySchema.extend({ key: z.string() });

/** Every team key, revoked ones too. */
export const keyListSchema = z.object({ keys: z.array(teamKeySchema) });

export type AuditEventView = z.infer<typeof auditEventSchema>;
export type AuditPage = z.infer<typeof auditPageSchema>;
type TeamKeyView = z.infer<typeof teamKeySchema>;

/** Shows an audit event. */
export function viewAuditEvent(event: AuditEvent): AuditEventView {
  return {
    id: event.id,
    at: iso(event.at),
    kind: event.kind,
    actor: event.actor,
    source: event.source || null,
    // An earlier release may have stored what it did not know for a key.
    reason: event.reason === undefined ? null : mask(event.reason),
    detail: mask(event.detail),
    token: event.token ?? null,
    name: event.name ?? null,
    owner: event.owner ?? null,
  };
}

/** Shows a team's key. */
export function viewTeamKey({ name, createdAt, revokedAt }: TeamKey): TeamKeyView {
  return { name, createdAt: iso(createdAt), revokedAt: isoOrNull(revokedAt) };
}
