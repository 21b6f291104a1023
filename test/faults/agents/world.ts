import { scratchDir } from "../../support/scratch.ts";
import { createAuthority } from "./authority.ts";
import { createMachine, startAll } from "./machine.ts";
import { createNetwork } from "./network.ts";
import { awaitWhole } from "./observe.ts";
import { startService } from "./service.ts";
import { enableUsers } from "./users.ts";
import { startWriter } from "./writer.ts";

const formWithin = 60_000;

/** The service, five machines that are switched off, and a writer. */
export async function createWorld({ version, program, logs, size, wholeWithin, quota }) {
  const [network, authority] = await Promise.all([createNetwork(), createAuthority()]);
  const service = await startService({ hub: network.hub, program, authority, size, logs });
  const site = {
    network,
    authority,
    program,
    logs,
    version,
    quota,
    url: service.url,
    snapshots: scratchDir(),
  };
  const machines = [];
  for (const name of ["n1", "n2", "n3", "n4", "n5"]) machines.push(await createMachine(name, site));
  const writer = startWriter(machines);
  return {
    network,
    authority,
    service,
    machines,
    writer,
    size,
    wholeWithin,
    quota,
    version,
    snapshots: site.snapshots,
    backups: [],
    oldLogins: [],
    members: [],
    recoveredIds: [],
    canBump: version !== "3.4",
  };
}

/** Takes a backup of the service, which a later fault may restore too. */
export async function backUp({ service, size, backups }) {
  const file = await service.backUp();
  backups.push({ file, size, lifeId: (await service.show()).lifeId });
  return file;
}

/** Three members and two standbys. A token of size 1 grows, once its founder's disk is copied. */
export async function formCluster(world) {
  await startAll(world.machines.slice(0, world.size));
  await enableUsers(world);
  if (world.size === 1) {
    const [founder] = world.machines;
    await awaitWhole(world, [founder], formWithin);
    world.firstCopy = await founder.copyDisk();
    world.size = 3;
    await world.service.resize(world.size);
  }
  await startAll(world.machines);
  await awaitWhole(world, world.machines, formWithin);
  await backUp(world);
}
