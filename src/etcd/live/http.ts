import { Agent, request } from "undici";
import type { Access } from "./access.ts";
import { secureContextOf } from "./trust.ts";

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
  const { insecure, timeout } = access;
  const tls = /^https:/i.test(url) ? { secureContext: secureContextOf(access) } : {};
  const dispatcher = new Agent({
    connect: { ...tls, rejectUnauthorized: !insecure, timeout },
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
