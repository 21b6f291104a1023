import type { Position } from "../../position.ts";
import { Fault } from "../faults.ts";
import { limits } from "../limits.ts";
import { Message } from "../protobuf.ts";
import type { Fingerprint, WalReport } from "../report.ts";
import {
  type ClusterChange,
  decodeEntry,
  meaningOf,
  type Publication,
  type RaftEntry,
} from "./entries.ts";
import { fingerprintOf, sample, startTimeOf } from "./fingerprints.ts";
import { recordTypes, type WalRecord } from "./segment.ts";

const origin: Position = { term: 0, index: 0 };
const samplingInterval = 2048;

/** A summary of a WAL, built up record by record in bounded memory. */
export class RaftLog {
  /** Changes to the cluster that were not overwritten, in order. */
  readonly changes: (ClusterChange & Position)[] = [];
  hasWrites = false;
  private ids: { memberId: string; clusterId: string } | null = null;
  private state = { term: 0, commit: 0 };
  private last = origin;
  /** The index after which the entries run unbroken to the last one. */
  private base = 0;
  /** The index up to which the entries are known to be the cluster's first. */
  private headEnd = Number.POSITIVE_INFINITY;
  private markers: Position[] = [];
  private restoredAt = 0;
  private fingerprints: Fingerprint[] = [];
  private changeBytes = 0;

  /** Takes the next record. No checksum covers its type, so its shape must fit the type. */
  take({ type, data }: WalRecord): void {
    if (type === recordTypes.metadata) this.takeIds(shaped(data, 2));
    else if (!this.ids) throw new Error("the member and cluster ids are missing");
    else if (type === recordTypes.entry) this.takeEntry(decodeEntry(data));
    else if (type === recordTypes.hardState) this.takeState(shaped(data, 3));
    else if (type === recordTypes.marker) this.takeMarker(shaped(data, 3));
    else throw new Error(`a record has the unknown type ${type}`);
  }

  /** The snapshots that etcd could start from, oldest first. */
  snapshots(): Position[] {
    return this.validMarkers().filter(({ index }) => index > 0);
  }

  /** The index up to which the entries are missing, so that a snapshot must stand for them. */
  missingUpTo(): number {
    return this.end() === this.last ? this.base : this.end().index;
  }

  /** Says which entries neither the log nor a snapshot accounts for, if any. */
  findGap(): string | null {
    const covered = this.snapshots().at(-1)?.index ?? 0;
    if (this.missingUpTo() > covered) return `entries up to ${this.missingUpTo()} are missing`;
    const { index } = this.end();
    return this.state.commit > index
      ? `entries are committed up to ${this.state.commit}, but the log ends at ${index}`
      : null;
  }

  /** Null until the ids were read. */
  report(now: number): WalReport | null {
    if (!this.ids) return null;
    const first = this.changes.find(
      (change): change is Publication & Position => change.action === "publish",
    );
    return {
      ...this.ids,
      ...this.state,
      lastTerm: this.end().term,
      lastIndex: this.end().index,
      hasWrites: this.hasWrites,
      isWhole: this.missingUpTo() === 0,
      restoredAt: this.restoredAt,
      markedIndex: this.validMarkers().at(-1)?.index ?? 0,
      bootedAt: first && first.index <= this.headEnd ? startTimeOf(first, now) : null,
      // Only a bootstrap writes entries in term 1.
      founders: this.changes.flatMap((change) =>
        change.action === "add" && change.term === 1 ? [change.member] : [],
      ),
      fingerprints: sample(this.fingerprints, this.last.index),
    };
  }

  private validMarkers(): Position[] {
    return this.markers.filter(({ index }) => index <= this.state.commit);
  }

  /** A snapshot from the leader can be ahead of the last entry, or replace it. */
  private end(): Position {
    const snapshot = this.snapshots().at(-1) ?? origin;
    const isAhead = snapshot.index > this.last.index || snapshot.term > this.last.term;
    return isAhead ? snapshot : this.last;
  }

  private takeIds(metadata: Message): void {
    const ids = { memberId: metadata.id(1), clusterId: metadata.id(2) };
    this.ids ??= ids;
    if (ids.memberId !== this.ids.memberId || ids.clusterId !== this.ids.clusterId)
      throw new Error("the segment belongs to another member or cluster");
  }

  private takeState(state: Message): void {
    this.state = { term: state.number(1), commit: state.number(3) };
    // Elections begin in term 2, so only a restore writes a vote in term 1. A recovery then raises the commit.
    if (this.state.term === 1 && (state.bigint(2) !== 0n || this.restoredAt > 0))
      this.restoredAt = this.state.commit;
  }

  private takeMarker(marker: Message): void {
    // Throws on a hard state, which has a number here.
    marker.bytes(3);
    const index = marker.number(1);
    if (index > this.last.index) this.endHead();
    // Marked again, the origin says that the restored keys were given up.
    if (index === 0) this.restoredAt = 0;
    this.markers.push({ index, term: marker.number(2) });
    if (this.markers.length > limits.snapshotMarkers) this.markers.shift();
  }

  private takeEntry(entry: RaftEntry): void {
    const { term, index } = entry;
    if (index > this.last.index + 1) this.endHead();
    if (index > this.last.index + 1 || index <= this.base) this.base = index - 1;
    dropFrom(this.changes, index);
    dropFrom(this.fingerprints, index);
    this.last = { term, index };

    const fingerprint = fingerprintOf(entry);
    if (fingerprint && this.fingerprints.push(fingerprint) > samplingInterval)
      this.fingerprints = sample(this.fingerprints, index);

    const meaning = meaningOf(entry);
    if (meaning === "write") this.hasWrites = true;
    else if (meaning !== "housekeeping") {
      this.changeBytes += Math.max(entry.data.length, 64);
      if (this.changeBytes > limits.changeBytes)
        throw new Fault("unknown-layout", "the log has too many membership changes to follow");
      this.changes.push({ ...meaning, term, index });
    }
  }

  /** Where the log jumps ahead, whatever was not committed before may have been replaced. */
  private endHead(): void {
    this.headEnd = Math.min(this.headEnd, this.last.index, this.state.commit);
  }
}

function shaped(data: Buffer, lastField: number): Message {
  const message = new Message(data);
  if (message.numbers().some((field) => field > lastField))
    throw new Error("a record does not fit its type");
  return message;
}

/** An entry replaces any earlier one at its index, and all that followed that one. */
function dropFrom(items: { index: number }[], index: number): void {
  while ((items.at(-1)?.index ?? 0) >= index) items.pop();
}
