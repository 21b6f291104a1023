import { setTimeout as sleep } from "node:timers/promises";
import type { Pulse } from "../../cluster/agents/pulse.ts";
import { pulseFields, type Query } from "../sql.ts";
import type { Store, TakenPulse } from "../store.ts";

interface Waiting {
  pulse: Pulse;
  knownStamp: string | undefined;
  resolve(taken: TakenPulse | undefined): void;
  reject(error: unknown): void;
}

// A statement costs far more than a row of it, and no agent is in a hurry.
const gatherTime = 20;

/** Up to `$2` tokens with an agent that `needsReview` at the time `$1`. */
export const dueByPulses = `SELECT DISTINCT token AS id FROM muster_agents
  WHERE fingerprint IS NOT NULL AND CASE WHEN missed_at IS NULL THEN at + late_after <= $1 ELSE at > missed_at END LIMIT $2`;

// The condition is `follows`. Waiting for a locked row could deadlock with a cluster's write.
const takeAll = `
  WITH taken AS (
    SELECT given.*, stamp FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[], $6::text[])
      WITH ORDINALITY AS given (fingerprint, at, mark_index, raft_index, db_size, known_stamp, place),
    LATERAL (
      SELECT stamp FROM muster_agents AS last JOIN muster_clusters USING (token) WHERE last.fingerprint = given.fingerprint
        AND given.at > last.at AND given.at < least(pulses_until, last.at + dead_after)
        AND given.mark_index >= last.mark_index AND given.raft_index >= last.raft_index
      FOR NO KEY UPDATE OF last SKIP LOCKED
    ) AS free
  )
  UPDATE muster_agents AS agent
  SET (at, mark_index, raft_index, db_size) = (taken.at, taken.mark_index, taken.raft_index, taken.db_size)
  FROM taken WHERE agent.fingerprint = taken.fingerprint AND agent.fingerprint = ANY ($1)
  RETURNING place::integer, stamp, CASE WHEN stamp IS DISTINCT FROM known_stamp THEN (
    SELECT json_agg(json_build_object(${pulseFields})) FROM muster_agents AS own WHERE own.token = agent.token
  ) END AS pulses`;

/** Takes pulses, many to a statement. Each is stored before it is answered, so replicas agree. */
export function gatherPulses(send: Query): Store["takePulse"] {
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

  return (_id, pulse, knownStamp) =>
    new Promise((resolve, reject) => {
      waiting.push({ pulse, knownStamp, resolve, reject });
      if (!isGathering) void gather();
    });
}
