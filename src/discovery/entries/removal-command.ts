import { type Code, sh } from "../../text/shell.ts";

/** The command that removes an entry from a token. */
export function removalCommand(tokenUrl: string, key: string): Code {
  return sh`curl -fsS -X DELETE ${`${tokenUrl}/${encodeURIComponent(key)}`}`;
}
