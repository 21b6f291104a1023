import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { readDbStanding } from "../../../src/etcd/data-dir/db/db.ts";
import { idToDecimal } from "../../../src/etcd/ids.ts";
import { until } from "../../support/processes.ts";
import { scratchDir } from "../../support/scratch.ts";
import { noteRollback } from "./checker.ts";
import { deadAfter, killAll, startAll } from "./machine.ts";
import { awaitWhole, Violated } from "./observe.ts";
import { servicePort } from "./service.ts";
import { awaitSnapshot, removeUntraced, storedSnapshots } from "./snapshots.ts";
import { backUp } from "./world.ts";

/** Their old addresses stay silent, as those of machines that are gone do. */
function replaceMachines({ network }, machines) {
  const replace = async (machine) => {
    await machine.replaceDisk();
    await machine.moveTo(network.newAddress());
    machine.start();
  };
  return Promise.all(machines.map(replace));
}

/** Lets the old cluster's writes above a revision go, and no others. */
function mayLoseAbove({ writer }, { clusterId, revision }) {
  for (const write of writer.writes)
    if (write.clusterId === clusterId && write.revision > revision) write.mayBeLost = true;
}

/** A plan is made of the agents that the service has heard, so they are given some time. */
async function awaitAgents({ service, machines }) {
  const isHeard = ({ agents }, { name, peerUrl }) =>
    agents.some((each) => each.isLive && each.name === name && each.peerUrls.includes(peerUrl));
  const running = machines.filter(({ isOn }) => isOn);
  for (let tries = 0; tries < 60; tries++) {
    const token = await service.show();
    if (running.every((machine) => isHeard(token, machine))) return;
    await sleep(250);
  }
}

/**
 * Runs the command, and notes the new cluster. `next` is given a failed run, and may name the
 * flags for another. After an interruption the agents may have done the job alone.
 */
async function recover(world, flags = [], next = (_failed) => undefined) {
  const { service, writer, recoveredIds } = world;
  const known = [writer.writes[0].clusterId, ...recoveredIds];
  world.oldLogins.push(writer.writes.at(-1).token);
  await awaitAgents(world);
  let last = null;
  for (let tries = 0; flags && tries < 4; tries++) {
    last = await service.recover("--yes", "--wait", "120s", ...flags).ended;
    const token = await service.show();
    const { clusterId, recovery } = token;
    if (!known.includes(idToDecimal(clusterId)) && recovery?.state === "done") {
      removeUntraced(world, token);
      return recoveredIds.push(idToDecimal(clusterId));
    }
    flags = next(last);
  }
  throw new Violated([{ kind: "failed command", detail: `recover: ${last.log}` }]);
}

/** Leaves the survivor with less than a quorum. Resolves to the lost, which still have their disks. */
async function killMajority(world, survivor) {
  const { members, writer } = world;
  const lost = members.filter((each) => each !== survivor).slice(0, (members.length + 1) / 2);
  await killAll(lost);
  // The survivor has applied all up to the last write that it answered. Later ones are in flight.
  await sleep(500);
  mayLoseAbove(
    world,
    writer.writes.findLast(({ node }) => node === survivor.name),
  );
  return lost;
}

/** Resolves to the one lost member that will return. */
async function loseMajority(world, survivor) {
  const [returning, ...gone] = await killMajority(world, survivor);
  await replaceMachines(world, gone);
  return returning;
}

/** Resolves to the newest snapshot. */
async function loseEverything(world) {
  await awaitSnapshot(world, 0);
  await killAll(world.machines);
  const [snapshot] = storedSnapshots(world);
  mayLoseAbove(world, snapshot);
  await replaceMachines(world, world.machines);
  return snapshot;
}

/** One of the lost returns afterwards, or all of them. */
async function recoverFromSurvivor({ world, victim, random }) {
  await (random.chance(0.5) ? loseMajority : killMajority)(world, victim);
  await recover(world);
  await startAll(world.machines);
}

/** The command, and the founder or another machine, are killed at any point. */
async function recoverInterrupted({ world, victim, random }) {
  const returning = await loseMajority(world, victim);
  const flags = ["--from", victim.name];
  await awaitAgents(world);
  const command = world.service.recover("--yes", ...flags);
  await command.process.logged(/to confirm|is restoring|^muster: /m);
  await sleep(random.below(4000));
  const target = random.chance(0.6)
    ? victim
    : random.pick(world.machines.filter((each) => each !== returning));
  await Promise.all([command.process.kill(), target.kill()]);
  target.start();
  await recover(world, flags, () => flags);
  returning.start();
}

async function recoverFromSnapshot({ world }) {
  await loseEverything(world);
  await recover(world);
}

/**
 * The service goes back to before a recovery, shortly before a second disaster or during it. The
 * command may then refuse to choose, if it names the source that has the newest data.
 */
const restoreBetweenDisasters = (isTotal) => async (turn) => {
  const { world, random } = turn;
  // So that a stale source is on offer.
  await awaitSnapshot(world, 0);
  const backup = await backUp(world);
  await recoverFromSurvivor(turn);
  await awaitWhole(world);
  const survivor = random.pick(world.members);
  let source = survivor;
  let returning = null;
  const strike = async () => {
    if (isTotal) source = await loseEverything(world);
    else returning = await loseMajority(world, survivor);
  };
  if (random.chance(0.5)) await world.service.restore(backup, strike);
  else {
    await world.service.restore(backup);
    await sleep(random.below(deadAfter));
    await strike();
  }
  const follow = ({ stderr }) =>
    stderr.includes("--from") && stderr.includes(source.name) ? ["--from", source.name] : undefined;
  await recover(world, [], follow);
  returning?.start();
};

/**
 * A quorum of the old cluster comes back after a recovery. The survivor's address answers as its
 * successor, so whatever the service can tell them, they have a sign and must take no write.
 */
const returnLost = (during) => async (turn) => {
  const { world, victim } = turn;
  const backup = await backUp(world);
  const lost = await killMajority(world, victim);
  await recover(world);
  const comeBack = async () => {
    await Promise.all(lost.map(({ startAndDecide }) => startAndDecide()));
    // Long enough for their etcds, if they were started, to elect a leader and take writes.
    await sleep(4000);
  };
  await during({ ...turn, lost, backup, comeBack });
};

async function withoutService({ world, random, lost, comeBack }) {
  if (random.chance(0.5)) return world.service.crash(comeBack);
  const mends = await Promise.all(lost.map(({ cut }) => cut({ outbound: [servicePort] })));
  await comeBack();
  await Promise.all(mends.map((mend) => mend()));
}

/** The restored service hears the old cluster's members first, and takes theirs for the token's. */
async function withRestoredService({ world, lost, backup, comeBack }) {
  const others = world.machines.filter((machine) => !lost.includes(machine));
  const mends = await Promise.all(others.map(({ cut }) => cut({ outbound: [servicePort] })));
  await world.service.restore(backup);
  await comeBack();
  await Promise.all(mends.map((mend) => mend()));
}

/** The newest snapshot, once there are writes beyond it. It may hold more than its name says, so its own revision is read. */
async function chooseTarget(world) {
  const snapshot = await awaitSnapshot(world, 0);
  // The store keeps it for only seconds here, which a busy machine needs to start the command.
  const path = join(scratchDir(), snapshot.name);
  copyFileSync(join(world.snapshots, snapshot.name), path);
  const { revision } = await readDbStanding(path);
  await until(() => world.writer.writes.at(-1).revision > revision, "a later write");
  return { ...snapshot, revision, path };
}

/** A live cluster goes back. The snapshot that undoes this has every write from before the command. */
async function rollBack({ world }) {
  const target = await chooseTarget(world);
  const last = world.writer.writes.at(-1);
  await recover(world, ["--from", target.path, "--force"]);
  noteRollback(world.writer.writes, target);
  const { presentSnapshot } = (await world.service.show()).recovery;
  const { revision } = await readDbStanding(join(world.snapshots, presentSnapshot));
  if (revision < last.revision)
    throw new Violated([{ kind: "lost key", detail: `${presentSnapshot} lacks ${last.key}` }]);
}

/** The command and a machine are killed at any point. The agents alone then finish the rollback, or end it and lose nothing. */
async function rollBackInterrupted({ world, victim, random }) {
  const { service, writer } = world;
  await awaitAgents(world);
  const target = await chooseTarget(world);
  const command = service.recover("--yes", "--from", target.path, "--force");
  await command.process.logged(/is restoring|are stopping|^muster: /m);
  await sleep(random.below(3000));
  await Promise.all([command.process.kill(), victim.kill()]);
  await sleep(random.below(2 * deadAfter));
  victim.start();
  const token = await until(async () => {
    const shown = await service.show();
    return ["done", "failed"].includes(shown.recovery?.state) && shown;
  }, "the end of the rollback");
  const clusterId = idToDecimal(token.clusterId);
  if (clusterId === target.clusterId) return;
  world.recoveredIds.push(clusterId);
  noteRollback(writer.writes, target);
}

/** Faults that take a person's `muster recover`. */
export const recoveries = {
  "lost majority": recoverFromSurvivor,
  "interrupted recovery": recoverInterrupted,
  "everything lost": recoverFromSnapshot,
  rollback: rollBack,
  "interrupted rollback": rollBackInterrupted,
  "restore and lost majority": restoreBetweenDisasters(false),
  "restore and everything lost": restoreBetweenDisasters(true),
  "return without service": returnLost(withoutService),
  "return to restored service": returnLost(withRestoredService),
};
