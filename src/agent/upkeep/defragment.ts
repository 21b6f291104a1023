import { link, mkdir, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { seatsOf, workingVoters } from "../../etcd/cluster.ts";
import { agentRecordName } from "../../etcd/data-dir/agent-record.ts";
import { syncPath } from "../../etcd/data-dir/files.ts";
import { EtcdClient, isServingAt, type Status } from "../../etcd/live/client.ts";
import type { LiveCluster } from "../../etcd/live/clusters.ts";
import { labelOf } from "../../etcd/member.ts";
import { defragmentDir, findSnapshotTool, type SnapshotTool } from "../../etcd/snapshot-tool.ts";
import { execute, executeUpkeep, upkeepTimeout } from "../../operations/execute.ts";
import { keepTrying } from "../../operations/keep-trying.ts";
import { handOver } from "../../operations/recipes/members.ts";
import { formatBytes } from "../../text/bytes.ts";
import { type ChangeContext, withLease } from "../act/changes.ts";
import type { LocalNode } from "../act/etcd-process.ts";
import { decide } from "../decide/decide.ts";
import { type Defragment, governingView, type RunningFacts } from "../facts.ts";
import { freeBytesAt } from "../recovery/disk.ts";
import type { Reporter } from "../report/reporter.ts";
import { type NodeSettings, timingOf } from "../settings/node.ts";
import type { SpaceWatch } from "./space-watch.ts";

/** What upkeep is carried out with. */
export interface UpkeepContext extends ChangeContext {
  local: LocalNode;
  reporter: Reporter;
  space: SpaceWatch;
  etcdPath: string;
  /** Puts a step into the log and the timeline. */
  tell(step: string): void;
}

/** For the WAL's next file, which etcd makes ahead. */
const spareBytes = 64 * 1024 ** 2;
/** Below this a leader's pause is shorter than the writes that a change of leader can lose. */
const longJobBytes = 64 * 1024 ** 2;
const longestStart = 2 * 60_000;

/** Its prefix tells the data dir's readers that it is the agent's. */
const workDirOf = (dataDir: string): string => join(dataDir, "member", `${agentRecordName}.defrag`);

/** Removes what an agent that was killed has left. */
export function removeWorkDir(dataDir: string): Promise<void> {
  return rm(workDirOf(dataDir), { recursive: true, force: true });
}

/** The tool works on a link, so one that outlives its agent can never replace the db under a running etcd. */
async function defragmentStopped(
  tool: SnapshotTool,
  dataDir: string,
  signal: AbortSignal,
): Promise<void> {
  const workDir = workDirOf(dataDir);
  const [db, copy] = [join(dataDir, "member/snap/db"), join(workDir, "member/snap/db")];
  await removeWorkDir(dataDir);
  try {
    await mkdir(dirname(copy), { recursive: true, mode: 0o700 });
    await link(db, copy);
    await defragmentDir(tool, workDir, signal);
    await syncPath(copy);
    await rename(copy, db);
    await syncPath(dirname(db));
  } finally {
    await removeWorkDir(dataDir);
  }
}

function statusOf({ clientUrls, access }: NodeSettings): Promise<Status> {
  return EtcdClient.use(clientUrls[0] ?? "", access, (client) => client.status());
}

/** Older patches panic if the disk fills meanwhile. */
async function requireRoom({ dataDir }: NodeSettings, inUse: number): Promise<void> {
  const [free, needed] = [await freeBytesAt(dataDir), inUse + spareBytes];
  if (free < needed)
    throw new Error(`that takes ${formatBytes(needed)} of disk, and ${formatBytes(free)} is free`);
}

/** A status does not show that a member can answer a read. */
async function requireAllServe({ access }: NodeSettings, cluster: LiveCluster): Promise<void> {
  for (const voter of workingVoters(seatsOf(cluster)))
    if (!(await isServingAt(voter.endpoint ?? "", access)))
      throw new Error(`${labelOf(voter)} does not serve`);
}

async function shrink(
  decision: Defragment,
  { node, memberId }: RunningFacts,
  cluster: LiveCluster,
  { local, etcdPath, signal }: UpkeepContext,
): Promise<string> {
  const { access, dataDir, clientUrls } = node;
  const url = clientUrls[0] ?? "";
  const before = await statusOf(node);
  const inUse = before.dbInUse ?? before.dbSize;
  await requireRoom(node, inUse);
  const tool = decision.stopsEtcd ? await findSnapshotTool(etcdPath, before.version) : undefined;
  const self = cluster.members.find(({ id }) => id === memberId);
  if (self && (tool || inUse >= longJobBytes))
    await execute(handOver(seatsOf(cluster), self), access);
  const startedAt = performance.now();
  const bounded = AbortSignal.any([signal, AbortSignal.timeout(upkeepTimeout)]);
  try {
    if (tool) await local.whileStopped(() => defragmentStopped(tool, dataDir, bounded));
    else await executeUpkeep([{ kind: "defragment", node }], access);
  } finally {
    // The lease keeps its place until it is back.
    const isBack = async (): Promise<void> => {
      if (local.isRunning()) await EtcdClient.use(url, access, (client) => client.catchUp());
    };
    await keepTrying(longestStart, isBack, { pause: 100, signal });
  }
  const seconds = ((performance.now() - startedAt) / 1000).toFixed(1);
  const sizes = `from ${formatBytes(before.dbSize)} to ${formatBytes((await statusOf(node)).dbSize)}`;
  return `defragmented its db ${sizes} in ${seconds} s${tool ? ", with etcd stopped" : ""}`;
}

/** Defragments this member under the lease, which keeps every other member from doing so, and every change of membership. */
export async function defragment(first: RunningFacts, context: UpkeepContext): Promise<void> {
  const { node } = first;
  const { reporter, space } = context;
  const { lease } = timingOf(node.deadAfter);
  const work = async (holdLease: () => Promise<void>): Promise<void> => {
    await holdLease();
    const renewal = setInterval(() => holdLease().catch(() => {}), lease / 3);
    try {
      const facts = await context.observe();
      const decision = decide(facts);
      if (facts.state !== "running" || !facts.cluster || decision.kind !== "defragment") return;
      await requireAllServe(node, facts.cluster);
      await holdLease();
      reporter.tellUntilNext(node, decision);
      const step = await shrink(decision, facts, facts.cluster, context).catch((error: Error) => {
        space.noteDefragment(`it cannot defragment: ${error.message}`);
        throw error;
      });
      space.noteDefragment();
      context.tell(step);
    } finally {
      clearInterval(renewal);
    }
  };
  await (governingView(first, first.clusterId)
    ? withLease(node, { duration: lease, ignoresDrain: false }, work)
    : work(async () => {}));
}
