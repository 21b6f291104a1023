import {
  addressSettings,
  bootstrapFlags,
  bootstrapSettings,
  discoverySettings,
  parseFlags,
} from "../../etcd/command-line.ts";
import { listenSettings } from "../../etcd/listen.ts";
import { type Code, sh, type Word } from "../../text/shell.ts";
import type { StartOperation } from "../operation.ts";
import type { Host } from "./site.ts";
import { isRancher } from "./supervisor.ts";

/** What a start changes in a node's own settings. */
export interface SettingsChange {
  set: Record<string, string>;
  unset: string[];
}

function wantedFor(host: Host, operation: StartOperation): SettingsChange {
  const { node, how, keepsData, isRestart, move } = operation;
  const nothing = { set: {}, unset: [] };
  if (host.hasAgent)
    return how.kind === "discover" ? { set: bootstrapSettings(node, how), unset: [] } : nothing;
  // The doctor takes a node's address from its settings, and a WAL makes etcd ignore the rest.
  if (isRancher(host.supervisor) || (host.isSeen && keepsData)) return nothing;
  const given = parseFlags(host.flags);
  const moved =
    node.hasNewAddress && !host.isSeen && !move
      ? { name: node.name, ...addressSettings(node), ...listenSettings(node, given) }
      : {};
  if (isRestart) return { set: { ...moved, ...Object.fromEntries(given) }, unset: [] };
  const set = { ...moved, ...Object.fromEntries(given), ...bootstrapSettings(node, how) };
  return { set, unset: bootstrapFlags.filter((name) => !(name in set)) };
}

/** What a start must change, leaving out what is known to be so already. */
export function changeFor(host: Host, operation: StartOperation): SettingsChange {
  const { set, unset } = wantedFor(host, operation);
  const values = host.settings?.values;
  if (!values) return { set, unset };
  const isHarmless = (name: string): boolean =>
    !(name in values) || (name === "initial-cluster-state" && values[name] === "new");
  return {
    set: Object.fromEntries(Object.entries(set).filter(([name, value]) => values[name] !== value)),
    unset: unset.filter((name) => !isHarmless(name)),
  };
}

/** Whether a start needs other settings than the node has. */
export function needsChange(host: Host, operation: StartOperation): boolean {
  const { set, unset } = changeFor(host, operation);
  return Object.keys(set).length + unset.length > 0 || operation.move !== undefined;
}

/** Whether all that a start needs is known. Otherwise a person fills it in. */
export function isSpelledOut({ node, how }: StartOperation): boolean {
  if (how.kind === "discover") return Object.values(bootstrapSettings(node, how)).every(Boolean);
  return how.kind !== "join" || (how.members.length > 0 && !!node.name && node.peerUrls.length > 0);
}

/** The flags by which `muster configure` finds a node's settings, if its files are known. */
function placeOf({ settings, supervisor }: Host): Word | undefined {
  if (!settings?.files.length) return undefined;
  const instance = supervisor.kind === "unit" && supervisor.unit?.includes("@");
  return [
    settings.files.map((file) => ["--config", file]),
    instance ? ["--unit", supervisor.unit ?? ""] : [],
    settings.node ? ["--node", settings.node] : [],
  ];
}

/** A change as flags of `muster configure`, whose `--join` and `--discover` each stand for several settings. */
function flagsFor(host: Host, operation: StartOperation): Word {
  const { set, unset } = changeFor(host, operation);
  const { how } = operation;
  const { "initial-cluster": peers, "initial-cluster-state": _, ...others } = set;
  const toSet = (values: Record<string, string>): Word =>
    Object.entries(values).map(([name, value]) => ["--set", `${name}=${value}`]);
  if (how.kind === "discover" && !host.hasAgent && !host.settings?.values && unset.length > 0) {
    const { discovery } = how;
    const rest = Object.entries(set).filter(([name]) => !(name in discoverySettings(discovery)));
    const token =
      "url" in discovery ? discovery.url : [discovery.token, "--endpoint", discovery.endpoint];
    return ["--discover", token, toSet(Object.fromEntries(rest))];
  }
  return how.kind === "join" && peers
    ? ["--join", peers, toSet(others)]
    : [toSet(set), unset.map((name) => ["--unset", name])];
}

/** Changes the settings that a start needs, and then starts. Null if that takes a person. */
export function configureAndThen(
  host: Host,
  operation: StartOperation,
  start: Code,
  usualPlace?: Word,
): Code | null {
  if (!needsChange(host, operation)) return start;
  const place = placeOf(host) ?? usualPlace;
  if (!place || !(isSpelledOut(operation) || operation.keepsData)) return null;
  const move = operation.move ? ["--move", `${operation.move.from}=${operation.move.to}`] : [];
  return sh`muster configure ${[place, move, flagsFor(host, operation)]} && ${start}`;
}
