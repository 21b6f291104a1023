import { asWritten } from "../deferred.ts";
import { fault, unreadable } from "../faults.ts";
import { type KnownFile, placeOf } from "../files.ts";
import { readEtcdFile } from "../formats/etcd-file.ts";
import type { ConfigFault } from "../node-config.ts";
import { agentSettings } from "./agent.ts";
import { readFlags } from "./flags.ts";
import { hostPath } from "./host-paths.ts";
import type { EtcdSettings, Launch, SettingsInForce, Value } from "./launch.ts";

const shownIgnored = 8;

function fromFile(launch: Launch, file: KnownFile, flags: EtcdSettings): SettingsInForce {
  const { values, faults } = readEtcdFile(launch.open(file), file.source);
  const ignored = [...flags.values].filter(([name]) => name !== "config-file");
  if (ignored[0]) {
    const names = ignored
      .slice(0, shownIgnored)
      .map(([name]) => name)
      .join(", ");
    const problem = `with a config file etcd ignores all flags and variables (${names}); move them to ${file.path}`;
    faults.push(fault("warning", "config-ignored-setting", ignored[0][1].source, problem));
  }
  const strays = flags.faults.filter(
    ({ code }) => code === "config-stray-argument" || code === "config-misspelt-setting",
  );
  return { values, faults: [...strays, ...faults], isOpenEnded: false, isFromFile: true };
}

function findNamedFile(launch: Launch, path: string): KnownFile | undefined {
  // On disk, a path inside a container would lead to some other file.
  const place = hostPath(path, launch) ?? (launch.isInstalled ? null : asWritten(path));
  return place === null ? undefined : launch.findFile(place, "etcd-config-file");
}

function missingFile(launch: Launch, { text, source }: Value): ConfigFault {
  const start = `etcd takes all its settings from ${asWritten(text)}`;
  if (launch.isInstalled && hostPath(text, launch) !== null) {
    const problem = `${start}, which does not exist; create it, or correct the path`;
    return fault("error", "config-unreadable", source, problem);
  }
  const rest = launch.isInstalled
    ? "has no known place on this machine; give a copy with --config"
    : "was not given; add it with --config";
  return fault("warning", "config-not-given", source, `${start}, which ${rest}`);
}

/** Applies etcd's precedence: a config file alone, or else flags over variables. */
export function settingsOf(launch: Launch, hasCommand: boolean): SettingsInForce {
  if (launch.agent) return agentSettings(launch, launch.agent);
  const flags = readFlags(launch);
  const candidates = launch.files.filter(({ role }) => role === "etcd-config-file");
  const given = candidates.filter(({ isGiven }) => isGiven);
  const named = flags.values.get("config-file");
  const path = named?.text ?? "";
  // A packaged unit that is out of sight may well name the file; a command in sight does not.
  const implied = given.at(-1) ?? (flags.values.size === 0 ? candidates.at(-1) : undefined);
  const unnamed = hasCommand && !flags.isOpenEnded ? undefined : implied;
  const file = path === "" ? unnamed : (findNamedFile(launch, path) ?? given.at(-1));

  const unknown = (cause: ConfigFault): SettingsInForce => ({
    values: new Map(named ? [["config-file", named]] : []),
    faults: [cause],
    isOpenEnded: true,
  });
  if (named && path !== "" && !file) return unknown(missingFile(launch, named));
  let settings: SettingsInForce = flags;
  if (file) {
    try {
      settings = fromFile(launch, file, flags);
    } catch (cause) {
      return unknown(unreadable(placeOf(file), cause));
    }
  }
  for (const unread of given.filter((candidate) => candidate !== file)) {
    const problem = "etcd does not read this file: it reads only the one that --config-file names";
    settings.faults.push(fault("warning", "config-ignored-setting", unread, problem));
  }
  return settings;
}
