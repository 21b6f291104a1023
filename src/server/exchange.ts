import type { IncomingMessage, ServerResponse } from "node:http";
import type { Service } from "./service.ts";

/** One request on the routes that etcd and curl use. */
export interface Exchange {
  request: IncomingMessage;
  response: ServerResponse;
  service: Service;
  /** The path as sent, less the base URL's own path. */
  path: string;
  query: string;
}

/** Sends a whole answer. */
export function send(
  response: ServerResponse,
  status: number,
  body: string,
  headers: Record<string, string | number>,
): void {
  response.writeHead(status, {
    "Content-Length": Buffer.byteLength(body),
    "Cache-Control": "no-store",
    ...headers,
  });
  response.end(body);
}

/** Sends plain text. */
export function sendText(
  response: ServerResponse,
  status: number,
  text: string,
  headers?: Record<string, string>,
): void {
  send(response, status, text, {
    "Content-Type": "text/plain; charset=utf-8",
    "X-Content-Type-Options": "nosniff",
    ...headers,
  });
}

/** Answers 405 unless the request has one of these methods. */
export function allows({ request, response }: Exchange, methods: readonly string[]): boolean {
  if (methods.includes(request.method ?? "")) return true;
  const allowed = methods.join(", ");
  sendText(response, 405, `${request.method} is not allowed here: use ${allowed}\n`, {
    Allow: allowed,
  });
  return false;
}
