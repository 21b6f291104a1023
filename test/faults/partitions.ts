import { setTimeout as sleep } from "node:timers/promises";
import { patience } from "../../src/store/postgres/connection.ts";
import { directions } from "./link.ts";

const longOdds = 0.15;

/**
 * Faults that part one replica or all from the database, one way or both. Those that run into the
 * replicas' time-outs take many seconds, so a brief run has none.
 */
export function partitionFaults(links, history, isBrief) {
  const partition = (ending) => async (random) => {
    const everyReplica = [...links.keys()];
    const replicas = random.chance(1 / 3) ? everyReplica : [random.pick(everyReplica)];
    const ways = random.chance(1 / 3) ? directions : [random.pick(directions)];
    const isLong = !isBrief && random.chance(longOdds);
    await history.outage(async () => {
      for (const replica of replicas) links[replica].block(ways);
      await sleep(isLong ? patience + random.below(2000) : 100 + random.below(400));
      for (const replica of replicas) links[replica][ending]();
    }, replicas);
  };
  return {
    "partitions that heal": partition("heal"),
    "partitions that reset": partition("reset"),
    ...(!isBrief && { "partitions that leave dead connections": partition("abandon") }),
  };
}
