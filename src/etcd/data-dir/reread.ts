import { setTimeout as sleep } from "node:timers/promises";
import { limits } from "./limits.ts";

/**
 * Reads until it works or fails twice running in the same way. A running etcd can be caught
 * halfway through a write, but damage stays where it is.
 */
export async function reread<Result>(read: () => Promise<Result>): Promise<Result> {
  let previous: string | undefined;
  for (let attempt = 1; ; attempt++) {
    try {
      return await read();
    } catch (error) {
      if (String(error) === previous || attempt === limits.readAttempts) throw error;
      previous = String(error);
      await sleep(limits.rereadDelay);
    }
  }
}
