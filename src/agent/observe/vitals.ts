import type { Vitals } from "../../cluster/agents/agent.ts";
import type { Status } from "../../etcd/live/client.ts";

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
