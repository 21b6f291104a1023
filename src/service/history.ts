import { logLabelsMeantBy } from "../discovery/paths.ts";
import { type AuditStore, rotationKinds, rotationPartnerOf } from "../fleet/audit.ts";
import type { AuditEvent } from "../fleet/audit-event.ts";
import { isSameName } from "../fleet/tags.ts";
import { parseTokenName, type TokenName } from "../fleet/token-name.ts";

/** Whose history to read. With neither a token nor a name, everyone's. */
export interface HistoryQuery {
  /** A token, its eight characters, or a name. */
  token?: string | undefined;
  name?: TokenName | undefined;
  /** Only this owner's events are read, and only its names count. */
  owner?: string | undefined;
}

// A job may make and delete a token of one name all day. Past these bounds, only what was recorded under the name is found.
const mostTokens = 500;
const mostEvents = 2000;

/** The tokens, with those that rotations lead to in either direction. */
async function withRotations(audit: AuditStore, labels: readonly string[]): Promise<string[]> {
  const known = new Set(labels);
  for (let tokens = [...known]; tokens.length > 0 && known.size < mostTokens; ) {
    const events = await audit.list({ tokens, kinds: rotationKinds }, undefined, mostEvents);
    tokens = events
      .flatMap((event) => rotationPartnerOf(event) ?? [])
      .filter((label) => !known.has(label) && known.add(label));
  }
  return [...known];
}

/** The tokens that have had a name, the latest first. */
async function tokensNamed(audit: AuditStore, name: TokenName | undefined): Promise<string[]> {
  const events = name ? await audit.list(name, undefined, mostEvents) : [];
  return [...new Set(events.flatMap(({ token }) => token ?? []))].slice(0, mostTokens);
}

/** A name among one owner's. Nothing if it is another's. */
function ownedBy(owner: string | undefined, given: TokenName | undefined): TokenName | undefined {
  if (!given || owner === undefined) return given;
  return isSameName(given.owner ?? owner, owner) ? { name: given.name, owner } : undefined;
}

/** The newest events before an id. A history runs through a token's renames, rotations and hand-overs. */
export async function readHistory(
  audit: AuditStore,
  { token, name, owner }: HistoryQuery,
  before: string | undefined,
  limit: number,
): Promise<AuditEvent[]> {
  if (token === undefined && !name) return audit.list({ owner }, before, limit);
  const meant = ownedBy(owner, token === undefined ? name : parseTokenName(token));
  const labels = token === undefined ? [] : logLabelsMeantBy(token);
  let tokens = await withRotations(audit, [...labels, ...(await tokensNamed(audit, meant))]);
  const isBoth = token !== undefined && name !== undefined;
  if (isBoth) {
    const named = await withRotations(audit, await tokensNamed(audit, ownedBy(owner, name)));
    tokens = tokens.filter((label) => named.includes(label));
  }
  const events = [
    ...(await audit.list({ tokens, owner }, before, limit)),
    ...(meant && !isBoth ? await audit.list(meant, before, limit) : []),
  ];
  return [...new Map(events.map((event) => [event.id, event])).values()]
    .sort((a, b) => (a.id < b.id ? 1 : -1))
    .slice(0, limit);
}
