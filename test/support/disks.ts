import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { etcdPidOf } from "./agents.ts";
import { until } from "./processes.ts";
import { scratchDir } from "./scratch.ts";

/** Copies a running node's dir as a VM snapshot would, and returns the function that puts the copy back. */
export function snapshotDisk(node) {
  const [copy, pid] = [join(scratchDir(), "copy"), etcdPidOf(node)];
  process.kill(pid, "SIGSTOP");
  // The agent runs on, and a record that it is writing is renamed under the copy.
  const isLasting = (path) => !/\.tmp$|muster\.json\.\d+$/.test(path);
  cpSync(node.dataDir, copy, { recursive: true, filter: isLasting });
  process.kill(pid, "SIGCONT");
  return () => {
    rmSync(node.dataDir, { recursive: true });
    cpSync(copy, node.dataDir, { recursive: true });
  };
}

/** Lets the writer get well past any copy, and the agents report that. */
export async function writeOn({ acknowledged }) {
  const before = acknowledged.length;
  await until(() => acknowledged.length > before + 30, "more writes");
  await sleep(1500);
}
