import { findExcess } from "../bounds.ts";
import { afterRestore } from "../entries/history.ts";
import { shortHash } from "../keys.ts";
import { clusterIdOf, traceSeed } from "../members.ts";
import { countsAsMinted } from "../paths.ts";
import type { Requester } from "../policy.ts";
import { parseSize } from "../size.ts";
import type { TimelineEvent } from "../timeline.ts";
import {
  createToken,
  type Entry,
  type Founding,
  isHidden,
  listedEntries,
  type Token,
} from "../token.ts";
import { checkOldToken, idAtPath, type OldEntry, type OldToken } from "./old-token.ts";

// Waiting nodes hold the old server's indexes, and a watch from before this revision is refused.
const firstRevision = 1;

function toEntry(
  { key, value, index }: OldEntry,
  { protocol, seeds }: OldToken,
  now: number,
): Entry {
  const seed = traceSeed({ key, value }, seeds);
  return {
    ...{ key, value, createdRevision: index, revision: index, at: now, protocol },
    // Not "create": without its address, nothing can tell whether this node still waits.
    action: "set",
    source: "unknown",
    ...(seed !== undefined && { seed }),
  };
}

/** The entries in order, each under its old index. As for etcd, whoever is past the size is overflow. */
function entriesOf(old: OldToken, size: number, now: number): Entry[] {
  const ordered = old.entries.toSorted((a, b) => a.index - b.index);
  const listed = ordered.map(({ key }) => key).filter((key) => !isHidden(key));
  const overflow = new Set(old.founding?.overflow ?? listed.slice(size));
  let index = firstRevision;
  return ordered.map((entry) => {
    // One v3 transaction can create several keys.
    index = Math.max(index + 1, entry.index);
    const made = toEntry({ ...entry, index }, old, now);
    return overflow.has(entry.key) ? { ...made, overflow: true } : made;
  });
}

/** It counts as adopted: its founders booted long ago, and their data dirs are older than the token. */
function foundingOf(old: OldToken, token: Token, now: number): Founding | undefined {
  if (old.founding) {
    const { founders, clusterId, lifeIds } = old.founding;
    const entries = founders.map(
      (founder) =>
        token.entries.find(({ key, value }) => key === founder.key && value === founder.value) ??
        toEntry({ ...founder, index: firstRevision }, old, now),
    );
    return { at: now, entries, clusterId, adopted: true, adoptedLifeIds: lifeIds };
  }
  const entries = listedEntries(token).slice(0, token.size);
  if (entries.length < token.size) return undefined;
  // A script has replaced a founder, or they never agreed. A wrong id would condemn good data dirs.
  const isMixed = new Set(entries.map(({ seed }) => seed)).size > 1;
  return { at: now, entries, clusterId: isMixed ? null : clusterIdOf(entries), adopted: true };
}

/** Stands for all that a booting node can learn of a token. */
export function digestOf(token: Token): string {
  const entries = listedEntries(token).map(({ key, value }) => [key, value]);
  const content = [token.size, token.founding !== undefined, entries];
  return shortHash(JSON.stringify(content));
}

/** A whole token from what another server holds. It has no key of its own. */
export function importToken(old: OldToken, random: string, { source, now }: Requester): Token {
  checkOldToken(old);
  const [id, size] = [idAtPath(old.path), parseSize(old.size)];
  const minted = countsAsMinted(old.path);
  const entries = entriesOf(old, size, now);
  const filled: Token = {
    ...createToken({ id, minted, keyHash: null, size }, now, random),
    ...{ entries, firstRevision, sizeRevision: firstRevision },
    ...(old.targetSize !== undefined && old.targetSize !== size && { targetSize: old.targetSize }),
    revision: entries.at(-1)?.revision ?? firstRevision,
    pinned: old.pinned ?? false,
    life: old.life ?? 1,
    ...(old.lifeId !== undefined && { lifeId: old.lifeId }),
  };
  const founding = foundingOf(old, filled, now);
  const message = `size ${size}, imported with ${listedEntries(filled).length} registered`;
  const timeline: TimelineEvent[] = [{ at: now, kind: "created", message, source }];
  // As after a restore, a waiting v2 node must read the list again, whatever index it holds.
  const token = afterRestore({ ...filled, ...(founding && { founding }), timeline }, now);
  const excess = findExcess(token);
  if (excess) throw excess;
  return {
    ...token,
    // A v3 node cannot, but it counts no key twice, so it can go on from its old revision.
    ...(old.protocol === "v3" && { editRevision: 0 }),
    importDigest: digestOf(token),
  };
}
