import { withEvent } from "../discovery/lifecycle.ts";
import { pathOfId } from "../discovery/paths.ts";
import type { Requester } from "../discovery/policy.ts";
import type { Token } from "../discovery/token.ts";
import { requireLive } from "../discovery/token.ts";
import type { Changes, Records } from "./records.ts";
import type { Tags } from "./tags.ts";

/** The URL that only reads. It cannot be turned back into the token. */
export function readUrlOf({ readId }: Tags, baseUrl: string): string | null {
  return readId === undefined ? null : `${baseUrl}/api/v1/read/${readId}`;
}

/** Gives a token a new read URL, which ends the old one. */
export function replaceReadUrl(
  { token, tags }: Records,
  readId: string,
  requester: Requester,
): Changes {
  return {
    token: withEvent(requireLive(token), requester, "edited", "its read URL was replaced"),
    tags: { ...tags, readId },
  };
}

/** An agent's or etcd's words, which may quote a token, made fit for a read URL. */
export function withoutTokens(text: string, token: Token): string {
  const ids = [token.id, ...token.ancestors.map((life) => life.token)];
  // A short chosen path is no secret from whoever sees the nodes' names, and only its paths are hidden.
  const secrets = ids.flatMap((id) => [pathOfId(id), ...(id.length >= 16 ? [id] : [])]);
  return secrets.reduce((safe, secret) => safe.replaceAll(secret, "[token]"), text);
}
