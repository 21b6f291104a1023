import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Violated } from "./observe.ts";

const value = randomBytes(50_000);
const longestStall = 60_000;

/** Small, so that upkeep has work, and with room for the writer's keys. */
export const quotaFor = (steps) => (6 + steps.length / 4) * 1024 ** 2;

/** Writes through whichever member takes it, until `isDone` says so of the bytes and the last error. */
async function write({ members }, keyOf, isDone) {
  let wroteAt = performance.now();
  for (let [turn, bytes] = [0, 0]; performance.now() - wroteAt < longestStall; turn++) {
    const { error } = await members[turn % members.length].client.putAsRoot(keyOf(turn), value);
    bytes += error ? 0 : value.length;
    if (!error) wroteAt = performance.now();
    if (isDone(bytes, error)) return;
    await sleep(error ? 100 : 5);
  }
  throw new Violated([{ kind: "not whole", detail: "large values could not be written" }]);
}

/** Rewrites one key for twice the quota, so that agents compact meanwhile, and defragment during the next fault. */
const churn = ({ world }) =>
  write(
    world,
    () => "churn",
    (bytes) => bytes > 2 * world.quota,
  );

/** Fills the quota with live keys and deletes them, which leaves the alarm to the agents. */
async function fill({ world }) {
  await write(
    world,
    (turn) => `fill/${turn}`,
    (_, error) => /space exceeded/.test(error?.message),
  );
  for (let turn = 0; turn < 100; turn++) {
    if (await world.members[turn % world.members.length].client.deleteAll("fill/")) return;
    await sleep(200);
  }
  throw new Violated([{ kind: "not whole", detail: "the large values could not be deleted" }]);
}

/** Cuts a member's power in the middle of its defragmenting, or just after it. */
async function killWhileDefragmenting({ world, victim, random }) {
  await fill({ world });
  await victim.decides("defragment", 10_000).catch(() => {});
  await sleep(random.below(400));
  await victim.kill();
  victim.start();
}

/** These give the agents' upkeep work to do. */
export const upkeepFaults = {
  churn,
  "full quota": fill,
  "kill while defragmenting": killWhileDefragmenting,
};
