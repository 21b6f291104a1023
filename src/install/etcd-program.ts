import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { findUnitNodes } from "../doctor/index.ts";
import { inspectDataDir } from "../etcd/data-dir/inspect.ts";
import type { DataDirReport } from "../etcd/data-dir/report.ts";
import { isFirstBootLeftover } from "../etcd/data-dir/usual.ts";
import { whyVersionCannotReplay } from "../etcd/version-rules.ts";
import type { NodeConfig } from "../node-config/node-config.ts";
import { unitName } from "./unit.ts";

/** Why a member could not go on with this version of etcd. A package's unused cluster is no member. */
export function whyWrongVersion(version: string | null, dir: DataDirReport): string | undefined {
  const obstacle = dir.hasWal && !isFirstBootLeftover(dir) && whyVersionCannotReplay(version, dir);
  return obstacle
    ? `etcd ${version} cannot run the member in ${dir.path}: ${obstacle}. Give a version that fits`
    : undefined;
}

/** The same for the agent's unit, and for any other unit that runs the program at `path`. */
export async function whyWrongForUnits(version: string, path: string): Promise<string | undefined> {
  for (const { unit, config } of await findUnitNodes()) {
    const { program, hostDataDir, hostWalDir } = config;
    if (hostDataDir === null || (unit !== unitName && program !== path)) continue;
    const dir = await inspectDataDir(hostDataDir, hostWalDir ?? undefined);
    const obstacle = whyWrongVersion(version, dir);
    if (obstacle) return obstacle;
  }
  return undefined;
}

/** The etcd that the agent's unit runs, if install.sh put it beside this program. A package earlier on the PATH must not displace it. */
export function installedEtcdOf({ program }: NodeConfig): string | undefined {
  const isOwn = program && dirname(program) === dirname(process.execPath) && existsSync(program);
  return isOwn ? program : undefined;
}
