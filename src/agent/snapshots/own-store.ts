import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { agentRecordName } from "../../etcd/data-dir/agent-record.ts";
import { listNames } from "../../etcd/data-dir/files.ts";
import { bucketOf, defaultStoreOf } from "../../snapshots/location.ts";
import type { SnapshotStore } from "../../snapshots/snapshot-store.ts";
import { withStore } from "../../snapshots/with-store.ts";
import { quote } from "../../text/shell.ts";

// A folder that is not mounted looks like a new one. Only a node that has used it can tell them apart.

/** Stays in a folder whose snapshots were all removed. */
const markerName = ".muster-snapshots";

/** The file that names the folder in which this node has seen snapshots. Its prefix tells the data dir's readers that it is the agent's. */
const notePath = (dataDir: string): string =>
  join(dataDir, "member", `${agentRecordName}.snapshots`);

async function isNoted(folder: string, dataDir: string): Promise<boolean> {
  return (await readFile(notePath(dataDir), "utf8").catch(() => "")) === folder;
}

async function isInUse(folder: string): Promise<boolean> {
  const names = (await listNames(folder)) ?? [];
  return names.some((name) => name === markerName || name.endsWith(".db"));
}

async function requireMounted(folder: string, dataDir: string): Promise<void> {
  if (!(await isNoted(folder, dataDir)) || (await isInUse(folder))) return;
  throw new Error(
    `it has held snapshots, and is now empty or missing. Mount it, or if they are gone for good, create the file ${quote(join(folder, markerName))}`,
  );
}

/** A node that cannot write the note has no data dir, or greater trouble, and its snapshot counts all the same. */
async function noteUse(folder: string, dataDir: string): Promise<void> {
  if ((await isNoted(folder, dataDir)) || !(await isInUse(folder))) return;
  await writeFile(join(folder, markerName), "", { flag: "a", mode: 0o600 }).catch(() => {});
  await writeFile(notePath(dataDir), folder, { mode: 0o600, flush: true }).catch(() => {});
}

/** Runs work on a node's store, unless that is a folder which has gone since the node used it. The default one is no mount, and is made again. */
export function withOwnStore<Result>(
  location: string,
  dataDir: string,
  work: (store: SnapshotStore) => Promise<Result>,
): Promise<Result> {
  return withStore(location, async (store) => {
    if (bucketOf(location) || location === defaultStoreOf(dataDir)) return work(store);
    await requireMounted(location, dataDir);
    const result = await work(store);
    await noteUse(location, dataDir);
    return result;
  });
}
