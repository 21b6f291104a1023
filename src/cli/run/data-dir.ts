import { existsSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { hostname } from "node:os";
import { join, resolve } from "node:path";
import { findUnitNodes } from "../../doctor/index.ts";
import type { DataPaths } from "../../etcd/command-line.ts";
import { chooseDataDir, usualDataDir } from "../../etcd/data-dir/usual.ts";
import { readInstalledConfigs } from "../../node-config/read.ts";
import { dataDirOf, defaultStoreOf } from "../../snapshots/location.ts";

/** Plain etcd keeps its data in the working directory, under its name, unless it is told otherwise. */
async function inWorkingDirectory(name: string | undefined): Promise<DataPaths[]> {
  // After `sudo -u`, that is often a folder which this user could never have written to.
  const entries = await readdir(".").catch(() => []);
  return entries
    .filter((entry) =>
      name === undefined
        ? entry.endsWith(".etcd")
        : [`${name}.etcd`, "default.etcd"].includes(entry),
    )
    .map((entry) => ({ dataDir: resolve(entry) }));
}

/** Where this machine's units, disabled ones too, and etcd's configuration file keep their data. */
async function configured(configFile: string | undefined): Promise<DataPaths[]> {
  const configs = [
    ...(await findUnitNodes()).map(({ config }) => config),
    ...(configFile ? await readInstalledConfigs([configFile], { hostname: hostname() }) : []),
  ];
  return configs.flatMap(({ hostDataDir, hostWalDir }) =>
    hostDataDir === null ? [] : { dataDir: hostDataDir, walDir: hostWalDir ?? undefined },
  );
}

/** The data dirs in the usual one that have lost their member, and whose snapshots are still beside them. */
async function withOnlySnapshots(): Promise<string[]> {
  const names = await readdir(usualDataDir).catch(() => []);
  return names
    .flatMap((name) => dataDirOf(join(usualDataDir, name)) ?? [])
    .filter((dataDir) => !existsSync(join(dataDir, "member")));
}

/** The data dir of a node that is given none: that of a member on this machine, if there is one or was one. */
export async function findDataDir(
  name: string | undefined,
  settings: ReadonlyMap<string, string>,
): Promise<string> {
  const chosen = await chooseDataDir([
    ...(await inWorkingDirectory(name)),
    ...(await configured(settings.get("config-file"))),
  ]);
  const isUnused = [join(chosen, "member"), defaultStoreOf(chosen)].every(
    (path) => !existsSync(path),
  );
  const [former, other] = chosen === usualDataDir && isUnused ? await withOnlySnapshots() : [];
  return former && !other ? former : chosen;
}
