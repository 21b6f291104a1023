import type { TokenPage } from "./token-view.ts";

type MatchView = NonNullable<TokenPage["tokens"][number]["match"]>;

/** What a search has found a token by, in words. */
export function matchInWords({ field, text, node }: MatchView): string {
  if (field === "token") return "its token";
  return node ? `${text} of node ${node}` : `${field} ${text}`;
}
