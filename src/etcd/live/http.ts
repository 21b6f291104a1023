import { Agent, request } from "undici";
import type { Access } from "./access.ts";

/** A whole HTTP answer. */
export interface Answer {
  status: number;
  headers: Record<string, string | string[] | undefined>;
  text: string;
}

/** What a request may carry besides its URL. */
export interface Sending {
  method?: "GET" | "POST" | "PUT" | "DELETE";
  headers?: Record<string, string>;
  body?: string;
}

/** One request on a connection of its own, bounded in time and size. Redirects are not followed. */
export async function exchange(
  url: string,
  access: Access,
  sending: Sending = {},
): Promise<Answer> {
  const { ca, cert, key, insecure, timeout } = access;
  const dispatcher = new Agent({
    connect: { ca, cert, key, rejectUnauthorized: !insecure, timeout },
    maxResponseSize: 64 * 1024 * 1024,
  });
  try {
    const { statusCode, headers, body } = await request(url, {
      ...sending,
      dispatcher,
      signal: AbortSignal.timeout(timeout),
    });
    return { status: statusCode, headers, text: await body.text() };
  } finally {
    await dispatcher.destroy();
  }
}

/** Why a request failed. An error for several addresses has no message of its own. */
export function describeFailure(error: unknown): string {
  return error instanceof AggregateError
    ? describeFailure(error.errors[0])
    : (error as Error).message;
}
