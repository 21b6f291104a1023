/** Why a request is refused. Each protocol maps these onto its own status codes. */
export type RefusalCode =
  | "invalid-request"
  | "too-large"
  | "token-not-found"
  | "token-gone"
  | "key-not-found"
  | "key-exists"
  | "compare-failed"
  | "invalid-value"
  | "duplicate-name"
  | "shared-peer-url"
  | "id-taken"
  | "spelling-mismatch"
  | "already-formed"
  | "too-many-entries"
  | "watch-outdated"
  | "conflict"
  | "name-taken"
  | "needs-force"
  | "other-life"
  | "unauthorized"
  | "rate-limited"
  | "unavailable";

/** What lies behind `unauthorized` or `needs-force`, which each stand for several. */
export const causeCodes = [
  "key-missing",
  "key-wrong",
  "key-revoked",
  "not-allowed",
  "needs-fleet-key",
  "needs-admin-key",
  "other-secret",
  "second-cluster",
  "same-ids",
] as const;

/** One cause of a refusal. Its text has no advice on headers or flags, so any client can show it. */
export interface Cause {
  code: (typeof causeCodes)[number];
  text: string;
}

/** A request that was understood and turned down. The message says why, and what to do. */
export class Refusal extends Error {
  readonly code: RefusalCode;
  readonly causes: readonly Cause[];

  constructor(code: RefusalCode, message: string, options?: ErrorOptions & { causes?: Cause[] }) {
    super(message, options);
    this.name = "Refusal";
    this.code = code;
    this.causes = options?.causes ?? [];
  }
}

/** The refusal of a key or a secret. */
export function unauthorized(code: Cause["code"], text: string, message = text): Refusal {
  return new Refusal("unauthorized", message, { causes: [{ code, text }] });
}
