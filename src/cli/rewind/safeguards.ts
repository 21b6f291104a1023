import { adviseLargerQuota } from "../../etcd/alarms.ts";
import { withQuota } from "../../etcd/live/client-view.ts";
import { nameOfNode } from "../../etcd/live/clusters.ts";
import { endpointOf } from "../../operations/execute.ts";
import { snapshotOf } from "../../operations/recipes/restore.ts";
import { growthOf, memberWithoutRoom, writesOf } from "../../operations/rewind/changes.ts";
import type { Plan } from "../../operations/rewind/compare.ts";
import type { SnapshotReference } from "../../snapshots/reference.ts";
import { saveSnapshot } from "../../snapshots/save.ts";
import { withStore } from "../../snapshots/with-store.ts";
import { formatBytes } from "../../text/bytes.ts";
import { askForSnapshot } from "../remote/ask-agents.ts";
import type { Target } from "./target.ts";

const snapshotTime = 30 * 60_000;

/** Why the cluster would not take a plan's writes. Filling the quota would stop every other client's too. */
export async function whyNoRoom(
  { cluster, access }: Target,
  { changes }: Plan,
): Promise<string | undefined> {
  const [alarm] = cluster.alarms;
  if (alarm)
    return `the cluster has a ${alarm.kind} alarm, and takes no writes. See \`muster status\``;
  const growth = growthOf(writesOf(changes));
  const nodes = await Promise.all(cluster.nodes.map((node) => withQuota(node, access)));
  const node = memberWithoutRoom(nodes, growth);
  return (
    node &&
    `this writes about ${formatBytes(growth)}, and the db of ${nameOfNode(node, cluster)} has ${formatBytes(node.dbInUse || node.dbSize)} in use against a quota of ${formatBytes(node.dbQuota)}. ${adviseLargerQuota(node.dbSize + growth)}, or take a narrower prefix`
  );
}

const otherWays =
  "Add --snapshot-to DIR to save one from here, or --snapshot-to off to go on without";

/** Why it is plain beforehand that no snapshot can be taken. */
export function whyNoSnapshot({ view }: Target, location: string | undefined): string | undefined {
  if (location || view?.agents.some(({ isLive }) => isLive)) return undefined;
  return `no agent can be asked for a snapshot first. ${otherWays}`;
}

/** Has an agent save the present. Where a place is given, this command does. */
export async function saveThePresent(
  { token, cluster, access, owner }: Target,
  location: string | undefined,
  { snapshot }: Plan,
): Promise<SnapshotReference> {
  try {
    if (location === undefined)
      return { name: (await askForSnapshot(token, snapshotTime, snapshot?.name)).name };
    const url = endpointOf(snapshotOf(cluster, location).save.from);
    const { name } = await withStore(location, (store) =>
      saveSnapshot({ url, access, owner }, store, { isAsked: true }),
    );
    return { location, name };
  } catch (error) {
    throw new Error(
      `nothing was changed, as no snapshot could be taken first: ${(error as Error).message}\n${otherWays}`,
    );
  }
}
