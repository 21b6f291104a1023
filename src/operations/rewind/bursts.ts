import type { Key, KeyEvent } from "../../etcd/keys.ts";

/** Changes of one kind that look like one act. */
export interface Burst {
  kind: KeyEvent["kind"];
  first: number;
  last: number;
  keys: Set<Key>;
  /** Its keys change all the time, and these are only their last changes. */
  isChurn: boolean;
}

interface Run extends Burst {
  folder: Key;
  /** One request made many of its changes. */
  isBulk: boolean;
}

/** The most revisions of others between two changes in one folder that belong together. */
export const widestGap = 50;
// The same between two folders, where less speaks for it.
const folderGap = 10;
const churnRepeats = 5;
const manyKeys = 10;

const folderOf = (key: Key): Key => key.slice(0, key.lastIndexOf("/") + 1);
const parentOf = (folder: Key): Key => folderOf(folder.slice(0, -1));

function countBy<Item>(items: readonly Item[], idOf: (item: Item) => string): Map<string, number> {
  const counts = new Map<string, number>();
  for (const id of items.map(idOf)) counts.set(id, (counts.get(id) ?? 0) + 1);
  return counts;
}

/** Each folder's changes of a kind, until they pause or come to a key for the second time. */
function findRuns(events: readonly KeyEvent[]): Run[] {
  const ofKey = ({ kind, key }: KeyEvent): string => kind + key;
  const ofRevision = ({ kind, revision }: KeyEvent): string => kind + revision;
  const [repeats, sizes] = [countBy(events, ofKey), countBy(events, ofRevision)];
  const lastEvents = new Map(events.map((event) => [ofKey(event), event]));
  const runs: Run[] = [];
  const open = new Map<string, Run>();
  for (const event of events) {
    const { kind, key, revision } = event;
    const isChurn = (repeats.get(ofKey(event)) ?? 0) >= churnRepeats;
    if (isChurn && lastEvents.get(ofKey(event)) !== event) continue;
    const isBulk = (sizes.get(ofRevision(event)) ?? 0) >= manyKeys;
    const folder = folderOf(key);
    const id = `${kind} ${isChurn} ${isBulk} ${folder}`;
    let run = open.get(id);
    if (!run || revision - run.last > widestGap || run.keys.has(key)) {
      run = { kind, first: revision, last: revision, keys: new Set(), isChurn, isBulk, folder };
      open.set(id, run);
      runs.push(run);
    }
    run.last = revision;
    run.keys.add(key);
  }
  return runs;
}

/** One request is one act. So is a walk through folders that are side by side, or that each have few keys. */
function follows(earlier: Run, run: Run): boolean {
  if (earlier.kind !== run.kind || earlier.isChurn !== run.isChurn) return false;
  if (earlier.last === run.first) return true;
  if (earlier.isBulk || run.isBulk || earlier.folder === run.folder) return false;
  const sizes = [earlier.keys.size, run.keys.size];
  const [least, most] = [Math.min(...sizes), Math.max(...sizes)];
  // A stray change beside a large one must not widen the prefix that undoes that.
  const areAlike = most <= manyKeys * least && parentOf(earlier.folder) === parentOf(run.folder);
  return most < manyKeys || areAlike;
}

/** Groups events, which are in the order of their revisions. A mass delete stays apart from the churn around it. */
export function findBursts(events: readonly KeyEvent[]): Burst[] {
  const bursts: Burst[] = [];
  const ends = new Map<number, { run: Run; burst: Burst }>();
  for (const run of findRuns(events)) {
    const { kind, first, last, isChurn } = run;
    const before = Array.from({ length: folderGap + 1 }, (_, gap) => ends.get(first - gap)).find(
      (end) =>
        end && follows(end.run, run) && ![...run.keys].some((key) => end.burst.keys.has(key)),
    );
    const burst = before?.burst ?? { kind, first, last, isChurn, keys: new Set() };
    if (!before) bursts.push(burst);
    for (const key of run.keys) burst.keys.add(key);
    burst.last = Math.max(burst.last, last);
    ends.set(last, { run, burst });
  }
  return bursts;
}

// Deletions are the likeliest mistake, and to undo a creation is to delete.
const places = { deleted: 4, changed: 4, created: 2 };

/** Of each kind the largest and the latest, with the newest first. Churn only fills what is left. */
export function chooseBursts(bursts: readonly Burst[]): Burst[] {
  return Object.entries(places).flatMap(([wanted, count]) => {
    const latest = bursts.filter(({ kind }) => kind === wanted).sort((a, b) => b.last - a.last);
    const largest = latest.toSorted((a, b) => b.keys.size - a.keys.size).slice(0, count / 2);
    const chosen = new Set([...largest, ...latest.filter(({ isChurn }) => !isChurn), ...latest]);
    return [...chosen].slice(0, count).sort((a, b) => b.last - a.last);
  });
}

/** The narrowest prefix that undoes a burst: its one key, or the folder of them all. It is never wider than `prefix`. */
export function prefixOf({ keys }: Burst, prefix: Key): Key {
  const [first = prefix] = keys;
  if (keys.size === 1) return first;
  let folder = folderOf(first);
  for (const key of keys) while (!key.startsWith(folder)) folder = parentOf(folder);
  return folder.length > prefix.length ? folder : prefix;
}
