import { reveal } from "./deferred.ts";
import { type EtcdSettings, readEtcdFile } from "./etcd-file.ts";
import { fault, within } from "./faults.ts";
import { readFlags } from "./flags.ts";
import type { HeldFile } from "./held-file.ts";
import { hostPath } from "./host-paths.ts";
import type { Launch } from "./launch.ts";

/** The settings in force. If `isOpenEnded`, one that is absent may be set out of sight. */
export type SettingsInForce = EtcdSettings & { isOpenEnded: boolean };

const shownIgnored = 8;

function fromFile(launch: Launch, file: HeldFile, flags: EtcdSettings): SettingsInForce {
  const { values, faults } = within(file.path, () => readEtcdFile(launch.open(file), file.source));
  const ignored = [...flags.values].filter(([name]) => name !== "config-file");
  if (ignored[0]) {
    const names = ignored
      .slice(0, shownIgnored)
      .map(([name]) => name)
      .join(", ");
    const problem = `with a config file etcd ignores all flags and variables (${names}); move them to ${file.path}`;
    faults.push(fault("warning", "config-ignored-setting", ignored[0][1].source, problem));
  }
  const strays = flags.faults.filter(({ code }) => code === "config-stray-argument");
  return { values, faults: [...strays, ...faults], isOpenEnded: false };
}

/** Applies etcd's precedence: a config file alone, or else flags over variables. */
export function settingsOf(launch: Launch, hasCommand: boolean): SettingsInForce {
  const flags = readFlags(launch);
  const candidates = launch.files.filter(({ role }) => role === "etcd-config-file");
  const given = candidates.filter(({ isGiven }) => isGiven);
  const named = flags.values.get("config-file");
  const path = named?.text ?? "";
  // A packaged unit that is out of sight may well name the file; a command in sight does not.
  const implied = given.at(-1) ?? (flags.values.size === 0 ? candidates.at(-1) : undefined);
  const file =
    path === ""
      ? hasCommand && !flags.isOpenEnded
        ? undefined
        : implied
      : (launch.findFile(hostPath(path, launch) ?? reveal(path)) ?? given.at(-1));

  if (named && path !== "" && !file) {
    const problem = `etcd takes all its settings from ${reveal(path)}, which was not given; add it with --config`;
    const faults = [fault("warning", "config-not-given", named.source, problem)];
    return { values: new Map([["config-file", named]]), faults, isOpenEnded: true };
  }
  const settings = file ? fromFile(launch, file, flags) : flags;
  for (const unread of given.filter((candidate) => candidate !== file)) {
    const problem = "etcd does not read this file: it reads only the one that --config-file names";
    settings.faults.push(fault("warning", "config-ignored-setting", unread, problem));
  }
  return settings;
}
