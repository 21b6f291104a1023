import { checkName, idOfPath, isTooLong, pathOfId } from "../../discovery/paths.ts";
import type { Token } from "../../discovery/token.ts";
import type { Store } from "../../store/store.ts";
import { decodeEscapes } from "../form.ts";

/** The token and the key that a path names. */
export interface Target {
  id: string;
  token: Token | undefined;
  /** What follows the token: nothing, an entry's key, `_config` or `_config/size`. */
  key: string;
  /** The token's key path, as answers show it. */
  root: string;
  /** The path began with `/v2/keys`. */
  isKeysPath: boolean;
}

/** The ways to split a key path into a token and a key, as counts of trailing segments. */
function keyDepths(segments: readonly string[]): number[] {
  if (segments.at(-2) === "_config" && segments.at(-1) === "size") return [2];
  return segments.at(-1) === "_config" ? [1] : [0, 1];
}

/** Resolves a request's path. Doubled and trailing slashes mean nothing. */
export async function findTarget(path: string, store: Store): Promise<Target> {
  const sent = decodeEscapes(path).split("/").filter(Boolean);
  const isKeysPath = sent[0] === "v2" && sent[1] === "keys";
  const segments = isKeysPath ? sent.slice(2) : sent;
  const split = async (depth: number): Promise<Target> => {
    const head = segments.slice(0, segments.length - depth).join("/");
    const id = checkName(isKeysPath ? idOfPath(`/${head}`) : head);
    const key = checkName(segments.slice(segments.length - depth).join("/"));
    return { id, token: (await store.get(id))?.token, key, root: pathOfId(id), isKeysPath };
  };
  if (!isKeysPath) return split(segments.length - 1);
  const [likeliest = 0, other] = keyDepths(segments);
  // A token's path and a key together may be longer than either.
  if (other !== undefined && isTooLong(idOfPath(`/${segments.join("/")}`))) return split(other);
  const whole = await split(likeliest);
  const parent = whole.token || other === undefined ? undefined : await split(other);
  return parent?.token ? parent : whole;
}
