import { secretLike } from "../text/mask.ts";
import { isSameName, type Tags } from "./tags.ts";

/** The shape of a token's name, and of a team's. */
export const nameShape: RegExp = /^[a-z\d][\w.-]{0,62}$/i;

/** A token's name as typed: `NAME`, or `OWNER/NAME`. */
export interface TokenName {
  name: string;
  /** A team, or `admin` for none. */
  owner?: string | undefined;
}

/** Reads a name; nothing if the text is none. */
export function parseTokenName(text: string): TokenName | undefined {
  const parts = text.trim().split("/");
  const [name, owner] = parts.toReversed();
  const isName =
    parts.length <= 2 && parts.every((part) => nameShape.test(part) && !part.match(secretLike));
  return isName && name ? { name, owner } : undefined;
}

type Named = { [Key in "name" | "owner"]?: Tags[Key] | null };

/** Whether a token goes by a name now. */
export function isNamed(token: Named, { name, owner }: TokenName): boolean {
  return (
    isSameName(name, token.name ?? "") && (!owner || isSameName(owner, token.owner ?? "admin"))
  );
}
