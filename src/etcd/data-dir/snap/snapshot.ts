import type { Position } from "../../position.ts";
import { checksum } from "../checksum.ts";
import { withFile } from "../files.ts";
import { limits } from "../limits.ts";
import { Message, readPrefix } from "../protobuf.ts";
import { parseV2Store, type V2Store } from "./v2-store.ts";

/** What one `.snap` file holds. */
export type Snapshot = Position & V2Store;

/** Enough for a checksum and a length. */
const prefixBytes = 16;

/** Whether a name is that of a `.snap` file. Such names sort oldest first. */
export function isSnapshotName(name: string): boolean {
  return /^[0-9a-f]{16}-[0-9a-f]{16}\.snap$/.test(name);
}

/** The position in the name of a `.snap` file. */
export function positionInName(name: string): Position {
  const [term = 0, index = 0] = name.split("-").map((digits) => Number.parseInt(digits, 16));
  return { term, index };
}

/** Checks a whole `.snap` file but loads only its two ends. Throws on damage. */
export function readSnapshot(path: string): Promise<Snapshot> {
  return withFile(path, async (file) => {
    const size = await file.size();
    const payload = readPrefix(await file.read(0, prefixBytes));
    if (size === 0 || payload.end !== size) throw new Error(`has the wrong length, ${size} bytes`);
    let crc = 0;
    for await (const chunk of file.chunks(payload.start, size)) crc = checksum(chunk, crc);
    if (crc !== (payload.numbers.get(1) ?? 0)) throw new Error("fails its checksum");

    const store = readPrefix(await file.read(payload.start, prefixBytes));
    const rest = await file.read(payload.start + store.end, limits.documentBytes);
    const metadata = new Message(rest).message(2);
    const position = { index: metadata.number(2), term: metadata.number(3) };
    if (position.index === 0) throw new Error("has no index");

    const storeBytes = store.end - store.start;
    const headBytes = Math.min(storeBytes, limits.storeHeadBytes);
    const head = await file.read(payload.start + store.start, headBytes);
    return { ...position, ...parseV2Store(head.toString(), headBytes === storeBytes) };
  });
}
