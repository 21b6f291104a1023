import { realpath } from "node:fs/promises";
import type { NodeSettings } from "../agent/index.ts";
import { usualAgentUnit } from "../etcd/agent-unit.ts";

/** The agent's unit. */
export const unitName = `${usualAgentUnit}.service`;

/** Where the unit reads its token's URL, its secret, etcd's variables and any password. */
export const variablesPath = `/etc/default/${usualAgentUnit}`;

/** Whether systemd takes a path as a unit's program. No escape lets these characters through. */
export function canSystemdStart(path: string): boolean {
  return !/["'\\\p{Cc}]/u.test(path);
}

/** One word of a unit's command, which systemd would otherwise split, unescape and expand. It expands no variable in the first. */
function unitWord(text: string, index: number): string {
  const word = /^[\w@%+=:,./[\]-]+$/.test(text) ? text : JSON.stringify(text);
  return word.replace(index === 0 ? /%/g : /[%$]/g, "$&$&");
}

/**
 * etcd's folders, and where their links lead, as systemd follows none when it looks for mounts. The
 * snapshot folder is not one: nodes may share it, and its failure would then keep all of them down.
 */
export async function foldersToMount({
  dataDir,
  walDir,
}: Pick<NodeSettings, "dataDir" | "walDir">): Promise<string[]> {
  const folders = walDir ? [dataDir, walDir] : [dataDir];
  const targets = await Promise.all(folders.map((each) => realpath(each).catch(() => each)));
  return [...new Set([...folders, ...targets])];
}

/** This setting knows no `\n` and no variables, so a path is cut before a name with a control character. */
function mountLine(folder: string): string {
  const path = folder.replace(/[^/]*\p{Cc}.*/su, "").replaceAll("%", "%%");
  const word = /^[\w/.%-]+$/.test(path) ? path : `"${path.replace(/["\\]/g, "\\$&")}"`;
  return `RequiresMountsFor=${word}\n`;
}

/** The unit that runs a command as the agent, once these folders are mounted. */
export function unitText(
  command: readonly string[],
  user: string,
  folders: readonly string[] = [],
): string {
  return `# Written by \`muster install\`, which replaces it when it runs again. Put changes into a drop-in.
[Unit]
Description=etcd, under Muster's agent
Wants=network-online.target
After=network-online.target basic.target
${folders.map(mountLine).join("")}# So that the boot does not wait for a quorum.
DefaultDependencies=no
Conflicts=shutdown.target
Before=shutdown.target
StartLimitIntervalSec=0

[Service]
Type=notify
NotifyAccess=all
User=${user}
# It has the token's URL, and all else that only root may read.
EnvironmentFile=${variablesPath}
# For the certificates that the agent issues.
RuntimeDirectory=${usualAgentUnit}
RuntimeDirectoryMode=0700
ExecStart=${command.map(unitWord).join(" ")}
TimeoutStartSec=0
# The agent exits with 0 on SIGHUP, which renewal hooks send.
Restart=always
RestartSec=10
# On SIGTERM, an agent with --leave-on-stop would leave its cluster.
RestartKillSignal=SIGINT
KillMode=mixed
# The agent starts a killed etcd again. By default, systemd would stop the unit.
OOMPolicy=continue
LimitNOFILE=65536

[Install]
WantedBy=multi-user.target
`;
}
