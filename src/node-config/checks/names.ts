import { flagOfVariable, variableOf } from "../../etcd/command-line.ts";
import { etcdFlags, lacksFlag } from "../../etcd/flag-names.ts";
import { type ConfigSource, fault } from "../faults.ts";
import type { EtcdSettings } from "../formats/etcd-file.ts";
import { reveal } from "../launch/deferred.ts";
import { isBitnami, versionOfImage } from "../launch/images.ts";
import type { Launch } from "../launch/launch.ts";
import { limits } from "../limits.ts";
import type { ConfigFault } from "../node-config.ts";
import { splitOnce } from "../text.ts";
import { isOneSlip, misspeltFault, nearestName, severityOfLost } from "./spelling.ts";

/** Bitnami's scripts read these, which are close to names of etcd's own. */
const ofBitnami = /^ETCD_(?:CFG_\w+|CONF_FILE|SNAPSHOTS?_\w*DIR)$/;

/** A variable that a command uses is the operator's own, as is one beside the setting that it resembles. */
export function misspeltVariables(launch: Launch, values: EtcdSettings["values"]): ConfigFault[] {
  const unknown = [...launch.variables].filter(
    ([name, { text }]) =>
      /^[A-Z]{3,5}_\w*[A-Z]$/.test(name) &&
      !(name.startsWith("ETCD_") && etcdFlags.has(flagOfVariable(name))) &&
      !launch.unexported.has(name) &&
      !launch.expanded.has(name) &&
      !(isBitnami(launch) && ofBitnami.test(name)) &&
      reveal(text) !== "",
  );
  return unknown.slice(0, limits.spellChecks).flatMap(([name, { source }]) => {
    const [prefix, rest = ""] = splitOnce(name, "_");
    const flag = flagOfVariable(`ETCD_${rest}`);
    const isPrefixWrong = isOneSlip(prefix, "ETCD") && etcdFlags.has(flag);
    const meant = prefix === "ETCD" ? nearestName(flag, etcdFlags.keys()) : isPrefixWrong && flag;
    if (!meant || values.has(meant)) return [];
    const problem = `etcd ignores ${name}, which is none of its variables. Write ${variableOf(meant)}`;
    return [misspeltFault(meant, source, problem)];
  });
}

/** A flag that is like no known one may be a newer etcd's. */
export function misspeltFlag(written: string, source: ConfigSource): ConfigFault | undefined {
  const name = /^--?([\w-]+)$/.exec(written)?.[1];
  if (name === undefined || etcdFlags.has(name)) return undefined;
  const meant = nearestName(name.toLowerCase().replaceAll("_", "-"), etcdFlags.keys());
  const problem = `etcd exits because it has no flag ${written}. Write --${meant}`;
  return meant ? fault("error", "config-misspelt-setting", source, problem) : undefined;
}

/** Only an image's tag tells the version. */
export function versionFaults(
  launch: Launch,
  values: EtcdSettings["values"],
  flags: Set<string>,
): ConfigFault[] {
  const version = versionOfImage(launch.container?.image ?? "");
  return [...values].flatMap(([name, { source }]) => {
    if (!version || !lacksFlag(version, name)) return [];
    const { first, last } = etcdFlags.get(name) ?? {};
    const effect = flags.has(name) ? `exits on --${name}` : `ignores ${variableOf(name)}`;
    const span = last && last < version ? `was dropped after ${last}` : `came with ${first}`;
    const problem = `the image's etcd ${version} ${effect}, which ${span}. Remove it, or change the image`;
    return [
      fault(
        flags.has(name) ? "error" : severityOfLost(name),
        "config-wrong-version",
        source,
        problem,
      ),
    ];
  });
}
