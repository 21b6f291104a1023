import type { IncomingMessage } from "node:http";
import { isIP } from "node:net";
import { Refusal } from "../discovery/refusal.ts";
import type { Caller } from "../fleet/keyring.ts";
import type { Settings } from "./service.ts";

/** The last item of a header that proxies append to: the only one that a client cannot forge. */
export function lastItem(header: string | string[] | undefined): string | undefined {
  return header?.toString().split(",").at(-1)?.trim();
}

/** The client's address: the one that a trusted proxy reports, or else the socket's. */
export function pickSource(
  reported: string | undefined,
  socketAddress: string | undefined,
): string {
  // What follows a % in an IPv6 address may be any text.
  const bare = reported?.replace(/%.*/s, "");
  const address = bare !== undefined && isIP(bare) ? bare : socketAddress;
  return address?.replace(/^::ffff:/, "") ?? "unknown";
}

/** The key in an `Authorization` header. */
export function bearerKey(header: string | undefined): string | undefined {
  return header === undefined ? undefined : /^Bearer +(.+)$/i.exec(header)?.[1];
}

/** Who sent a request. */
export function callerOf({ headers, socket }: IncomingMessage, { trustProxy }: Settings): Caller {
  const reported = trustProxy === undefined ? undefined : lastItem(headers[trustProxy]);
  return {
    source: pickSource(reported, socket.remoteAddress),
    key: bearerKey(headers.authorization),
  };
}

let lastFitHost: string | undefined;

/** It ends up in shell snippets and unit files. Nearly every request has the same as the last. */
function isFitHost(host: string): boolean {
  if (host === lastFitHost) return true;
  const isFit =
    /^([\w.-]{1,255}|\[[\da-f:.]+\])(:\d{1,5})?$/i.test(host) && URL.canParse(`http://${host}`);
  if (isFit) lastFitHost = host;
  return isFit;
}

/** The prefix of the URLs that a request is given. */
export function baseUrlOf({ headers }: IncomingMessage, settings: Settings): string {
  if (settings.baseUrl !== undefined) return settings.baseUrl;
  if (!isFitHost(headers.host ?? "")) {
    throw new Refusal(
      "invalid-request",
      "the Host header must be a host name and an optional port",
    );
  }
  const forwarded = settings.trustProxy && lastItem(headers["x-forwarded-proto"]);
  return `${settings.tls || forwarded === "https" ? "https" : "http"}://${headers.host}`;
}

/** The header that hands out a token's key, if this request made one. */
export function keyHeader(key: string | undefined): Record<string, string> {
  return key === undefined ? {} : { "X-Muster-Key": key };
}
