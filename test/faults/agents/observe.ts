import { readdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { idToDecimal } from "../../../src/etcd/ids.ts";
import { labelOf } from "../../../src/snapshots/label.ts";
import { checkWhole } from "./checker.ts";
import { keyPrefix } from "./users.ts";

/** Ends a run at once, as the faults that follow assume a whole cluster. */
export class Violated extends Error {
  constructor(violations) {
    super(violations.map(({ kind, detail }) => `${kind}: ${detail}`).join("\n"));
    this.violations = violations;
  }
}

async function observe({ service, size, writer }, machines, since) {
  const recent = writer.writes.filter(({ start }) => start > since);
  const nodes = machines.map(async ({ name, peerUrl, client }) => {
    const clusterId = recent.findLast(({ node }) => node === name)?.clusterId;
    const hasWritten = clusterId !== undefined;
    const members = hasWritten ? await client.members() : undefined;
    const roster = members?.map((each) => ({ ...each, peerUrls: each.peerURLs }));
    return { name, peerUrl, hasWritten, clusterId, roster };
  });
  return { size, nodes: await Promise.all(nodes), token: await service.show().catch(() => null) };
}

/** Waits until these machines are a whole cluster and its standbys, and notes who the members are. */
export async function awaitWhole(world, machines = world.machines, within = world.wholeWithin) {
  const start = performance.now();
  let violations = [];
  while (performance.now() - start < within) {
    await sleep(250);
    // Only fresh writes count, as a member may be removed after the fault has ended.
    const seen = await observe(world, machines, Math.max(start, performance.now() - 1000));
    violations = checkWhole(seen);
    if (violations.length > 0) continue;
    world.members = machines.filter((_, index) => seen.nodes[index].hasWritten);
    return performance.now() - start;
  }
  throw new Violated(violations);
}

/** The furthest in the store, of the cluster that took the last write. The service is not asked. */
export function newestSnapshot({ snapshots, writer }) {
  const { clusterId } = writer.writes.at(-1);
  return readdirSync(snapshots)
    .map((name) => ({ name, ...labelOf(name) }))
    .filter((label) => label.clusterId && idToDecimal(label.clusterId) === clusterId)
    .map((label) => ({ ...label, clusterId }))
    .sort((a, b) => b.revision - a.revision)[0];
}

/** Waits until the store has a snapshot with that revision, by default that of the last write. */
export async function awaitSnapshot(world, revision = world.writer.writes.at(-1).revision) {
  for (const start = performance.now(); performance.now() - start < world.wholeWithin; ) {
    if (newestSnapshot(world)?.revision >= revision) return;
    await sleep(100);
  }
  const detail = `none has revision ${revision}; the newest is ${newestSnapshot(world)?.name}`;
  throw new Violated([{ kind: "no snapshot", detail }]);
}

/** The keys of every machine that serves reads, with their hashes at one revision. */
export async function readKeys(machines) {
  const start = performance.now();
  const answers = await Promise.all(
    machines.map(async (machine) => ({ machine, ...(await machine.client.keys(keyPrefix)) })),
  );
  const served = answers.filter(({ keys }) => keys);
  const revision = Math.min(...served.map((each) => each.revision));
  const readings = await Promise.all(
    served.map(async ({ machine: { name, client }, keys }) => {
      return { node: name, start, keys, hash: await client.hash(revision) };
    }),
  );
  return readings.filter(({ hash }) => hash !== undefined);
}

/** The member that says it leads. */
export async function leaderOf(members) {
  const statuses = await Promise.all(members.map(({ client }) => client.status()));
  return members[
    statuses.findIndex((status) => status && status.leader === status.header.memberId)
  ];
}
