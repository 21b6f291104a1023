import { Refusal, type RefusalCode } from "../discovery/refusal.ts";
import type { Service } from "./service.ts";

/** The HTTP status of each refusal, outside the v2 protocol. */
export const httpStatuses = {
  "invalid-request": 400,
  "too-large": 413,
  "token-not-found": 404,
  "token-gone": 410,
  "key-not-found": 404,
  "key-exists": 409,
  "compare-failed": 412,
  "invalid-value": 400,
  "duplicate-name": 409,
  "shared-peer-url": 409,
  "id-taken": 409,
  "spelling-mismatch": 409,
  "already-formed": 409,
  "too-many-entries": 409,
  "watch-outdated": 409,
  conflict: 409,
  "name-taken": 409,
  "needs-force": 409,
  "other-life": 409,
  unauthorized: 401,
  "rate-limited": 429,
  unavailable: 503,
} as const satisfies Record<RefusalCode, number>;

/** The headers that go with a refusal. */
export function refusalHeaders({ code }: Refusal): Record<string, string> {
  if (code === "unauthorized") return { "WWW-Authenticate": "Bearer" };
  if (code === "rate-limited") return { "Retry-After": "60" };
  // The rest of an oversized body is never read, so the connection cannot be used again.
  if (code === "too-large") return { Connection: "close" };
  return code === "unavailable" ? { "Retry-After": "5" } : {};
}

/** What to tell the client about anything thrown. What is not the client's doing is logged. */
export function toRefusal(error: unknown, { log }: Pick<Service, "log">): Refusal {
  if (!(error instanceof Refusal)) {
    log.error({ err: error }, "request failed");
    return new Refusal("unavailable", "the service failed; its log has the cause");
  }
  if (error.cause !== undefined) log.error({ err: error.cause }, "database failed");
  return error;
}
