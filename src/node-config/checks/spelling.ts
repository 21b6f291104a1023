import { decidedFlags, flagOfVariable, variableOf } from "../../etcd/command-line.ts";
import { etcdFlags, lacksFlag } from "../../etcd/flag-names.ts";
import { asWritten } from "../deferred.ts";
import { type ConfigSource, fault } from "../faults.ts";
import { isBitnami, versionOfImage } from "../launch/images.ts";
import type { EtcdSettings, Launch } from "../launch/launch.ts";
import { limits } from "../limits.ts";
import type { ConfigFault } from "../node-config.ts";
import { splitOnce } from "../text.ts";

/** Whether `slips` letters added, dropped, changed or swapped turn one text into the other. */
function isWithin(a: string, b: string, slips: number): boolean {
  if (a === b) return true;
  if (slips === 0 || Math.abs(a.length - b.length) > slips) return false;
  let same = 0;
  while (a[same] === b[same]) same++;
  const rest = (x: number, y: number): boolean =>
    isWithin(a.slice(same + x), b.slice(same + y), slips - 1);
  const isSwap = a[same] === b[same + 1] && a[same + 1] === b[same];
  return rest(1, 1) || rest(1, 0) || rest(0, 1) || (isSwap && rest(2, 2));
}

/** Whether the words are those of a real name in another order, or with `initial` too many, or one too few. */
function hasWordsOf(written: string, real: string): boolean {
  const [words, realWords] = [written.split("-"), real.split("-")];
  const extra = words.filter((word) => !realWords.includes(word));
  const lacking = realWords.filter((word) => !words.includes(word));
  if (lacking.length === 0)
    return words.length > 1 && extra.every((word) => word === "initial") && realWords.length > 1;
  // A newer etcd may drop `experimental` from a name.
  return (
    extra.length === 0 && words.length > 2 && lacking.length === 1 && lacking[0] !== "experimental"
  );
}

/** The real name that a name in lower case with dashes was meant to be, if one is close. */
export function nearestName(written: string, realNames: Iterable<string>): string | undefined {
  if (written.length < 3 || written.length > 100) return undefined;
  const names = [...realNames].filter((name) => name.length > 3);
  const allowed = written.length < 10 ? [0, 1] : [0, 1, 2];
  for (const slips of allowed) {
    const found = names.find((name) => isWithin(written, name, slips));
    if (found) return found;
  }
  return names.find((name) => hasWordsOf(written, name));
}

/** How bad it is that etcd does not get a setting. Without some it becomes another node, or is out of reach. */
function severityOfLost(name: string): ConfigFault["severity"] {
  return decidedFlags.includes(name) || /^listen-(?:peer|client)-urls$/.test(name)
    ? "error"
    : "warning";
}

/** The fault for a misspelt variable or key, which etcd passes over. */
export function misspeltFault(meant: string, source: ConfigSource, problem: string): ConfigFault {
  const isBootstrap = /^(?:initial-(?:cluster|advertise)|discovery)/.test(meant);
  const code = isBootstrap ? "initial-cluster-misspelt" : "config-misspelt-setting";
  return fault(severityOfLost(meant), code, source, problem);
}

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
      asWritten(text) !== "",
  );
  return unknown.slice(0, limits.spellChecks).flatMap(([name, { source }]) => {
    const [prefix, rest = ""] = splitOnce(name, "_");
    const flag = flagOfVariable(`ETCD_${rest}`);
    const fitsButForPrefix = isWithin(prefix, "ETCD", 1) && etcdFlags.has(flag);
    const meant =
      prefix === "ETCD" ? nearestName(flag, etcdFlags.keys()) : fitsButForPrefix && flag;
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
    const severity = flags.has(name) ? "error" : severityOfLost(name);
    return [fault(severity, "config-wrong-version", source, problem)];
  });
}
