import { join } from "node:path";
import { Fault } from "../faults.ts";
import { listNames, withFile } from "../files.ts";
import { isSegmentName } from "../layout.ts";
import type { RaftLog } from "./raft-log.ts";
import { readSegment, recordTypes, type SegmentEnd } from "./segment.ts";

const segmentName = /^([0-9a-f]{16})-[0-9a-f]{16}\.wal$/;

/** The last segment, and where it ends. */
export type WalEnd = SegmentEnd & { path: string };

/** Feeds every segment to `log`. If it throws, `log` keeps what came before the fault. */
export async function readWal(walDir: string, log: RaftLog): Promise<WalEnd | undefined> {
  const names = ((await listNames(walDir)) ?? []).filter(isSegmentName);
  let last: WalEnd | undefined;
  for (const [place, name] of names.entries()) {
    const end: SegmentEnd = await withFile(join(walDir, name), async (file) => {
      checkSequence(name, names[place - 1]);
      let hasIds = false;
      const end = await readSegment(file, last?.crc ?? null, (record) => {
        log.take(record);
        hasIds ||= record.type === recordTypes.metadata;
      });
      if (!hasIds) throw new Error("the segment has no header");
      if (end.isTorn && place < names.length - 1) throw new Error("the segment is cut short");
      return end;
    });
    last = { ...end, path: join(walDir, name) };
    // etcd drops a torn record, but nothing shows that it was harmless.
    if (end.isTorn) log.hasWrites = true;
  }
  const gap = log.findGap();
  if (gap) throw new Fault("log-gap", `${walDir}: ${gap}`);
  return last;
}

function checkSequence(name: string, previous: string | undefined): void {
  const sequence = sequenceOf(name);
  if (previous && sequence !== sequenceOf(previous) + 1n)
    throw new Fault("log-gap", `does not follow on from ${previous}`);
}

function sequenceOf(name: string): bigint {
  const digits = segmentName.exec(name)?.[1];
  if (!digits) throw new Fault("unknown-layout", "is not named as etcd names a segment");
  return BigInt(`0x${digits}`);
}
