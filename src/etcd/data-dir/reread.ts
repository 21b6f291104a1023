import pRetry from "p-retry";
import { limits } from "./limits.ts";

/**
 * Reads until it works or fails twice running in the same way. A running etcd can be caught
 * halfway through a write, but damage stays where it is.
 */
export function reread<Result>(read: () => Promise<Result>): Promise<Result> {
  const seen: string[] = [];
  return pRetry(read, {
    retries: limits.readAttempts - 1,
    minTimeout: limits.rereadDelay,
    factor: 1,
    shouldRetry: ({ error }) => seen.push(String(error)) < 2 || seen.at(-1) !== seen.at(-2),
  });
}
