import type { Status } from "../../etcd/live/client.ts";
import type { Vitals } from "./agent.ts";

/** What health needs of a status. Before 3.6 etcd does not tell its quota. */
export function vitalsOf(
  { version, dbSize, dbQuota, alarms, leaderId, raftTerm }: Status,
  configuredQuota = 0,
): Vitals {
  return {
    ...{ version, dbSize, leaderId, term: raftTerm },
    dbQuota: dbQuota > 0 ? dbQuota : configuredQuota,
    alarms: [...new Set(alarms.map(({ kind }) => kind))],
  };
}
