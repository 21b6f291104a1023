import {
  type Bootstrap,
  bootstrapSettings,
  conflictingVariables,
  nodeSettings,
  parseFlags,
  toFlags,
  variableOf,
} from "../../../etcd/command-line.ts";
import { listenSettings } from "../../../etcd/listen.ts";
import type { EtcdNode } from "../../../etcd/member.ts";
import { type Code, sh } from "../../../text/shell.ts";
import type { Host } from "../site.ts";

/** Becomes etcd, without the variables that it would refuse beside these flags. */
export function execEtcd(host: Host, flags: readonly string[]): Code {
  const stale = ["--wal-dir", "--discovery-insecure-transport"];
  return sh`unset ${conflictingVariables([...stale, ...flags])}; exec ${host.program} ${flags}`;
}

/** The shell code that runs a node. One that stays put keeps the listen URLs of its environment. */
export function launch(host: Host, node: EtcdNode, how: Bootstrap): Code {
  const listening = listenSettings(node, parseFlags(host.flags));
  const flags = toFlags({
    ...nodeSettings(node, host),
    ...(node.hasNewAddress ? listening : {}),
    ...bootstrapSettings(node, how),
  });
  const defaults = Object.entries(node.hasNewAddress ? {} : listening).map(
    ([name, urls]) => sh`[ "$${variableOf(name)}" ] || export ${variableOf(name)}=${urls};`,
  );
  return sh`${[defaults, execEtcd(host, [...flags, ...host.flags])]}`;
}
