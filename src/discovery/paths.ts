import { hash } from "node:crypto";
import { unescape as percentDecode } from "node:querystring";
import { customAlphabet } from "nanoid";
import { limits } from "./limits.ts";
import { Refusal } from "./refusal.ts";
import type { Token } from "./token.ts";

/** A token directly below this prefix goes by its last part; any other by its whole key path. */
export const registryPrefix = "/_etcd/registry/";

/** A new token's id: 128 random bits. */
export const randomId: () => string = customAlphabet("0123456789abcdef", 32);

/** The id of the token at a key path such as `/discovery/prod`. */
export function idOfPath(path: string): string {
  const bare = path.slice(registryPrefix.length);
  return path.startsWith(registryPrefix) && !bare.includes("/") ? bare : path;
}

/** The key path of a token, as protocol answers show it. */
export function pathOfId(id: string): string {
  return id.startsWith("/") ? id : registryPrefix + id;
}

/** The ids that a person may mean by `prod` or `discovery/prod`, likeliest first. */
export function idsMeantBy(reference: string): string[] {
  const path = `/${reference.split("/").filter(Boolean).join("/")}`;
  return reference.includes("/") ? [idOfPath(path)] : [reference, path];
}

/** What `--discovery-token` must be for this token. Tokens under other prefixes have none. */
export function v3TokenOf(id: string): string | undefined {
  const path = pathOfId(id);
  return path.startsWith(registryPrefix) ? path.slice(registryPrefix.length) : undefined;
}

/** The URL to give `--discovery`. */
export function urlOf(token: Pick<Token, "id" | "minted">, baseUrl: string): string {
  if (token.minted) return `${baseUrl}/${token.id}`;
  return `${baseUrl}/v2/keys${pathOfId(token.id).split("/").map(encodeURIComponent).join("/")}`;
}

/** Whether a token's path or an entry's key is over the limit. */
export function isTooLong(name: string): boolean {
  return Buffer.byteLength(name) > limits.nameBytes;
}

/** Refuses a token path or an entry key that could not be stored, or not be reached again. */
export function checkName(name: string): string {
  if (isTooLong(name)) {
    throw new Refusal(
      "invalid-request",
      `a token's path, and a key below it, may each be at most ${limits.nameBytes} bytes long`,
    );
  }
  if (/\p{Cc}|(^|\/)\.\.?(\/|$)/u.test(name)) {
    throw new Refusal(
      "invalid-request",
      'a key may hold no control character (is there a stray carriage return?) and no "." or ".." part',
    );
  }
  return name;
}

/** Tells tokens apart in logs without giving one away. */
export function logLabel(token: Pick<Token, "id" | "minted">): string {
  const text = token.minted ? token.id : hash("sha256", token.id);
  return text.slice(0, 8);
}

/** Logs show the start of a minted id, which would give a short one away, and its URL has it unescaped. */
export function countsAsMinted(path: string): boolean {
  return /^\/[\w.~-]{32,}$/.test(path);
}

/** The labels of the tokens that a person may mean, whether or not they still exist. */
export function logLabelsMeantBy(reference: string): string[] {
  if (/^[\da-f]{8}(?:,[\da-f]{8})+$/.test(reference)) return reference.split(",");
  const labels = idsMeantBy(reference).flatMap((id) => [
    ...(/^([\da-f]{8}|[\da-f]{32})$/.test(id) ? [logLabel({ id, minted: true })] : []),
    logLabel({ id, minted: false }),
  ]);
  // An imported token may stand at the root under any long id.
  if (countsAsMinted(`/${reference}`)) labels.push(logLabel({ id: reference, minted: true }));
  return [...new Set(labels)];
}

/** Whether nodes that hashed this seed into their ids meant the token of this id, by whatever host. */
export function isSeedOf(seed: string, id: string): boolean {
  if (!URL.canParse(seed)) return seed === v3TokenOf(id);
  const path = percentDecode(new URL(seed).pathname).replace(/\/+/g, "/").replace(/\/$/, "");
  return path.endsWith(id.startsWith("/") ? id : `/${id}`);
}
