import type { ShownToken, TokenPage, TokenView } from "../../api/token-view.ts";
import { newSecret } from "../../secret/secret.ts";
import { secretLike } from "../../text/mask.ts";
import { leaveNote } from "../pages/note.ts";
import type { TagChanges } from "../parts/tag-inputs.tsx";
import { createdPageOf, pageOf } from "../routes.ts";
import { call, isInconclusive, queryOf } from "./call.ts";
import { keepUnsaved } from "./keys.ts";

/** The names that were asked for, and may have been made although the answer was lost. */
const namesInDoubt = new Set<string | null | undefined>();

/** The key's holder's token of that name. This also tries the key, which making a token may not. */
async function findNamed(name: string | undefined, key: string): Promise<TokenView | undefined> {
  // The service refuses such a name, which must not be in a query either.
  if (key === "" || name?.match(secretLike)) return undefined;
  const query = queryOf({ name, limit: name ? "200" : "1" });
  const { tokens, team } = await call<TokenPage>(`tokens?${query}`, { key });
  return name ? tokens.find(({ owner }) => owner === team) : undefined;
}

function noteOnExisting({ name, labels }: TagChanges, found: TokenView | undefined): string {
  if (namesInDoubt.has(name))
    return `${name} was most likely made by your earlier try. Its own key was lost with that answer: if you need one, press Replace the key.`;
  return [
    `${found?.name ?? name} exists already, so no token was made: this is it.`,
    ...(found?.state === "expired" ? ["It had expired, and its URL now works again."] : []),
    ...(found && labels ? ["Its labels are unchanged."] : []),
  ].join(" ");
}

/** Asks for a token, and resolves to the page that shows it. A name that has one already gives that, with no key. */
export async function askForToken(size: number, tags: TagChanges, key: string): Promise<string> {
  const found = await findNamed(tags.name ?? undefined, key);
  // The service would put these labels in place of all that such a token has.
  const body = { size, ...(found ? { name: tags.name } : tags) };
  const answer = await call<ShownToken & { key?: string }>("tokens", {
    method: "POST",
    key,
    body,
  }).catch((error) => {
    if (!found && isInconclusive(error)) namesInDoubt.add(tags.name);
    throw error;
  });
  if (answer.key === undefined) leaveNote(answer.token, noteOnExisting(tags, found));
  else keepUnsaved({ ...answer, key: answer.key, secret: newSecret() });
  namesInDoubt.delete(tags.name);
  return answer.key === undefined ? pageOf(answer.token) : createdPageOf(answer.token);
}
