import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratchDir } from "./scratch.ts";

export const hour = 3_600_000;

/**
 * A wall clock for the Node processes that are started with `env`, which a test can step while
 * they run. Only `Date` shifts: timers, `performance.now()`, the times of files and etcd do not.
 */
export function wrongClock(offset = 0) {
  const file = join(scratchDir(), "offset");
  const preload = JSON.stringify(join(import.meta.dirname, "wrong-clock.cjs"));
  const clock = {
    env: { NODE_OPTIONS: `--require ${preload}`, WRONG_CLOCK_FILE: file },
    offset,
    /** Puts it this many milliseconds ahead of the true time. 0 corrects it. */
    set(ahead) {
      writeFileSync(`${file}.next`, String(ahead));
      renameSync(`${file}.next`, file);
      clock.offset = ahead;
    },
  };
  clock.set(offset);
  return clock;
}
