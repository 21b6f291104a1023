import {
  type Bootstrap,
  bootstrapSettings,
  conflictingVariables,
  listenSettings,
  nodeSettings,
  parseFlags,
  toFlags,
  variableOf,
} from "../../etcd/command-line.ts";
import type { EtcdNode } from "../../etcd/member.ts";
import { type Code, sh, type Word } from "../../text/shell.ts";
import { type Host, isUnlocked, retried } from "./site.ts";

/** The commands that run etcd on one machine. A null command is done by hand. */
export interface Platform {
  /** Prints whatever holds etcd's present flags and variables. */
  settings: Code;
  start(node: EtcdNode, how: Bootstrap): Code | null;
  isStarted: Code;
  stop: Code | null;
  /** Stops it for good. */
  disable: Code | null;
  isStopped: Code;
  /** Lists what would start it again. */
  dependants?: Code | null;
  /** Follows a command that made files, and gives them to the user that etcd runs as. */
  giveToOwner: Word;
}

/** Becomes etcd, without the variables that it would refuse beside these flags. */
export function execEtcd(host: Host, flags: readonly string[]): Code {
  const stale = ["--wal-dir", "--discovery-insecure-transport"];
  return sh`unset ${conflictingVariables([...stale, ...flags])}; exec ${host.program} ${flags}`;
}

/** The shell code that runs a node. One that stays put keeps the listen URLs of its environment. */
function launch(host: Host, node: EtcdNode, how: Bootstrap): Code {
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

// The flags of a program that starts etcd, as in `bash --login`, are not etcd's.
const withoutWrapper = String.raw`/argv\[]=([^ ]*\/)?((ba|da)?sh|env|sudo|nice|ionice|chrt|taskset|numactl) /{s/[ /"]etcd[^ /]* +([-$])/\n\1/;s/.*\n/ /}`;

function underSystemd(host: Host, name: string, unitDir: string): Platform {
  const unit = name.endsWith(".service") ? name : `${name}.service`;
  const folder = `${unitDir}/${unit}.d`;
  const [script, dropIn] = [`${folder}/muster.sh`, `${folder}/zz-muster.conf`];
  const show = (property: string): Code => sh`systemctl show -p ${property} --value ${unit}`;
  // Replacing ExecStart is the only way to be rid of old flags; the script spares systemd's quoting.
  // A node that systemd restarts while it waits in discovery can never register again.
  const lines = ["[Service]", "ExecStart=", `ExecStart=/bin/sh ${script}`, "TimeoutStartSec=0"];
  const give = (path: string): Code =>
    sh` && { [ ! -e ${path} ] || chown -RH "$(${show("User")} | grep . || id -un):" ${path}; }`;
  return {
    settings: sh`${show("ExecStart")} | sed -E ${withoutWrapper}; ${show("Environment")}; grep -hsv '^ *#' ${script} $(${show("EnvironmentFiles")} | cut -d' ' -f1)`,
    start: (node, how) =>
      sh`(umask 022 && mkdir -p ${folder} && printf '%s\\n' ${launch(host, node, how).code} > ${script} && printf '%s\\n' ${lines} > ${dropIn}) && systemctl daemon-reload && systemctl enable ${unit} && systemctl --no-block start ${unit}`,
    isStarted: sh`${show("ExecStart")} | grep -qF ${script} && ! ${isUnlocked(host)}`,
    stop: sh`systemctl stop ${unit}`,
    disable: sh`systemctl disable --now ${unit}`,
    isStopped: sh`[ "$(${show("MainPID")})" = 0 ] && ${isUnlocked(host)}`,
    giveToOwner: sh`${give(host.dataDir)}${host.walDir ? give(host.walDir) : []}`,
  };
}

function underNohup(host: Host): Platform {
  const { dataDir } = host;
  // Only the etcd that has this db open, since a machine may run several.
  const pids = sh`$(for p in $(grep -ls '^etcd' /proc/[0-9]*/comm | cut -d/ -f3); do for f in /proc/$p/fd/*; do [ ! "$f" -ef ${dataDir}/member/snap/db ] || echo $p; done; done | uniq)`;
  const stop = sh`for e in ${pids}; do kill $e; done; ${retried(isUnlocked(host))}`;
  return {
    settings: sh`for e in ${pids}; do cat /proc/$e/cmdline; done; env | grep ^ETCD_`,
    start: (node, how) =>
      sh`(nohup sh -c ${launch(host, node, how).code} >> ${dataDir}/muster-etcd.log 2>&1 < /dev/null &)`,
    isStarted: sh`! ${isUnlocked(host)}`,
    stop,
    disable: stop,
    isStopped: isUnlocked(host),
    giveToOwner: [],
  };
}

function byHand(host: Host, name: string | null, isContainer: boolean): Platform {
  const unit: Word = name ?? { code: `"\${UNIT:-etcd}"` };
  const unlessContainer = (command: Code): Code | null => (isContainer ? null : command);
  return {
    ...underNohup(host),
    start: () => unlessContainer(sh`systemctl daemon-reload && systemctl --no-block start ${unit}`),
    stop: unlessContainer(sh`systemctl stop ${unit}`),
    disable: unlessContainer(sh`systemctl disable --now ${unit}`),
    dependants: unlessContainer(sh`systemctl list-dependencies --reverse ${unit}`),
  };
}

/** The commands for one node's machine. */
export function platformOf(host: Host): Platform {
  const { supervisor } = host;
  if (supervisor.kind === "nohup") return underNohup(host);
  return supervisor.kind === "systemd"
    ? underSystemd(host, supervisor.unit, supervisor.unitDir)
    : byHand(host, supervisor.unit, supervisor.container);
}
