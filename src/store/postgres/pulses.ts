import { setTimeout as sleep } from "node:timers/promises";
import type { Pulse, PulseSheet } from "../../cluster/agents/pulse.ts";
import type { Store, TakenPulse } from "../store.ts";
import type { Send } from "./access.ts";

interface Waiting {
  pulse: Pulse;
  knownStamp: string | undefined;
  resolve(taken: TakenPulse | undefined): void;
  reject(error: unknown): void;
}

// A statement costs far more than a row of it, and no agent is in a hurry.
const gatherTime = 20;

/** A query of the pulses of the token that a column names, as JSON. */
export const pulsesOf = (nameColumn: string): string =>
  `(SELECT json_agg(json_build_object('fingerprint', fingerprint, 'at', at, 'markIndex', mark_index, 'raftIndex', raft_index, 'dbSize', db_size))
    FROM muster_pulses AS own WHERE own.name = ${nameColumn})`;

/** `needsReview`, at the time `$1`. */
export const duePulses =
  "SELECT name FROM muster_pulses WHERE CASE WHEN missed_at IS NULL THEN at + late_after <= $1 ELSE at > missed_at END";

// The condition is `follows`. Waiting for a locked row could deadlock with a token's write.
const takeAll = `
  WITH taken AS (
    SELECT given.* FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[], $6::text[])
      WITH ORDINALITY AS given (fingerprint, at, mark_index, raft_index, db_size, known_stamp, place),
    LATERAL (
      SELECT FROM muster_pulses AS last WHERE last.fingerprint = given.fingerprint
        AND given.at > last.at AND given.at < least(until, last.at + dead_after)
        AND given.mark_index >= last.mark_index AND given.raft_index >= last.raft_index
      FOR NO KEY UPDATE SKIP LOCKED
    ) AS free
  )
  UPDATE muster_pulses AS pulse
  SET (at, mark_index, raft_index, db_size) = (taken.at, taken.mark_index, taken.raft_index, taken.db_size)
  FROM taken WHERE pulse.fingerprint = taken.fingerprint AND pulse.fingerprint = ANY ($1)
  RETURNING place::integer, stamp, CASE WHEN stamp IS DISTINCT FROM known_stamp THEN ${pulsesOf("pulse.name")} END AS pulses`;

/**
 * The part of a statement that stores which pulses a token awaits, if its part `changed` returns a row.
 * A pulse that came since the token was read stays. It adds to the statement's values.
 */
export function awaiting(name: string, sheet: PulseSheet | undefined, values: unknown[]): string {
  const bind = (value: unknown): string => `$${values.push(value)}`;
  const { rows = [], stamp = "", until = 0 } = sheet ?? {};
  const column = (field: keyof (typeof rows)[number], type = "bigint"): string =>
    `${bind(rows.map((row) => row[field]))}::${type}[]`;
  const [token, fingerprints] = [`${bind(name)}::text`, column("fingerprint", "text")];
  return `, forgotten AS (
      DELETE FROM muster_pulses WHERE name = ${token} AND fingerprint <> ALL (${fingerprints}) AND EXISTS (SELECT FROM changed)
    ), awaited AS (
      INSERT INTO muster_pulses AS last (name, stamp, until, fingerprint, late_after, dead_after, missed_at, at)
      SELECT ${token}, ${bind(stamp)}, ${bind(until)}, given.*
      FROM changed, unnest(${fingerprints}, ${column("lateAfter")}, ${column("deadAfter")}, ${column("missedAt")}, ${column("at")}) AS given
      ON CONFLICT (fingerprint) DO UPDATE
      SET (stamp, until, missed_at, at) = (excluded.stamp, excluded.until, excluded.missed_at, greatest(last.at, excluded.at))
    )`;
}

/** Takes pulses, many to a statement. Each is stored before it is answered, so replicas agree. */
export function gatherPulses(send: Send): Store["takePulse"] {
  let waiting: Waiting[] = [];
  let isGathering = false;

  async function store(batch: readonly Waiting[]): Promise<void> {
    const fields = ["fingerprint", "at", "markIndex", "raftIndex", "dbSize"] as const;
    const rows = await send<TakenPulse & { place: number }>(takeAll, [
      ...fields.map((field) => batch.map(({ pulse }) => pulse[field])),
      batch.map(({ knownStamp }) => knownStamp),
    ]);
    const taken = new Map(rows.map((row) => [row.place - 1, row]));
    batch.forEach(({ pulse, resolve }, place) => {
      const row = taken.get(place);
      // A statement does not see its own changes.
      resolve(row && { stamp: row.stamp, pulses: row.pulses && [...row.pulses, pulse] });
    });
  }

  async function gather(): Promise<void> {
    for (isGathering = true; waiting.length > 0; await sleep(gatherTime)) {
      const batch = waiting;
      waiting = [];
      store(batch).catch((error: unknown) => {
        for (const { reject } of batch) reject(error);
      });
    }
    isGathering = false;
  }

  return (_name, pulse, knownStamp) =>
    new Promise((resolve, reject) => {
      waiting.push({ pulse, knownStamp, resolve, reject });
      if (!isGathering) void gather();
    });
}
