import type { Key, KeyState } from "../../etcd/keys.ts";
import type { KeyClient } from "../../etcd/live/key-client.ts";
import type { SnapshotReference } from "../../snapshots/reference.ts";
import {
  type Changes,
  type Difference,
  type Fingerprint,
  fingerprintOf,
  isSame,
  sortOut,
} from "./changes.ts";
import type { Spool } from "./spool.ts";

/** What a rewind would do, and how many keys are as they were. */
export interface Comparison {
  changes: Changes;
  unchanged: number;
  /** Only the key that equals the prefix was compared. */
  isExact: boolean;
}

/** A prefix as it was at one point, against the present. */
export interface Plan extends Comparison {
  prefix: Key;
  revision: number;
  /** None where etcd's own history was read. */
  snapshot: SnapshotReference | undefined;
  notes: string[];
  /** What only a person can approve, and `--yes` does not. */
  doubts: string[];
}

const leasesAtOnce = 64;

async function findLiveLeases(
  client: KeyClient,
  differences: readonly Difference[],
): Promise<Set<string>> {
  const ids = [...new Set(differences.flatMap(({ past }) => past?.lease ?? []))];
  const live = new Set<string>();
  const ask = async (): Promise<void> => {
    for (let id = ids.pop(); id; id = ids.pop()) if (await client.isLeaseAlive(id)) live.add(id);
  };
  await Promise.all(Array.from({ length: leasesAtOnce }, ask));
  return live;
}

/** Compares the keys under a prefix with their past. Only the old values that differ are kept, and none in memory. */
export async function compare(
  { client, isExact }: { client: KeyClient; isExact: boolean },
  prefix: Key,
  pastKeys: AsyncIterable<KeyState> | Iterable<KeyState>,
  spool: Spool,
): Promise<Comparison> {
  const isWanted = ({ key }: KeyState): boolean => !isExact || key === prefix;
  const unmatched = new Map<Key, Fingerprint>();
  for await (const state of client.readPrefix(prefix))
    if (isWanted(state)) unmatched.set(state.key, fingerprintOf(state));
  const differences: Difference[] = [];
  let unchanged = 0;
  for await (const state of pastKeys) {
    if (!isWanted(state)) continue;
    const { key, value } = state;
    const [past, present] = [fingerprintOf(state), unmatched.get(key)];
    unmatched.delete(key);
    if (isSame(past, present)) unchanged++;
    else differences.push({ key, past, present, offset: spool.add(value), size: value.length });
  }
  for (const [key, present] of unmatched)
    differences.push({ key, past: undefined, present, offset: 0, size: 0 });
  const changes = sortOut(differences, await findLiveLeases(client, differences));
  return { changes, unchanged, isExact };
}
