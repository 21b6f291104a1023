import { setTimeout as sleep } from "node:timers/promises";
import { checkOneCluster, checkWhole } from "./checker.ts";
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
  let looks = 0;
  while (performance.now() - start < within) {
    await sleep(250);
    // Only fresh writes count, as a member may be removed after the fault has ended.
    const seen = await observe(world, machines, Math.max(start, performance.now() - 1000));
    violations = checkWhole(seen);
    // A split does not heal, so there is no use in waiting. The check is too slow for every look.
    const split = ++looks % 20 === 0 ? checkOneCluster(world.writer.writes, world) : [];
    if (split.length > 0) throw new Violated(split);
    if (violations.length > 0) continue;
    world.members = machines.filter((_, index) => seen.nodes[index].hasWritten);
    return performance.now() - start;
  }
  throw new Violated(violations);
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
      return { node: name, start, keys, ...(await client.hash(revision)) };
    }),
  );
  // A compaction between two of them changes the hash.
  const hashed = readings.filter(({ hash }) => hash !== undefined);
  return hashed.filter(({ compactRevision }) => compactRevision === hashed[0].compactRevision);
}

/** The member that says it leads. */
export async function leaderOf(members) {
  const statuses = await Promise.all(members.map(({ client }) => client.status()));
  return members[
    statuses.findIndex((status) => status && status.leader === status.header.memberId)
  ];
}
