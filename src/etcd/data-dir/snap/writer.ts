import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { ClusterMember } from "../../member.ts";
import type { Position } from "../../position.ts";
import { checksum } from "../checksum.ts";
import { encodeMessage, Message } from "../protobuf.ts";
import { isSnapshotName } from "./snapshot.ts";

/** A value, or a folder of them. */
type Tree = string | { [name: string]: Tree };

function v2Node(path: string, tree: Tree): object {
  if (typeof tree === "string") return { Path: path, Value: tree, Children: null };
  const children = Object.entries(tree).map(([name, child]) => [
    name,
    v2Node(`${path}/${name}`, child),
  ]);
  return { Path: path || "/", Value: "", Children: Object.fromEntries(children) };
}

/** All that a `.snap` file holds. */
export interface WholeSnapshot extends Position {
  /** The v2 store, as JSON. */
  store: Buffer;
  /** Raft's list of voters. */
  confState: Uint8Array;
}

/** The name of the `.snap` file at a position. */
export function snapshotName({ term, index }: Position): string {
  const hex = (number: number): string => number.toString(16).padStart(16, "0");
  return `${hex(term)}-${hex(index)}.snap`;
}

/** Loads a whole `.snap` file. */
export async function loadSnapshot(path: string): Promise<WholeSnapshot> {
  const payload = new Message(await readFile(path)).message(2);
  const metadata = payload.message(2);
  const [term, index] = [metadata.number(3), metadata.number(2)];
  return { term, index, store: payload.bytes(1), confState: metadata.bytes(1) };
}

function encode({ term, index, store, confState }: WholeSnapshot): Uint8Array {
  const payload = encodeMessage({
    1: store,
    2: encodeMessage({ 1: confState, 2: index, 3: term }),
  });
  return encodeMessage({ 1: checksum(payload, 0), 2: payload });
}

/** Replaces the one `.snap` file of a dir that was just restored. Resolves to the new one. */
export async function replaceRestoredSnapshot(
  snapDir: string,
  change: (restored: WholeSnapshot) => WholeSnapshot,
): Promise<WholeSnapshot> {
  const [name, ...more] = (await readdir(snapDir)).filter(isSnapshotName);
  if (name === undefined || more.length > 0)
    throw new Error(`${snapDir} is not as a restore leaves it`);
  const changed = change(await loadSnapshot(join(snapDir, name)));
  await rm(join(snapDir, name));
  await writeFile(join(snapDir, snapshotName(changed)), encode(changed), { mode: 0o600 });
  return changed;
}

/** The `.snap` file with which a restore begins a dir. It holds the founders, and nothing else. */
export function restoredSnapshot(
  position: Position,
  founders: readonly ClusterMember[],
): Uint8Array {
  const members = founders.map(({ id, peerUrls }) => [
    id,
    { raftAttributes: JSON.stringify({ peerURLs: peerUrls }) },
  ]);
  const store = {
    Root: v2Node("", { 0: { members: Object.fromEntries(members) }, 1: {} }),
    CurrentIndex: founders.length,
  };
  const confState = encodeMessage({ 1: founders.map(({ id }) => BigInt(`0x${id}`)) });
  return encode({
    ...position,
    store: Buffer.from(JSON.stringify(store)),
    confState,
  });
}
