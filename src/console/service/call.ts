import type { Cause } from "../../discovery/refusal.ts";

/** A refusal by the service, or with the code `unreachable` the lack of an answer from it. */
class ApiError extends Error {
  /** The refusal's own, and those of its causes. */
  readonly codes: readonly string[];
  /** The request may have been carried out all the same. */
  readonly isInconclusive: boolean;

  constructor(codes: string[], message: string, isInconclusive = false) {
    super(message);
    this.codes = codes;
    this.isInconclusive = isInconclusive;
  }
}

/** Whether an error is one of these refusals, or has one of these causes. */
export function hasCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof ApiError && error.codes.some((code) => codes.includes(code));
}

/** Whether a request may have been carried out, although it failed. */
export function isInconclusive(error: unknown): boolean {
  return error instanceof ApiError && error.isInconclusive;
}

/** Whether the key itself is no good, as opposed to one that only reached beyond its team. */
export function isKeyRefused(error: unknown): boolean {
  return hasCode(error, "unauthorized") && !hasCode(error, "not-allowed");
}

/** A query of the fields that are not empty. */
export function queryOf(fields: Record<string, string | undefined>): URLSearchParams {
  return new URLSearchParams(
    Object.entries(fields).filter((pair): pair is [string, string] => Boolean(pair[1])),
  );
}

/** How a route is called. */
export interface CallOptions {
  method?: "POST" | "DELETE";
  key?: string;
  body?: object;
}

/** The API's path for a token. */
export function pathOf(token: string): string {
  return `tokens/${encodeURIComponent(token)}`;
}

function unreachable(): never {
  throw new ApiError(["unreachable"], "The service cannot be reached.", true);
}

function objectIn(text: string): Record<string, unknown> | undefined {
  try {
    const parsed = JSON.parse(text);
    return parsed instanceof Object ? parsed : undefined;
  } catch {
    return undefined;
  }
}

/** Calls a route below `/api/v1`. A key travels in a header only. */
export async function call<Answer>(
  path: string,
  { method, key, body }: CallOptions = {},
): Promise<Answer> {
  if (key && !/^[!-~]+$/.test(key))
    throw new ApiError(
      ["unauthorized"],
      "That is not a key: it holds a space or an unusual character.",
    );
  const response = await fetch(new URL(`../api/v1/${path}`, import.meta.url), {
    method: method ?? "GET",
    headers: {
      ...(key ? { Authorization: `Bearer ${key}` } : {}),
      ...(body ? { "Content-Type": "application/json" } : {}),
    },
    body: body ? JSON.stringify(body) : null,
    cache: "no-store",
    signal: AbortSignal.timeout(10_000),
  }).catch(unreachable);
  const { ok, status } = response;
  const answer = status === 204 ? {} : objectIn(await response.text().catch(unreachable));
  if (ok && answer) return answer as Answer;
  const { code, detail } = answer ?? {};
  if (typeof code !== "string" || typeof detail !== "string" || detail === "") {
    throw new ApiError(
      ["unreachable"],
      `Something other than Muster answered, with HTTP status ${status}. Check the proxy in front of the service.`,
      true,
    );
  }
  const causes = (answer?.causes ?? []) as Cause[];
  // `detail` goes on to say how a key is sent, which is of no use here.
  const why = code === "unauthorized" && key && causes[0]?.text;
  throw new ApiError(
    [code, ...causes.map((cause) => cause.code)],
    why ? `That key is not accepted: ${why}.` : detail,
    status >= 500,
  );
}
