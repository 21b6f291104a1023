import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { hour } from "../../support/wrong-clock.ts";
import { clientPort, deadAfter, killAll, peerPort, startAll } from "./machine.ts";
import { awaitWhole, Violated } from "./observe.ts";
import { recoveries } from "./recoveries.ts";
import { servicePort } from "./service.ts";
import { awaitSnapshot, storedSnapshots } from "./snapshots.ts";
import { upkeepFaults } from "./upkeep.ts";
import { backUp } from "./world.ts";

const etcdPorts = [clientPort, peerPort];
const heartbeat = deadAfter / 10;
const allOf = (machines, act) => Promise.all(machines.map(act));

// How long a fault lasts.

const briefly = ({ random }) => sleep(random.below(deadAfter / 2));

/** Ends at any point of a replacement that it may have set off. */
const pastDeadAfter = ({ random }) => sleep(deadAfter + random.below(deadAfter));

function untilReplaced(turn) {
  const { world, victim } = turn;
  const rest = world.machines.filter((machine) => machine !== victim);
  return rest.length < world.size ? pastDeadAfter(turn) : awaitWhole(world, rest);
}

// What it does meanwhile.

const kill = (hold) => async (turn) => {
  await turn.victim.kill();
  await hold(turn);
  turn.victim.start();
};

const pause = (hold) => async (turn) => {
  turn.victim.pause();
  await hold(turn);
  turn.victim.resume();
};

const cut = (ports, hold) => async (turn) => {
  const mend = await turn.victim.cut(ports);
  await hold(turn);
  await mend();
};

function cutOneWay(turn) {
  return cut({ [turn.random.pick(["inbound", "outbound"])]: etcdPorts }, pastDeadAfter)(turn);
}

async function cutService(turn) {
  const { world, victim, random } = turn;
  const machines = random.chance(0.5) ? world.machines : [victim];
  const mends = await allOf(machines, (machine) => machine.cut({ outbound: [servicePort] }));
  await pastDeadAfter(turn);
  await Promise.all(mends.map((mend) => mend()));
}

const crashService = (turn) =>
  turn.world.service.crash(() => turn.random.pick([briefly, pastDeadAfter])(turn));

/** From any backup in the token's lineage, unless that would undo a resize, which the operator must repeat. */
async function restoreService({ world, random }) {
  const token = await world.service.show();
  const lifeIds = [token, ...token.lineage].map(({ lifeId }) => lifeId);
  const fitting = world.backups.filter(
    ({ size, lifeId }) => size === world.size && lifeIds.includes(lifeId),
  );
  await world.service.restore(random.pick(fitting)?.file ?? (await backUp(world)));
}

const someHours = (random) => 2 * hour + random.below(10 * hour);

/** Either way. The clock stays wrong for the faults that follow. */
async function stepClock(clock, turn) {
  const { random } = turn;
  clock.set(random.pick([-1, 1]) * someHours(random));
  await briefly(turn);
}

/** Every node's clock runs ahead and is set back. Snapshots must go on, and the newest must stay. */
async function stepNodeClocks({ world, random }) {
  const stepAndAwaitTwo = async (step) => {
    for (const { clock } of world.machines) clock.set(clock.offset + step);
    const first = await awaitSnapshot(world);
    await awaitSnapshot(world);
    return first;
  };
  await stepAndAwaitTwo(someHours(random));
  const current = await stepAndAwaitTwo(-someHours(random));
  // Pruning follows the upload.
  await sleep(500);
  const stored = storedSnapshots(world);
  const older = stored.find(({ revision }) => revision < current.revision);
  const detail = `${current.name} is gone, and ${older?.name} is kept`;
  if (older && !stored.some(({ name }) => name === current.name))
    throw new Violated([{ kind: "lost snapshot", detail }]);
}

/** A step ahead must not count as silence, and after a step back a death must still be seen. */
async function stepServiceClock(turn) {
  const { service, members } = turn.world;
  const { clock } = service;
  const before = clock.offset;
  clock.set(before + someHours(turn.random));
  const { agents } = await service.show();
  const silent = agents.find(
    ({ peerUrls, activity, notServingFor }) =>
      members.some(({ peerUrl }) => peerUrls.includes(peerUrl)) &&
      activity === "supervise" &&
      notServingFor > hour,
  );
  const detail = `the service says that ${silent?.name} has not served for hours`;
  if (silent) throw new Violated([{ kind: "false death", detail }]);
  await briefly(turn);
  await turn.victim.kill();
  clock.set(before - someHours(turn.random));
  await untilReplaced(turn);
  turn.victim.start();
}

async function cutPower({ world, random }) {
  await killAll(world.machines);
  await allOf(world.machines, (machine) => sleep(random.below(1000)).then(machine.start));
}

async function emptyDisk({ victim }) {
  await victim.kill();
  await victim.replaceDisk();
  victim.start();
}

async function restoreOldCopy({ victim }) {
  const copy = await victim.copyDisk();
  // The high-water mark lags by a heartbeat, so a newer copy need not be caught.
  await sleep(6 * heartbeat);
  await victim.kill();
  await victim.replaceDisk(copy);
  rmSync(copy, { recursive: true });
  victim.start();
}

/** The founder comes back first, on a disk from when it was a quorum by itself. */
async function restoreFirstCopy({ world: { machines, firstCopy } }) {
  const [founder] = machines;
  await sleep(6 * heartbeat);
  await killAll(machines);
  await founder.replaceDisk(firstCopy);
  founder.start();
  await sleep(deadAfter);
  await startAll(machines);
}

// Agents wait this long for a copy to show itself, which would leave a busy machine little of its minute.
const rebootTime = 25_000;

async function move(machines, addresses, downFor = 0) {
  await killAll(machines);
  await sleep(downFor);
  await allOf(machines, (machine, index) => machine.moveTo(addresses[index]));
  await startAll(machines);
}

/** An agent that kept the certificate that it started with is locked out once that expires. */
async function renewCertificate({ world: { authority }, victim }) {
  if (authority.nextSecret) {
    victim.clock.set(victim.clock.offset + 25 * hour);
    await sleep(deadAfter / 2);
    return victim.clock.set(victim.clock.offset - 25 * hour);
  }
  await victim.kill();
  const expiresAt = Date.now() + 4000;
  await authority.issue(victim, expiresAt);
  victim.start();
  await sleep(2500);
  await authority.issue(victim);
  await sleep(expiresAt + 1000 - Date.now());
}

async function order({ service }, verb, machine, ...flags) {
  const { code, stderr } = await service.order(verb, machine, ...flags);
  const detail = `${[verb, machine.name, ...flags].join(" ")} exited with ${code}: ${stderr}`;
  if (code !== 0) throw new Violated([{ kind: "failed command", detail }]);
}

async function drain(turn) {
  const { world, victim, random } = turn;
  await order(world, "drain", victim, "--wait", "30s");
  await victim.stop();
  await random.pick([briefly, pastDeadAfter])(turn);
  victim.start();
}

/** Every agent is given the next secret beside the first, which `muster secure` then ends. */
async function replaceSecret({ world }) {
  const { authority, machines, service } = world;
  if (!authority.nextSecret) return;
  const first = authority.env.MUSTER_SECRET.split(",").at(-1);
  authority.env.MUSTER_SECRET = `${authority.nextSecret},${first}`;
  for (const machine of machines) {
    await order(world, "drain", machine, "--wait", "30s");
    await machine.stop();
    await machine.startAndDecide();
  }
  await awaitWhole(world);
  const { code, stderr } = await service.secure();
  if (code !== 0) throw new Violated([{ kind: "failed command", detail: `secure: ${stderr}` }]);
}

async function resize({ world, victim, other }) {
  world.size = world.size === 3 ? 5 : 3;
  await world.service.resize(world.size);
  if (world.size === 5) return;
  for (const machine of [victim, other]) await order(world, "leave", machine);
  for (const machine of [victim, other]) await order(world, "leave", machine, "--undo");
}

/** These should change nothing, so they may come on top of any fault, even a recovery. */
export const clockSteps = {
  "node clock step": (turn) => stepClock(turn.victim.clock, turn),
  "service clock step": (turn) => stepClock(turn.world.service.clock, turn),
};

/** Faults that harm no disk and end by themselves, so that any may come on top of another. */
export const passing = {
  "short kill": kill(briefly),
  "short pause": pause(briefly),
  "service partition": cutService,
  "service crash": crashService,
  ...clockSteps,
};

/** Faults of one member, which leave a quorum of true disks even with a passing one on top. */
export const overlappable = {
  ...passing,
  "long kill": kill(pastDeadAfter),
  "kill until replaced": kill(untilReplaced),
  "long pause": pause(pastDeadAfter),
  "pause until replaced": pause(untilReplaced),
  partition: cut({ inbound: etcdPorts, outbound: [...etcdPorts, servicePort] }, untilReplaced),
  "one-way partition": cutOneWay,
  "raft partition": cut({ inbound: [peerPort], outbound: [peerPort] }, untilReplaced),
  "empty disk": emptyDisk,
  "new address": ({ world, victim }) => move([victim], [world.network.newAddress()]),
  "renewed certificate": renewCertificate,
  churn: upkeepFaults.churn,
};

/** Each resolves when it has ended. Old copies come alone, as only the service can tell them. */
export const faults = {
  ...overlappable,
  "power cut": cutPower,
  "old copy": restoreOldCopy,
  "first copy": restoreFirstCopy,
  "two new addresses": ({ world: { network }, victim, other }) =>
    move([victim, other], [network.newAddress(), network.newAddress()]),
  "all new addresses": ({ world: { network, machines } }) =>
    move(machines, machines.map(network.newAddress), rebootTime),
  "all addresses change hands": ({ world: { members } }) =>
    move(
      members,
      [...members.slice(1), members[0]].map(({ address }) => address),
      rebootTime,
    ),
  "swapped addresses": ({ victim, other }) =>
    move([victim, other], [other.address, victim.address]),
  "node clocks and snapshots": stepNodeClocks,
  "service clock and death": stepServiceClock,
  "service restore": restoreService,
  drain,
  "new secret": replaceSecret,
  resize,
  ...upkeepFaults,
  ...recoveries,
};
