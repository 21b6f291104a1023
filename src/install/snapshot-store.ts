import { existsSync } from "node:fs";
import { lstat, mkdir } from "node:fs/promises";
import { dirname, isAbsolute } from "node:path";
import type { NodeSettings } from "../agent/index.ts";
import { variablesPath } from "./unit.ts";
import { awsFilesIn, type Variables } from "./variables.ts";

/** What the agent's user needs for its snapshots. */
export interface StoreNeeds {
  reads: string[];
  writes: string[];
  /** A folder that was made now or is this node's own, and so may be given to that user. */
  made: string[];
}

/** Makes a store's folder, which the agent's user seldom could. One that exists keeps its owner, as other nodes may share it. */
export async function prepareSnapshotStore(
  { snapshots }: Pick<NodeSettings, "snapshots">,
  variables: Variables,
  say: (line: string) => void,
): Promise<StoreNeeds> {
  const none: StoreNeeds = { reads: [], writes: [], made: [] };
  if (!snapshots) return none;
  const { location } = snapshots;
  // A location is an absolute path, or a bucket.
  if (!isAbsolute(location)) {
    if (variables.AWS_SESSION_TOKEN)
      say(`AWS_SESSION_TOKEN in ${variablesPath} will expire, and snapshots then fail.`);
    return { ...none, reads: awsFilesIn(variables).filter(existsSync) };
  }
  if (snapshots.isDefault) {
    // Health tells if there can be no such folder, which is no reason not to run etcd.
    await mkdir(location, { mode: 0o700 }).catch(() => {});
    const isFolder = (await lstat(location).catch(() => null))?.isDirectory();
    return { ...none, made: isFolder ? [location] : [] };
  }
  if (existsSync(location)) return { ...none, writes: [location] };
  await mkdir(dirname(location), { recursive: true });
  await mkdir(location, { recursive: true, mode: 0o700 });
  return { ...none, made: [location] };
}
