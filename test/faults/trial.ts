import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { runNode } from "./node.ts";
import { createOperator } from "./operator.ts";
import { randomFrom } from "./random.ts";

const patience = 90_000;
const abandonEvery = 50;
const orders = [undefined, "delete", undefined, "reset", "delete", undefined, "rotate"];
const hopelessExit = /cluster is full|token expired|was rotated|no such token/;

/** Leaves a token half formed until a sweep takes it, then revives it. */
async function abandon(world, operator, token, random) {
  await runNode(world, token, "gone", random, AbortSignal.timeout(200));
  while (/unused|forming/.test((await operator.show(token))?.state)) await sleep(250);
  world.count("sweeps");
  await operator.reset(token);
}

/** One fleet on a new token, with at most one order in its way. Resolves to whether it formed. */
export async function runTrial(world, number) {
  const randomFor = (actor) => randomFrom(world.seed, number, actor);
  const random = randomFor("plan");
  const deadline = AbortSignal.timeout(patience);
  setMaxListeners(0, deadline);
  const operator = createOperator(world, number, randomFor("operator"), deadline);
  const size = random.pick([2, 3, 3, 3, 5]);
  const names = Array.from(
    { length: size + random.pick([0, 0, 1, 2]) },
    (_, rank) => `node${rank}`,
  );
  const order = orders[number % orders.length];
  // Either the order meets nodes that are waiting, or it races with the token's completion.
  const earlyCount = random.chance(0.6) ? size - 1 : names.length;
  const [orderDelay, victim] = [random.below(150), names[random.below(earlyCount)]];

  let token = await operator.mint(size);
  if (number % abandonEvery === 0) await abandon(world, operator, token, randomFor("gone"));
  let isSettled = order === undefined;

  async function giveOrder() {
    if (isSettled) return;
    await sleep(orderDelay);
    token = await operator[order](token, victim);
    isSettled = true;
  }
  const ordered = giveOrder();

  /** As systemd would. A node that ended before the order did is wiped, and runs once more. */
  async function supervise(name, rank) {
    const random = randomFor(name);
    if (rank >= earlyCount) await ordered;
    for (await sleep(random.below(20)); !deadline.aborted; ) {
      const isLastRun = isSettled;
      const { roster, exit } = await runNode(world, token, name, random, deadline);
      if (!roster && !hopelessExit.test(exit)) {
        world.count("node restarts");
        await sleep(50 + random.below(150));
      } else if (isLastRun) return roster;
      else await ordered;
    }
  }

  const [, ...rosters] = await Promise.all([ordered, ...names.map(supervise)]);
  if (deadline.aborted) throw new Error(`trial ${number} stalled: ${JSON.stringify(token)}`);
  return rosters.filter(Boolean).length >= size;
}
