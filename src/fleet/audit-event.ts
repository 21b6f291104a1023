/** What the audit log records. */
export type AuditKind =
  | "created"
  | "imported"
  | "rotated"
  | "reset"
  | "resized"
  | "adopted"
  | "recovery-ordered"
  | "recovery-cancelled"
  | "recovery-reported"
  | "pinned"
  | "unpinned"
  | "rolled-back"
  | "secured"
  | "edited"
  | "rekeyed"
  | "read-url-replaced"
  | "entry-removed"
  | "left"
  | "rejoined"
  | "drained"
  | "undrained"
  | "expired"
  | "deleted"
  | "key-created"
  | "key-revoked";

/** One order that was carried out. It is stored as JSON, and so is part of the database format. */
export interface AuditEvent {
  /** Unique, and sorts by time. */
  id: string;
  at: number;
  kind: AuditKind;
  actor: string;
  source: string;
  reason?: string | undefined;
  detail: string;
  /** The token as logs show it, never whole. */
  token?: string;
  name?: string | undefined;
  /** The team that may see it, besides the admin. */
  owner?: string | undefined;
  /** It is about a stranger's token, and takes the strangers' room. */
  isStrangers?: true | undefined;
}
