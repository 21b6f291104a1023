import { clockTolerance } from "../../discovery/policy.ts";
import type { SnapshotStatus, StoredAgent } from "../agents/agent.ts";

// A snapshot's name has the time of the node that took it, which may be hours off either way.

type LastSnapshot = SnapshotStatus["last"];

/** An agent's report as it is stored: dated by the service's time, from its age if this agent took it. */
export function datedSnapshots(
  status: SnapshotStatus | undefined,
  agents: readonly StoredAgent[],
  now: number,
): SnapshotStatus | undefined {
  if (!status?.last) return status;
  const { last, failure, age } = status;
  const known = agents.flatMap(({ snapshots }) => {
    const isSame = snapshots?.last?.at === last.at && snapshots.last.revision === last.revision;
    return isSame && snapshots.takenAt !== undefined && snapshots.takenAt <= now
      ? snapshots.takenAt
      : [];
  });
  const guess = known.length > 0 ? Math.max(...known) : Math.min(last.at, now);
  const isWrong = age !== undefined && Math.abs(now - age - guess) > clockTolerance;
  return { last, failure, takenAt: isWrong ? Math.max(now - age, 0) : guess };
}

/** Of those that agents have seen, the one with the most writes. */
export function lastSnapshot(agents: readonly StoredAgent[], now: number): LastSnapshot {
  return agents
    .flatMap(({ snapshots: { last, takenAt } = {} }) =>
      last ? { revision: last.revision, at: Math.min(takenAt ?? last.at, now) } : [],
    )
    .sort((a, b) => b.revision - a.revision || b.at - a.at)[0];
}
