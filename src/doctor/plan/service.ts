import { retried } from "../etcdctl.ts";
import { type Code, sh, type Word } from "../shell.ts";
import { isUnlocked } from "../steps/commands.ts";
import type { Hosts } from "./model.ts";

/** The commands that run etcd on one machine. */
export interface Service {
  /** Prints whatever holds etcd's present flags and variables. */
  settings: Code;
  start(launch: Code): Code;
  isStarted: Code;
  stop: Code;
  /** Stops it for good. */
  disable: Code;
  isStopped: Code;
  /** Follows a command that made files, and gives them to the user that etcd runs as. */
  handOver: Word;
}

function underSystemd(host: Hosts, name: string, unitDir: string): Service {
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
    settings: sh`${show("ExecStart")}; ${show("Environment")}; grep -hsv '^ *#' ${script} $(${show("EnvironmentFiles")} | cut -d' ' -f1)`,
    start: (launch) =>
      sh`(umask 022 && mkdir -p ${folder} && printf '%s\\n' ${launch.code} > ${script} && printf '%s\\n' ${lines} > ${dropIn}) && systemctl daemon-reload && systemctl enable ${unit} && systemctl --no-block start ${unit}`,
    isStarted: sh`${show("ExecStart")} | grep -qF ${script} && ! ${isUnlocked(host.dataDir)}`,
    stop: sh`systemctl stop ${unit}`,
    disable: sh`systemctl disable --now ${unit}`,
    isStopped: sh`[ "$(${show("MainPID")})" = 0 ] && ${isUnlocked(host.dataDir)}`,
    handOver: sh`${give(host.dataDir)}${host.walDir ? give(host.walDir) : []}`,
  };
}

function byHand({ dataDir }: Hosts): Service {
  // Only the etcd that has this db open, since a machine may run several.
  const pids = sh`$(for p in $(grep -ls '^etcd' /proc/[0-9]*/comm | cut -d/ -f3); do for f in /proc/$p/fd/*; do [ ! "$f" -ef ${dataDir}/member/snap/db ] || echo $p; done; done | uniq)`;
  const stop = sh`for e in ${pids}; do kill $e; done; ${retried(isUnlocked(dataDir))}`;
  return {
    settings: sh`for e in ${pids}; do cat /proc/$e/cmdline; done; env | grep ^ETCD_`,
    start: (launch) =>
      sh`(nohup sh -c ${launch.code} >> ${dataDir}/muster-etcd.log 2>&1 < /dev/null &)`,
    isStarted: sh`! ${isUnlocked(dataDir)}`,
    stop,
    disable: stop,
    isStopped: isUnlocked(dataDir),
    handOver: [],
  };
}

/** The commands for one node's machine. */
export function serviceOf(host: Hosts): Service {
  return host.systemd ? underSystemd(host, host.systemd.unit, host.systemd.unitDir) : byHand(host);
}
