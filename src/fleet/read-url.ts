import { hash } from "node:crypto";
import { pathOfId } from "../discovery/paths.ts";
import type { Token } from "../discovery/token.ts";

/** The secret in a token's read URL. It cannot be turned back into the token. */
export function readIdOf({ readId, name, createdAt, keyHash }: Token): string {
  return readId ?? hash("sha256", `read ${name} ${createdAt} ${keyHash}`).slice(0, 32);
}

/** The URL that only reads. A rotated token has passed it on. */
export function readUrlOf(token: Token, baseUrl: string): string | null {
  return token.tombstone?.state === "rotated" ? null : `${baseUrl}/api/v1/read/${readIdOf(token)}`;
}

/** An agent's or etcd's words, which may quote a token, made fit for a read URL. */
export function withoutTokens(text: string, token: Token): string {
  const names = [token, ...token.ancestors].map(({ name }) => name);
  // A short chosen name is no secret from whoever sees the nodes' names, and only its paths are hidden.
  const secrets = names.flatMap((name) => [pathOfId(name), ...(name.length >= 16 ? [name] : [])]);
  return secrets.reduce((safe, secret) => safe.replaceAll(secret, "[token]"), text);
}
