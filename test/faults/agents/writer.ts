import { setTimeout as sleep } from "node:timers/promises";
import { keyPrefix, writerLogin } from "./users.ts";

const pause = 100;
const mostPerMachine = 1_000_000;

/**
 * Writes new keys through every machine at once, so that both sides of a split are written to.
 * It logs in again after any failure, as a token that hangs on one side would hide the split.
 */
export function startWriter(machines) {
  const writes = [];
  let isStopped = false;
  const loops = machines.map(async ({ name, client }) => {
    let token = null;
    for (let count = 0; !isStopped && count < mostPerMachine; count++) {
      const key = `${keyPrefix}${name}/${count}`;
      token ??= await client.logIn(writerLogin);
      const start = performance.now();
      const header = token && (await client.put(key, token))?.header;
      if (header) {
        const [clusterId, revision] = [header.clusterId, Number(header.revision)];
        writes.push({ key, node: name, clusterId, revision, token, start, end: performance.now() });
      } else token = null;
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
