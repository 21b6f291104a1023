import { closeSync, createReadStream, openSync, readdirSync, readSync, statSync } from "node:fs";
import { hostname } from "node:os";
import { resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import { describeInstalled, describeNodes, describeProcess } from "./describe.ts";
import type { FileLookup, GivenFile } from "./files.ts";
import type { Machine } from "./launch/machine.ts";
import type { RunningProcess } from "./launch/process.ts";
import { limits } from "./limits.ts";
import type { NodeConfig } from "./node-config.ts";

async function load(path: string): Promise<GivenFile> {
  try {
    // `end` is inclusive, so an oversized file shows by one byte. A pipe has no size to ask for.
    return { path, bytes: await buffer(createReadStream(path, { end: limits.fileBytes })) };
  } catch (failure) {
    return { path, failure };
  }
}

function readHead(path: string, length: number): Buffer {
  const bytes = Buffer.alloc(length);
  const descriptor = openSync(path, "r");
  try {
    return bytes.subarray(0, readSync(descriptor, bytes, 0, length, 0));
  } finally {
    closeSync(descriptor);
  }
}

/** What this machine has at a path. Only a regular file is opened, and of a binary only its start is read. */
export const lookUpOnDisk: FileLookup = (path) => {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats) return undefined;
    if (stats.isDirectory()) return { path, names: readdirSync(path) };
    // systemd masks a unit or drop-in with a link to /dev/null.
    if (stats.isCharacterDevice()) return { path, bytes: Buffer.alloc(0) };
    if (!stats.isFile()) throw new Error("is not a regular file");
    const head = readHead(path, limits.headBytes);
    const length = Math.min(stats.size, limits.fileBytes + 1);
    return { path, bytes: head.includes(0) ? head : readHead(path, length) };
  } catch (failure) {
    return { path, failure };
  }
};

/**
 * Reads given files, later ones over earlier ones, into one config for each node that they start.
 * It opens no other file and never throws: whatever is wrong is among the faults.
 */
export async function readNodeConfigs(paths: readonly string[]): Promise<NodeConfig[]> {
  return describeNodes(await Promise.all(paths.map(load)));
}

/** Reads files that are installed on this machine, and those that they refer to. Empty if they start no node. */
export async function readInstalledConfigs(
  paths: readonly string[],
  machine: Machine = { hostname: hostname() },
): Promise<NodeConfig[]> {
  return describeInstalled(
    paths.map((path) => resolve(path)),
    machine,
    lookUpOnDisk,
  );
}

/** The node that a running process is, with its config file. Null if it is neither etcd nor `muster run`. */
export async function readProcessConfig(process: RunningProcess): Promise<NodeConfig | null> {
  return describeProcess(process, lookUpOnDisk);
}
