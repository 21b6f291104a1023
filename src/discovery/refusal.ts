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

/** A request that was understood and turned down. The message says why, and what to do. */
export class Refusal extends Error {
  readonly code: RefusalCode;

  constructor(code: RefusalCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.name = "Refusal";
    this.code = code;
  }
}
