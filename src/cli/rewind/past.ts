import { mkdtempSync, rmSync } from "node:fs";
import { open } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { endsInHash, readDb } from "../../etcd/data-dir/db/db.ts";
import { SavedKeys } from "../../etcd/data-dir/db/saved-keys.ts";
import type { Key } from "../../etcd/keys.ts";
import { isCompacted } from "../../etcd/live/failure.ts";
import { revisionBump } from "../../etcd/snapshot-tool.ts";
import { hasGoneBack, ownersOf } from "../../operations/recovery/lineage.ts";
import { compare, type Plan } from "../../operations/rewind/compare.ts";
import { candidatesFor, relateSnapshot } from "../../operations/rewind/snapshots.ts";
import type { Spool } from "../../operations/rewind/spool.ts";
import { labelOf } from "../../snapshots/label.ts";
import { bucketOf } from "../../snapshots/location.ts";
import { formatReference, type SnapshotReference } from "../../snapshots/reference.ts";
import { withStore } from "../../snapshots/with-store.ts";
import { quote } from "../../text/shell.ts";
import { tell } from "../output.ts";
import { choicesAmong, listElsewhere, listHere, type Placed } from "./stores.ts";
import type { Target } from "./target.ts";
import { snapshotLines } from "./text.ts";

/** A snapshot that cannot be fetched or read. Another may do. */
class Unreadable extends Error {}

/** Opens a snapshot whose hash holds. A copy from a bucket loses its name at once, and so leaves nothing behind. */
async function withSavedKeys<Result>(
  { location, name }: Pick<Placed, "location" | "name">,
  work: (saved: SavedKeys, hasHash: boolean) => Promise<Result>,
): Promise<Result> {
  const unreadable = ({ message }: Error): never => {
    throw new Unreadable(message);
  };
  const folder = mkdtempSync(join(tmpdir(), "muster-rewind-"));
  const removeCopy = (): void => rmSync(folder, { recursive: true, force: true });
  const interrupt = (signal: NodeJS.Signals): void => {
    removeCopy();
    process.kill(process.pid, signal);
  };
  process.once("SIGINT", interrupt).once("SIGTERM", interrupt);
  const file = await withStore(location, (store) =>
    store.fetch(name, join(folder, "snapshot"), new AbortController().signal),
  )
    .then((path) => readDb(path).then(() => open(path)))
    .catch(unreadable)
    .finally(() => {
      removeCopy();
      process.off("SIGINT", interrupt).off("SIGTERM", interrupt);
    });
  try {
    const { size, mtimeMs } = await file.stat();
    const hasHash = endsInHash(size);
    if (!hasHash && labelOf(name)) throw new Unreadable(`${name} has lost the hash at its end`);
    const result = await work(new SavedKeys(file.fd), hasHash);
    // The db of a running etcd reuses its pages.
    if ((await file.stat()).mtimeMs !== mtimeMs)
      throw new Unreadable(`${name} changed while it was read`);
    return result;
  } finally {
    await file.close();
  }
}

/** How to get at a snapshot that only an agent has listed. */
function howToReach({ location, name, node }: Placed): string {
  const flag = `--snapshot-to ${quote(location)}`;
  return bucketOf(location)
    ? `Add ${flag} to this command, with the bucket's credentials in the environment`
    : `Run this as root (sudo) on ${node}, or copy ${quote(formatReference({ location, name }))} from there into a folder here, and name that with --snapshot-to`;
}

/** Nothing tells a snapshot from before a return to older data from one that was taken since. */
function doubtsOfOwn({ view, owner }: Target, name: string): string[] {
  if (!view)
    return ["Only the service knows whether this snapshot holds writes that a rollback undid."];
  return hasGoneBack(view, labelOf(name) ?? owner)
    ? ["The cluster may have gone back to older data, and this snapshot may hold what that undid."]
    : [];
}

/** Plans from a snapshot that a person has named. */
export async function planFromSnapshot(
  target: Target,
  prefix: Key,
  { location: given, name }: SnapshotReference,
  spool: Spool,
): Promise<Plan> {
  const isNamed = (each: Placed): boolean => each.name === name;
  const location = given ?? (await listHere(target)).find(isNamed)?.location;
  if (location === undefined) {
    const elsewhere = (await listElsewhere(target, [])).find(isNamed);
    throw new Error(
      elsewhere
        ? `that snapshot is in the store of ${elsewhere.node}. ${howToReach(elsewhere)}`
        : `${name} is in no store that is known here. Give its path, such as ${quote(`./${name}`)}, or its s3:// URL`,
    );
  }
  return withSavedKeys({ location, name }, async (saved, hasHash) => {
    const { revision, memberIds } = saved;
    const relation = relateSnapshot(target, name, memberIds);
    return {
      ...{ prefix, revision, snapshot: { location, name } },
      ...(await compare(target, prefix, saved.read(prefix, revision), spool)),
      notes: [
        ...(relation === "earlier" ? ["The snapshot is from before a recovery."] : []),
        ...(hasHash ? [] : ["The file ends in no hash, so damage to a value would not show."]),
      ],
      doubts:
        relation === "foreign"
          ? [`The snapshot is not of cluster ${target.owner.clusterId}, and may be another's.`]
          : doubtsOfOwn(target, name),
    };
  });
}

/** Only the present cluster's snapshots count, as a revision can mean something else before a recovery. */
async function planFromStores(
  target: Target,
  prefix: Key,
  revision: number,
  spool: Spool,
): Promise<Omit<Plan, "notes" | "doubts">> {
  const candidatesAmong = (placed: readonly Placed[]): Placed[] =>
    candidatesFor(
      revision,
      choicesAmong(target, placed).filter(({ isBeforeRecovery }) => !isBeforeRecovery),
    );
  const here = await listHere(target);
  let tooLate = Number.POSITIVE_INFINITY;
  const savedAt = ({ name }: Placed): number => labelOf(name)?.revision ?? 0;
  for (const { location, name } of candidatesAmong(here)) {
    // Once one has lost the revision, all later ones have.
    if ((labelOf(name)?.revision ?? 0) > tooLate) continue;
    const comparison = await withSavedKeys({ location, name }, async (saved) => {
      if (saved.oldest > revision) tooLate = Math.min(tooLate, saved.revision);
      if (saved.oldest > revision || saved.revision < revision) return undefined;
      return compare(target, prefix, saved.read(prefix, revision), spool);
    }).catch((error: Error) => {
      if (!(error instanceof Unreadable)) throw error;
      tell(`warning: a snapshot is passed over: ${error.message}`);
    });
    if (comparison) return { prefix, revision, snapshot: { location, name }, ...comparison };
  }
  const elsewhere = await listElsewhere(target, here);
  const hope = candidatesAmong(elsewhere).find(
    (each) => savedAt(each) >= revision && savedAt(each) < tooLate,
  );
  throw new Error(
    [
      `revision ${revision} is compacted, and no snapshot here holds it. etcd's history starts at ${await target.client.oldestRevision(prefix)}.`,
      ...(hope ? [`A snapshot of ${hope.node} may hold it. ${howToReach(hope)}.`] : []),
      ...snapshotLines(choicesAmong(target, [...here, ...elsewhere]), prefix, target, revision),
    ].join("\n"),
  );
}

/** Plans from etcd's history, or where that is compacted, also during the read, from a snapshot that holds this very revision. */
export async function planFromRevision(
  target: Target,
  prefix: Key,
  revision: number,
  spool: Spool,
): Promise<Plan> {
  const { client, view } = target;
  const latest = await client.revision(prefix);
  if (revision > latest)
    throw new Error(`revision ${revision} lies ahead: the cluster is at revision ${latest}`);
  const mayRepeat = view && ownersOf(view).length > 1 && latest < revisionBump;
  const notes = mayRepeat
    ? [
        "A recovery has set this cluster's revision back. A number that was noted before then may now stand for other changes.",
      ]
    : [];
  const found = await compare(target, prefix, client.readPrefix(prefix, revision), spool).then(
    (comparison) => ({ prefix, revision, snapshot: undefined, ...comparison }),
    (error: Error) => {
      if (!isCompacted(error)) throw error;
      return planFromStores(target, prefix, revision, spool);
    },
  );
  return {
    ...found,
    notes,
    doubts: found.snapshot ? doubtsOfOwn(target, found.snapshot.name) : [],
  };
}
