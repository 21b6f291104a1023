import { variableOf } from "../../etcd/flags.ts";
import { type Code, sh } from "../shell.ts";
import { isUnlocked, snapshotTool } from "../steps/commands.ts";
import { flagName, hasFlag, hostOf, impliedListening, managedFlags } from "./launch.ts";
import { type Context, type Hosts, type Node, type PlanStep, stepOn } from "./model.ts";
import { serviceOf } from "./service.ts";

/** Succeeds if the dirs hold a member's db and WAL. */
export function holdsMember({ dataDir, walDir }: Hosts): Code {
  return sh`test -s ${dataDir}/member/snap/db && ls ${walDir ?? `${dataDir}/member/wal`}/*.wal > /dev/null`;
}

/** Fails, and prints them, if etcd has flags now that the plan's command line would drop. */
function dropsNothing(host: Hosts, node: Node): Code {
  const listening = impliedListening(host, node);
  // Listen URLs at an address that stays count with their values, which may be wider than ours.
  const compared = node.hasNewAddress ? [] : listening;
  const pattern = ` --?(${compared.map(([name]) => `${name} [^ ]+|`).join("")}[a-z][a-z0-9-]*)| ETCD_CONFIG_FILE`;
  const kept = [
    ...managedFlags,
    ...["discovery-insecure-transport", "discovery-fallback"],
    ...host.flags.map(flagName),
    ...listening.map(([name, urls]) => (node.hasNewAddress ? name : `${name} ${urls}`)),
  ];
  const words = sh`{ ${serviceOf(host).settings}; } | tr -s '\\000\\t\\n\\042\\047=' '[ *]'`;
  return sh`! ${words} | grep -aoE ${pattern} | sed 's/^ -*//' | grep -vxF "$(printf '%s\\n' ${kept})"`;
}

function hasCertificates(host: Hosts, node: Node): Code[] {
  const sides = [
    ["", node.clientUrls],
    ["peer-", node.peerUrls],
  ] as const;
  return sides
    .filter(([, urls]) => urls.some((url) => url.startsWith("https:")))
    .map(([side]) => [`${side}cert-file`, `${side}auto-tls`])
    .filter((names) => !names.some((name) => hasFlag(host, name)))
    .map(
      (names) =>
        sh`{ ${serviceOf(host).settings}; } | grep -aqE ${names.map(variableOf).join("|")}`,
    );
}

/**
 * Checks, before anything changes, that a machine is as the plan takes it to be. `needs` is `data`
 * where it must hold a member now, `restore` where it will restore a snapshot, and `vacant` where
 * no member may be running on the dir that the plan will empty.
 */
export function preflightStep(
  { hosts, version }: Context,
  node: Node,
  ...needs: readonly ("data" | "restore" | "vacant")[]
): PlanStep {
  const host = hostOf(hosts, node);
  const unit = host.systemd?.unit;
  const demands: [Code, string][] = [
    [sh`${host.program} --version | grep -qF ${`Version: ${version}.`}`, `etcd is not ${version}`],
    [sh`command -v flock > /dev/null`, "flock is missing"],
  ];
  if (unit) demands.push([sh`systemctl cat ${unit} > /dev/null`, "there is no such unit"]);
  if (needs.includes("restore"))
    demands.push([sh`${snapshotTool(version)} version > /dev/null`, "it is needed to restore"]);
  if (needs.includes("data"))
    demands.push([holdsMember(host), "plan again with the right --data-dir and --wal-dir"]);
  if (needs.includes("vacant"))
    demands.push([
      isUnlocked(host.dataDir),
      "an etcd runs on this data dir: check the machine and --data-dir, and stop it yourself if it is no member",
    ]);
  demands.push([dropsNothing(host, node), "plan again with the settings above as flags after --"]);
  for (const demand of hasCertificates(host, node))
    demands.push([demand, "plan again with the TLS flags of etcd after --"]);
  const tests = demands.map(([test, fix]) => sh`${test} || { echo ${fix} >&2; exit 1; };`);
  return stepOn(
    node,
    `Make sure that it has etcd ${version}${needs.includes("data") ? `, that its data is in ${host.dataDir}` : ""}, and that the plan drops none of its settings.`,
    null,
    sh`(${tests})`,
  );
}
