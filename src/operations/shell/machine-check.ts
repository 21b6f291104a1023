import { decidedFlags, parseFlags, variableOf } from "../../etcd/command-line.ts";
import { agentRecordName } from "../../etcd/data-dir/agent-record.ts";
import { listenSettings } from "../../etcd/listen.ts";
import type { EtcdNode } from "../../etcd/member.ts";
import { snapshotToolOf } from "../../etcd/snapshot-tool.ts";
import { spokenList } from "../../text/list.ts";
import { type Code, sh } from "../../text/shell.ts";
import type { Need } from "../operation.ts";
import { snapshotTool } from "./etcdctl.ts";
import { howToGetMuster } from "./get-muster.ts";
import { platformOf } from "./platforms/index.ts";
import {
  type Host,
  holdsMember,
  hostOf,
  isUnlocked,
  type ShellStep,
  type Site,
  stepOn,
} from "./site.ts";

/** Fails, and prints them, if etcd has flags now that the steps' command line would drop. */
function dropsNothing(host: Host, node: EtcdNode, settings: Code): Code {
  const given = parseFlags(host.flags);
  const listening = Object.entries(listenSettings(node, given));
  // Listen URLs at an address that stays count with their values, which may be wider than ours.
  const compared = node.hasNewAddress ? [] : listening;
  // No flag of etcd's is shorter than `name`, unlike those of `bash -c` or `$(hostname -s)`.
  const pattern = ` --?(${compared.map(([name]) => `${name} [^ ]+|`).join("")}[a-z][a-z0-9-]{3,})| ETCD_CONFIG_FILE`;
  // The flag's own variable stays in force, so a unit may pass that on.
  const sameValues = ([name, urls]: [string, string]): string[] =>
    [urls, `$${variableOf(name)}`, `\${${variableOf(name)}}`].map((value) => `${name} ${value}`);
  const kept = [
    ...[...decidedFlags, "wal-dir", "discovery-insecure-transport", "discovery-fallback"],
    ...given.keys(),
    ...listening.flatMap((setting) => (node.hasNewAddress ? setting[0] : sameValues(setting))),
  ];
  const words = sh`{ ${settings}; } | tr -s '\\000\\t\\n\\042\\047\\134=' '[ *]'`;
  return sh`! ${words} | grep -aoE ${pattern} | sed 's/^ -*//' | grep -vxF "$(printf '%s\\n' ${kept})"`;
}

function hasCertificates(host: Host, node: EtcdNode, settings: Code): Code[] {
  const sides = [
    ["", node.clientUrls],
    ["peer-", node.peerUrls],
  ] as const;
  return sides
    .filter(([, urls]) => urls.some((url) => url.startsWith("https:")))
    .map(([side]) => [`${side}cert-file`, `${side}auto-tls`])
    .filter((names) => !names.some((name) => parseFlags(host.flags).has(name)))
    .map(
      (names) =>
        sh`{ ${settings}; } | grep -aqE ${names.map((name) => variableOf(name)).join("|")}`,
    );
}

/** Checks, before anything changes, that a machine is as the steps take it to be. */
export function machineCheck(site: Site, node: EtcdNode, needs: readonly Need[]): ShellStep {
  const { version } = site;
  const host = hostOf(site.hosts, node);
  const { settings, demands: ofPlatform = [] } = platformOf(host);
  const runsEtcd = settings !== undefined || needs.includes("etcd");
  const demands: [Code, string][] = [
    [sh`command -v flock > /dev/null`, "flock is missing"],
    ...ofPlatform,
  ];
  if (runsEtcd)
    demands.unshift([
      sh`${host.program} --version | grep -qF ${`Version: ${version}.`}`,
      `etcd is not ${version}`,
    ]);
  // A plan that was made without the secret or the token may not have seen it.
  if (runsEtcd && host.hasAgent)
    demands.push([
      sh`! grep -qs secretId ${host.dataDir}/member/${agentRecordName}`,
      "this node has a secret, which plain etcd cannot use: run muster recover instead",
    ]);
  if (needs.includes("restore"))
    demands.push([
      sh`${snapshotTool(site)} version | grep -qF ${`version: ${version}.`}`,
      `a restore needs ${snapshotToolOf(version)} ${version}`,
    ]);
  if (needs.includes("data"))
    demands.push([holdsMember(host), "plan again with the right --data-dir and --wal-dir"]);
  else if (needs.includes("vacant"))
    demands.push([
      isUnlocked(host),
      "an etcd runs on this data dir: check the machine and --data-dir, and stop it yourself if it is no member",
    ]);
  if (needs.includes("muster") || !settings)
    demands.push([
      sh`muster --version > /dev/null`,
      `muster moves old data aside and changes settings: ${howToGetMuster(site)}`,
    ]);
  if (settings) {
    demands.push([
      dropsNothing(host, node, settings),
      "plan again with the settings above as flags after --",
    ]);
    for (const demand of hasCertificates(host, node, settings))
      demands.push([demand, "plan again with the TLS flags of etcd after --"]);
  }
  const facts = [
    ...(runsEtcd ? [`it has etcd ${version}`] : []),
    ...(needs.includes("data") ? [`its data is in ${host.dataDir}`] : []),
    settings ? "the plan drops none of its settings" : "it runs etcd as the plan takes it to",
  ];
  const tests = demands.map(
    ([test, fix]) => sh`${test} || { printf '%s\\n' ${fix} >&2; exit 1; };`,
  );
  return stepOn(
    node,
    `Make sure ${spokenList(facts.map((fact) => `that ${fact}`))}.`,
    null,
    sh`(${tests})`,
  );
}
