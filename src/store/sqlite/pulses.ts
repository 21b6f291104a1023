import { setTimeout as sleep } from "node:timers/promises";
import type { Database } from "better-sqlite3";
import {
  type AwaitedPulse,
  follows,
  needsReview,
  type Pulse,
  type PulseSheet,
} from "../../cluster/agents/pulse.ts";
import type { TakenPulse } from "../store.ts";
import type { Write } from "./access.ts";

type Sheet = PulseSheet<AwaitedPulse & Pulse> & {
  /** The seconds within which it must be saved, unless it is. */
  saveWithin?: number | undefined;
};

// Few enough that one commit of them delays a request by milliseconds.
const sheetsPerCommit = 200;
const restBetweenCommits = 50;

/**
 * Every token's pulses, in memory. Their saving starts by the time at which their agents would be late,
 * so a crash loses about three of each. They change in place, or each would be garbage that has lived long.
 */
export class SqlitePulses {
  readonly #sheets = new Map<string, Sheet>();
  readonly #write: Write;
  readonly #store: (name: string, sheet: Sheet | undefined) => void;
  /** By `saveWithin`: sheets that are saved together share pages, and one quick agent must not hurry the rest. */
  readonly #timers = new Map<number, NodeJS.Timeout>();
  #unchecked = this.#sheets.entries();
  #isClosed = false;

  constructor(db: Database, write: Write) {
    const upsert = db.prepare<[string, string]>(
      "INSERT INTO pulses VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET sheet = excluded.sheet",
    );
    const remove = db.prepare<[string]>("DELETE FROM pulses WHERE name = ?");
    this.#write = write;
    this.#store = (name, sheet) =>
      sheet
        ? upsert.run(name, JSON.stringify({ ...sheet, saveWithin: undefined }))
        : remove.run(name);
    const all = db.prepare<[], [string, string]>("SELECT name, sheet FROM pulses ORDER BY rowid");
    for (const [name, text] of all.raw().iterate())
      this.#sheets.set(name, JSON.parse(text) as Sheet);
  }

  of(name: string): Pulse[] | undefined {
    return this.#sheets.get(name)?.rows;
  }

  take(name: string, pulse: Pulse, knownStamp: string | undefined): TakenPulse | undefined {
    const sheet = this.#sheets.get(name);
    const row = sheet?.rows.find(({ fingerprint }) => fingerprint === pulse.fingerprint);
    if (!sheet || !row || !follows(row, pulse, sheet.until)) return undefined;
    row.at = pulse.at;
    row.markIndex = pulse.markIndex;
    row.raftIndex = pulse.raftIndex;
    row.dbSize = pulse.dbSize;
    const seconds = Math.max(1, Math.floor(row.lateAfter / 1000));
    sheet.saveWithin = Math.min(seconds, sheet.saveWithin ?? seconds);
    this.#planSave(seconds);
    return { stamp: sheet.stamp, pulses: sheet.stamp === knownStamp ? null : sheet.rows };
  }

  /** Stores what a token awaits, in the transaction in progress. The result is to be called once that is synced. */
  replace(name: string, awaited: PulseSheet | undefined): () => void {
    const replaced = this.#sheets.get(name);
    // A save later in this commit must not bring the old sheet back.
    if (replaced) replaced.saveWithin = undefined;
    const last = new Map(replaced?.rows.map((row) => [row.fingerprint, row]));
    const sheet = awaited && {
      stamp: awaited.stamp,
      until: awaited.until,
      rows: awaited.rows.map(({ fingerprint, at, lateAfter, deadAfter, missedAt }) => {
        const { markIndex = 0, raftIndex = 0, dbSize = 0 } = last.get(fingerprint) ?? {};
        return { fingerprint, at, lateAfter, deadAfter, missedAt, markIndex, raftIndex, dbSize };
      }),
      saveWithin: undefined,
    };
    this.#store(name, sheet);
    return () => (sheet ? this.#sheets.set(name, sheet) : this.#sheets.delete(name));
  }

  /** Names of tokens with an agent that has fallen silent or come back. Each call goes on where the last stopped. */
  findDue(now: number, limit: number): string[] {
    const names: string[] = [];
    for (let left = this.#sheets.size; left > 0 && names.length < limit; ) {
      const next = this.#unchecked.next();
      if (next.done) this.#unchecked = this.#sheets.entries();
      else {
        const [name, { rows }] = next.value;
        if (rows.some((row) => needsReview(row, now))) names.push(name);
        left--;
      }
    }
    return names;
  }

  /** Adds the unsaved pulses to the last commit. */
  close(): void {
    this.#isClosed = true;
    for (const timer of this.#timers.values()) clearTimeout(timer);
    void this.#save([...this.#sheets.keys()]);
  }

  #planSave(seconds: number): void {
    if (this.#timers.has(seconds) || this.#isClosed) return;
    this.#timers.set(seconds, setTimeout(() => this.#saveDue(seconds), seconds * 1000).unref());
  }

  async #saveDue(seconds: number): Promise<void> {
    this.#timers.delete(seconds);
    const names: string[] = [];
    for (const [name, { saveWithin }] of this.#sheets) if (saveWithin === seconds) names.push(name);
    for (let start = 0; start < names.length && !this.#isClosed; start += sheetsPerCommit) {
      await this.#save(names.slice(start, start + sheetsPerCommit));
      await sleep(restBetweenCommits, undefined, { ref: false });
    }
  }

  /** After a failure, which other writes report, the next pulse brings another try. */
  #save(names: readonly string[]): Promise<void> {
    return this.#write(() => {
      for (const name of names) {
        const sheet = this.#sheets.get(name);
        if (sheet?.saveWithin === undefined) continue;
        this.#store(name, sheet);
        sheet.saveWithin = undefined;
      }
    }).catch(() => {});
  }
}
