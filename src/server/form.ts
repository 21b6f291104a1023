import type { IncomingMessage } from "node:http";
import { limits } from "../discovery/limits.ts";
import { Refusal } from "../discovery/refusal.ts";
import { parseSize } from "../discovery/size.ts";

/** Undoes percent escapes, and refuses broken ones, which `URLSearchParams` would let through. */
export function decodeEscapes(text: string): string {
  try {
    return text.includes("%") ? decodeURIComponent(text) : text;
  } catch {
    throw new Refusal(
      "invalid-request",
      "the request has a broken % escape: write a literal % as %25, or use curl's --data-urlencode",
    );
  }
}

/** The fields of a query string or an encoded form. */
function parseFields(text: string): URLSearchParams {
  decodeEscapes(text);
  return new URLSearchParams(text);
}

/** The refusal of a body over the limit. */
export function bodyTooLarge(limit: number = limits.bodyBytes): Refusal {
  return new Refusal("too-large", `a request body may be at most ${limit} bytes long`);
}

/** A request's whole body. */
export function readBody(
  request: IncomingMessage,
  limit: number = limits.bodyBytes,
): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    if (Number(request.headers["content-length"]) > limit) throw bodyTooLarge(limit);
    const chunks: Buffer[] = [];
    let length = 0;
    request.on("data", (chunk: Buffer) => {
      length += chunk.length;
      if (length > limit) reject(bodyTooLarge(limit));
      else chunks.push(chunk);
    });
    request.on("end", () => resolve(Buffer.concat(chunks)));
    request.on("error", () => reject(new Refusal("invalid-request", "the body was cut short")));
  });
}

async function parseMultipart(body: Buffer, type: string): Promise<URLSearchParams> {
  const form = await new Response(body, { headers: { "Content-Type": type } })
    .formData()
    .catch(() => {
      throw new Refusal("invalid-request", "the multipart form is malformed");
    });
  return new URLSearchParams(
    [...form].map(([name, value]): [string, string] => [name, String(value)]),
  );
}

/** A request's fields, those in its body first. Scripts omit the Content-Type, so none is needed. */
export async function readFields(
  request: IncomingMessage,
  query: string,
): Promise<URLSearchParams> {
  const { "content-length": length, "transfer-encoding": encoding } = request.headers;
  if (encoding === undefined && !Number(length)) return parseFields(query);
  const body = await readBody(request);
  const type = request.headers["content-type"];
  if (/^\s*\{/.test(body.toString())) {
    throw new Refusal(
      "invalid-request",
      "this route takes a form, such as size=5; JSON is for /api/v1",
    );
  }
  if (!type?.startsWith("multipart/form-data")) return parseFields(`${body.toString()}&${query}`);
  return parseFields(`${await parseMultipart(body, type)}&${query}`);
}

/** The `size` field, where an empty one is none. */
export function readSize(fields: URLSearchParams): number | undefined {
  const text = fields.get("size");
  return text ? parseSize(text) : undefined;
}
