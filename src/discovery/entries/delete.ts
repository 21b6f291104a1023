import { parsePeer } from "../../etcd/peer.ts";
import { beginNextLife } from "../lives.ts";
import { record } from "../timeline.ts";
import { type Entry, isHidden, listedEntries, type Token, type TokenOutcome } from "../token.ts";
import { type Conditions, compares, requireMatch } from "./conditions.ts";
import { applyEvent, type Written } from "./history.ts";

/** The removal of one key. */
export interface DeleteRequest extends Conditions {
  key: string;
  source: string;
  /** Its cluster's members are kept track of elsewhere, so an empty list only means that the founders are gone. */
  outlivesFounders?: boolean;
}

/** Removes an entry. Emptying a complete token is how scripts have always reset one. */
export function deleteEntry(
  token: Token,
  request: DeleteRequest,
  now: number,
  message = "its entry was deleted",
): TokenOutcome<Written> {
  const { key, source } = request;
  const previous = requireMatch(
    token.entries.find((entry) => entry.key === key),
    request,
  );
  const action = compares(request) ? "compareAndDelete" : "delete";
  const entry: Entry = {
    ...previous,
    value: "",
    action,
    revision: token.revision + 1,
    at: now,
    source,
  };
  const result: Written = { entry, previous, revision: entry.revision };
  if (isHidden(key)) return { result, token: applyEvent(token, entry) };

  const node = parsePeer(previous.value).name;
  const timeline = record(token.timeline, { at: now, kind: "removed", message, source, node, key });
  const next = { ...applyEvent(token, entry), timeline };
  const emptied =
    next.founding !== undefined && !request.outlivesFounders && listedEntries(next).length === 0;
  return {
    result,
    token: emptied ? beginNextLife(next, { members: [], agents: [] }, { source, now }) : next,
  };
}
