import { dirname, join } from "node:path";
import { packagedDataDirs, usualDataDir } from "../../../etcd/data-dir/usual.ts";
import { type RancherFlavour, rancherConfigOf, rancherFlavours } from "../../../etcd/rancher.ts";
import { parkedPathOf, usualManifest } from "../../../etcd/static-pod.ts";
import { parseYaml, textOf } from "../../../node-config/formats/yaml.ts";
import { readInstalledConfigs } from "../../../node-config/read.ts";
import type { InstalledNode } from "./installed-node.ts";
import type { MachineReader } from "./reader.ts";

/** The static pods that run etcd, and one that a step has stopped. */
export async function findPods(reader: MachineReader): Promise<InstalledNode[]> {
  const folder = dirname(usualManifest);
  const listed = (await reader.names(folder))
    .filter((name) => !name.startsWith("."))
    .map((name) => join(folder, name));
  const nodes: InstalledNode[] = [];
  for (const manifest of new Set([...listed, usualManifest])) {
    const path = listed.includes(manifest) ? manifest : parkedPathOf(manifest);
    if (!(await reader.text(path))?.includes("etcd")) continue;
    for (const config of await readInstalledConfigs([path]))
      nodes.push({ config, supervisor: { kind: "pod", manifest }, isEnabled: true });
  }
  return nodes;
}

async function rancherDataDir(flavour: RancherFlavour, reader: MachineReader): Promise<string> {
  const path = rancherConfigOf(flavour);
  const text = (await reader.text(path)) ?? "";
  const moved = await reader.attempt(path, async () => textOf(parseYaml(text)[0]?.["data-dir"]));
  return join(moved ?? `/var/lib/rancher/${flavour}`, "server/db/etcd");
}

/** The etcd of k3s and of RKE2, by the config file that they write into its data dir. */
export async function findRanchers(reader: MachineReader): Promise<InstalledNode[]> {
  const nodes: InstalledNode[] = [];
  for (const kind of Object.keys(rancherFlavours) as RancherFlavour[]) {
    const dataDir = await rancherDataDir(kind, reader);
    if (!(await reader.names(dataDir)).includes("config")) continue;
    for (const config of await readInstalledConfigs([join(dataDir, "config")]))
      nodes.push({ config, supervisor: { kind }, isEnabled: true });
  }
  return nodes;
}

/** The folders that hold etcd's data, among those of Debian, RHEL, kubeadm, Flatcar, k3s and RKE2. */
export async function findDataDirs(reader: MachineReader): Promise<string[]> {
  const paths = [
    ...packagedDataDirs(await reader.names(usualDataDir)),
    await rancherDataDir("k3s", reader),
    await rancherDataDir("rke2", reader),
  ];
  const listings = await Promise.all(paths.map((path) => reader.names(path)));
  return paths.filter((_, index) =>
    listings[index]?.some((name) => name === "member" || name === "proxy"),
  );
}
