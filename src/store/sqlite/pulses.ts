import { setTimeout as sleep } from "node:timers/promises";
import type { Database, Statement } from "better-sqlite3";
import type { Pulse } from "../../cluster/agents/pulse.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import { type AgentColumns, agentColumns } from "../rows.ts";
import type { Write } from "./writes.ts";

/** The agents of one cluster whose heartbeats may come as pulses. */
interface Awaited {
  stamp: string;
  until: number;
  agents: (AgentColumns & Pulse)[];
  /** The seconds within which they must be saved, unless they are. */
  saveWithin: number | undefined;
}

/** Whether a pulse may follow an agent's last: it is still live, and nothing goes backwards. PostgreSQL has this as SQL. */
function follows(last: AgentColumns, pulse: Pulse, until: number): boolean {
  return (
    pulse.at > last.at &&
    pulse.at < Math.min(until, last.at + last.deadAfter) &&
    pulse.markIndex >= last.markIndex &&
    pulse.raftIndex >= last.raftIndex
  );
}

/** Whether an agent has fallen silent, or come back, since its cluster's review. PostgreSQL has this as SQL. */
function needsReview({ at, lateAfter, missedAt }: AgentColumns, now: number): boolean {
  return missedAt === null ? at + lateAfter <= now : at > missedAt;
}

// Few enough that one commit of them delays a request by milliseconds.
const clustersPerCommit = 200;
const restBetweenCommits = 50;

/**
 * The agents' pulse columns, written behind. Their saving starts by the time at which their agents would be late,
 * so a crash loses about three of each. They change in place, or each would be garbage that has lived long.
 */
export class SqlitePulses {
  readonly #byToken = new Map<string, Awaited>();
  readonly #write: Write;
  readonly #update: Statement<[string, AgentColumns]>;
  /** By `saveWithin`: rows that are saved together share pages, and one quick agent must not hurry the rest. */
  readonly #timers = new Map<number, NodeJS.Timeout>();
  #unchecked = this.#byToken.entries();
  #isClosed = false;

  constructor(db: Database, write: Write) {
    this.#write = write;
    // A write earlier in the same commit may have replaced the row.
    this.#update = db.prepare(
      `UPDATE pulses SET at = :at, mark_index = :markIndex, raft_index = :raftIndex, db_size = :dbSize
       WHERE token = ? AND node = :node AND fingerprint = :fingerprint AND at < :at`,
    );
    const rows = db.prepare<
      [],
      AgentColumns & Pulse & { token: string; stamp: string; until: number }
    >(
      `SELECT token, stamp, pulses_until AS until, node, fingerprint, late_after AS lateAfter, dead_after AS deadAfter,
         missed_at AS missedAt, at, mark_index AS markIndex, raft_index AS raftIndex, db_size AS dbSize
       FROM pulses JOIN clusters USING (token) WHERE fingerprint IS NOT NULL`,
    );
    for (const { token, stamp, until, ...agent } of rows.iterate()) {
      const awaited = this.#byToken.get(token) ?? {
        stamp,
        until,
        agents: [],
        saveWithin: undefined,
      };
      awaited.agents.push(agent);
      this.#byToken.set(token, awaited);
    }
  }

  of(id: string): Pulse[] | undefined {
    return this.#byToken.get(id)?.agents;
  }

  take(id: string, pulse: Pulse): string | undefined {
    const awaited = this.#byToken.get(id);
    const row = awaited?.agents.find(({ fingerprint }) => fingerprint === pulse.fingerprint);
    if (!awaited || !row || !follows(row, pulse, awaited.until)) return undefined;
    row.at = pulse.at;
    row.markIndex = pulse.markIndex;
    row.raftIndex = pulse.raftIndex;
    row.dbSize = pulse.dbSize;
    const seconds = Math.max(1, Math.floor(row.lateAfter / 1000));
    awaited.saveWithin = Math.min(seconds, awaited.saveWithin ?? seconds);
    this.#planSave(seconds);
    return awaited.stamp;
  }

  /** Follows a cluster that has just been stored. The rows of agents that it did not change may still be unsaved. */
  replace(id: string, { agents, unchanged }: Cluster): void {
    const repeating = agents.flatMap((agent) =>
      agent.repeat ? { ...agentColumns(agent), fingerprint: agent.repeat.fingerprint } : [],
    );
    if (!unchanged || repeating.length === 0) return void this.#byToken.delete(id);
    const { stamp, until } = unchanged;
    this.#byToken.set(id, {
      stamp,
      until,
      agents: repeating,
      saveWithin: this.#byToken.get(id)?.saveWithin,
    });
  }

  /** Ids of tokens with an agent that has fallen silent or come back. Each call goes on where the last stopped. */
  findDue(now: number, limit: number): string[] {
    const ids: string[] = [];
    for (let left = this.#byToken.size; left > 0 && ids.length < limit; ) {
      const next = this.#unchecked.next();
      if (next.done) this.#unchecked = this.#byToken.entries();
      else {
        const [id, { agents }] = next.value;
        if (agents.some((row) => needsReview(row, now))) ids.push(id);
        left--;
      }
    }
    return ids;
  }

  /** Adds the unsaved pulses to the last commit. */
  close(): void {
    this.#isClosed = true;
    for (const timer of this.#timers.values()) clearTimeout(timer);
    void this.#save([...this.#byToken.keys()]);
  }

  #planSave(seconds: number): void {
    if (this.#timers.has(seconds) || this.#isClosed) return;
    this.#timers.set(seconds, setTimeout(() => this.#saveDue(seconds), seconds * 1000).unref());
  }

  async #saveDue(seconds: number): Promise<void> {
    this.#timers.delete(seconds);
    const ids: string[] = [];
    for (const [id, { saveWithin }] of this.#byToken) if (saveWithin === seconds) ids.push(id);
    for (let start = 0; start < ids.length && !this.#isClosed; start += clustersPerCommit) {
      await this.#save(ids.slice(start, start + clustersPerCommit));
      await sleep(restBetweenCommits, undefined, { ref: false });
    }
  }

  /** After a failure, which other writes report, the next pulse brings another try. */
  #save(ids: readonly string[]): Promise<void> {
    return this.#write(() => {
      for (const id of ids) {
        const awaited = this.#byToken.get(id);
        if (awaited?.saveWithin === undefined) continue;
        for (const agent of awaited.agents) this.#update.run(id, agent);
        awaited.saveWithin = undefined;
      }
    }).catch(() => {});
  }
}
