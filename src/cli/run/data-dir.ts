import { readdir } from "node:fs/promises";
import { hostname } from "node:os";
import { resolve } from "node:path";
import { findUnitNodes } from "../../doctor/index.ts";
import type { DataPaths } from "../../etcd/command-line.ts";
import { chooseDataDir } from "../../etcd/data-dir/usual.ts";
import { readInstalledConfigs } from "../../node-config/read.ts";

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

/** The data dir of a node that is given none: that of a member on this machine, if there is one. */
export async function findDataDir(
  name: string | undefined,
  settings: ReadonlyMap<string, string>,
): Promise<string> {
  return chooseDataDir([
    ...(await inWorkingDirectory(name)),
    ...(await configured(settings.get("config-file"))),
  ]);
}
