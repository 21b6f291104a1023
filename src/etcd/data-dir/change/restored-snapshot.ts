import protobuf from "protobufjs";
import type { ClusterMember } from "../../member.ts";
import type { Position } from "../../position.ts";
import { checksum } from "../checksum.ts";
import { bytesField, numberField } from "../wal/writer.ts";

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

/** A `.snap` file that is yet to be written. */
export interface SnapFile {
  name: string;
  bytes: Uint8Array;
}

/** The `.snap` file of a v2 store and raft's list of voters. */
export function snapFileOf(
  { term, index }: Position,
  store: Uint8Array,
  confState: Uint8Array,
): SnapFile {
  const metadata = protobuf.Writer.create()
    .uint32(bytesField(1))
    .bytes(confState)
    .uint32(numberField(2))
    .uint64(index)
    .uint32(numberField(3))
    .uint64(term);
  const payload = protobuf.Writer.create()
    .uint32(bytesField(1))
    .bytes(store)
    .uint32(bytesField(2))
    .bytes(metadata.finish())
    .finish();
  const file = protobuf.Writer.create()
    .uint32(numberField(1))
    .uint32(checksum(payload, 0))
    .uint32(bytesField(2))
    .bytes(payload);
  const hex = (number: number): string => number.toString(16).padStart(16, "0");
  return { name: `${hex(term)}-${hex(index)}.snap`, bytes: file.finish() };
}

/** The `.snap` file with which a restore begins a dir. It holds the founders, and nothing else. */
export function restoredSnapshot(position: Position, founders: readonly ClusterMember[]): SnapFile {
  const members = founders.map(({ id, peerUrls }) => [
    id,
    { raftAttributes: JSON.stringify({ peerURLs: peerUrls }) },
  ]);
  const store = {
    Root: v2Node("", { 0: { members: Object.fromEntries(members) }, 1: {} }),
    CurrentIndex: founders.length,
  };
  const voters = protobuf.Writer.create();
  for (const { id } of founders) {
    const number = BigInt(`0x${id}`);
    const [low, high] = [Number(number & 0xffffffffn), Number(number >> 32n)];
    voters.uint32(numberField(1)).uint64({ low, high, unsigned: true });
  }
  return snapFileOf(position, Buffer.from(JSON.stringify(store)), voters.finish());
}
