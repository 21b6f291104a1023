import { setTimeout as sleep } from "node:timers/promises";

export const keyPrefix = "written/";
const pause = 100;
const mostPerMachine = 1_000_000;

/** Writes new keys through every machine at once, so that both sides of a split are written to. */
export function startWriter(machines) {
  const writes = [];
  let isStopped = false;
  const loops = machines.map(async ({ name, client }) => {
    for (let count = 0; !isStopped && count < mostPerMachine; count++) {
      const key = `${keyPrefix}${name}/${count}`;
      const start = performance.now();
      const header = (await client.put(key))?.header;
      if (header) {
        const [clusterId, revision] = [header.clusterId, Number(header.revision)];
        writes.push({ key, node: name, clusterId, revision, start, end: performance.now() });
      }
      await sleep(pause);
    }
  });
  return {
    /** The acknowledged ones, in the order of their answers. */
    writes,
    stop() {
      isStopped = true;
      return Promise.all(loops);
    },
  };
}
