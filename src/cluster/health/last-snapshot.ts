import { clockTolerance } from "../../discovery/policy.ts";
import { isLive, type SnapshotStatus, type StoredAgent } from "../agents/agent.ts";
import type { Cluster, LastSnapshot } from "../cluster.ts";

// A snapshot's name has the time of the node that took it, which may be hours off either way.

type Named = SnapshotStatus["last"];

function isSame(a: Named, b: Named): boolean {
  return a?.at === b?.at && a?.revision === b?.revision;
}

function reportOf({ name, snapshots }: StoredAgent): LastSnapshot[] {
  const { last, takenAt } = snapshots ?? {};
  return last ? [{ ...last, takenAt: takenAt ?? last.at, seenBy: name }] : [];
}

/** The one with the most writes. */
function newestOf(snapshots: readonly LastSnapshot[]): LastSnapshot | undefined {
  return snapshots.toSorted((a, b) => b.revision - a.revision || b.takenAt - a.takenAt)[0];
}

/** A cluster's last snapshot. One that was stored in format 2 has it only with its agents. */
export function lastSnapshotOf({ lastSnapshot, agents }: Cluster): LastSnapshot | undefined {
  return lastSnapshot ?? newestOf(agents.flatMap(reportOf));
}

/** An agent's report as it is stored: dated by the service's time, from its age if this agent took it. */
export function datedSnapshots(
  status: SnapshotStatus | undefined,
  { agents, lastSnapshot }: Cluster,
  now: number,
): SnapshotStatus | undefined {
  if (!status?.last) return status;
  const { age, ...report } = status;
  const known = [...agents.flatMap(reportOf), ...(lastSnapshot ? [lastSnapshot] : [])]
    .filter((each) => isSame(each, status.last) && each.takenAt <= now)
    .map(({ takenAt }) => takenAt);
  const guess = known.length > 0 ? Math.max(...known) : Math.min(status.last.at, now);
  const isWrong = age !== undefined && Math.abs(now - age - guess) > clockTolerance;
  return { ...report, takenAt: isWrong ? Math.max(now - age, 0) : guess };
}

/**
 * The last snapshot after a member's heartbeat. Silence never sets it back: only the agent that
 * saw it can, once it has looked again, or a snapshot that is taken later, as after a rollback.
 */
export function lastSnapshotAfter(
  cluster: Cluster,
  agent: StoredAgent,
  before: StoredAgent | undefined,
  hasTaken: boolean,
): LastSnapshot | undefined {
  const known = lastSnapshotOf(cluster);
  const [seen] = reportOf(agent);
  const isNews = seen ? !isSame(seen, before?.snapshots?.last) : agent.snapshots?.hasNone;
  if (!isNews) return known;
  if (!known) return seen;
  if (isSame(seen, known)) return hasTaken ? seen : known;
  if (known.seenBy === agent.name) {
    const others = cluster.agents.filter((each) => each !== before && isLive(each, agent.seenAt));
    return newestOf([agent, ...others].flatMap(reportOf));
  }
  if (!seen) return known;
  const isLater = hasTaken && seen.takenAt > known.takenAt + clockTolerance;
  return isLater ? seen : newestOf([known, seen]);
}
