import { usualAgentUnit } from "../../../etcd/agent-unit.ts";
import { type Code, sh, type Word } from "../../../text/shell.ts";
import { configureAndThen } from "../configure.ts";
import { type Host, isUnlocked } from "../site.ts";
import { launch } from "./own-command.ts";
import { byDataDir, type Platform } from "./platform.ts";

function propertyOf(unit: Word, property: string): Code {
  return sh`systemctl show -p ${property} --value ${unit}`;
}

function exists(unit: Word): Code {
  return sh`systemctl cat ${unit} > /dev/null`;
}

/** Succeeds if `muster run` is in the unit's command, in a script that this names, or in its process. */
function runsAgent(unit: string): Code {
  const command = propertyOf(unit, "ExecStart");
  const scripts = sh`grep -hIsv '^ *#' /dev/null $(${command} | tr ' =' '\\n\\n' | grep '^/')`;
  const running = sh`cat "/proc/$(${propertyOf(unit, "MainPID")})/cmdline" 2> /dev/null | tr '\\000' ' '`;
  return sh`{ ${command}; ${scripts}; ${running}; } | grep -qE ${`(muster|cli/main.js)["']? +run `}`;
}

// The flags of a program that starts etcd, as in `bash --login`, are not etcd's.
const withoutWrapper = String.raw`/argv\[]=([^ ]*\/)?((ba|da)?sh|env|sudo|nice|ionice|chrt|taskset|numactl) /{s/[ /"]etcd[^ /]* +([-$])/\n\1/;s/.*\n/ /}`;

/** A unit whose command line is replaced by a drop-in. */
export function underSystemd(host: Host, name: string, unitDir: string): Platform {
  const unit = name.endsWith(".service") ? name : `${name}.service`;
  const folder = `${unitDir}/${unit}.d`;
  const [script, dropIn] = [`${folder}/muster.sh`, `${folder}/zz-muster.conf`];
  const show = (property: string): Code => propertyOf(unit, property);
  const agentFix = `${unit} runs Muster's agent: plan again with --platform agent`;
  // Replacing ExecStart is the only way to be rid of old flags; the script spares systemd's quoting.
  // A node that systemd restarts while it waits in discovery can never register again.
  const lines = ["[Service]", "ExecStart=", `ExecStart=/bin/sh ${script}`, "TimeoutStartSec=0"];
  const give = (path: string): Code =>
    sh` && { [ ! -e ${path} ] || chown -RH "$(${show("User")} | grep . || id -un):" ${path}; }`;
  return {
    settings: sh`${show("ExecStart")} | sed -E ${withoutWrapper}; ${show("Environment")}; grep -hsv '^ *#' ${script} $(${show("EnvironmentFiles")} | cut -d' ' -f1)`,
    demands: [
      [exists(unit), "there is no such unit"],
      [sh`! ${runsAgent(unit)}`, agentFix],
    ],
    start: ({ node, how }) =>
      sh`{ ! ${runsAgent(unit)} || ! echo ${agentFix} >&2; } && (umask 022 && mkdir -p ${folder} && printf '%s\\n' ${launch(host, node, how).code} > ${script} && printf '%s\\n' ${lines} > ${dropIn}) && systemctl daemon-reload && systemctl enable ${unit} && systemctl --no-block start ${unit}`,
    isStarted: sh`${show("ExecStart")} | grep -qF ${script} && ! ${isUnlocked(host)}`,
    stop: sh`systemctl stop ${unit}`,
    disable: sh`systemctl disable --now ${unit}`,
    isStopped: sh`[ "$(${show("MainPID")})" = 0 ] && ${isUnlocked(host)}`,
    giveToOwner: sh`${give(host.dataDir)}${host.walDir ? give(host.walDir) : []}`,
  };
}

/** A unit that keeps its own command and settings. */
export function underUnit(host: Host, name: string | null): Platform {
  const usual = host.hasAgent ? usualAgentUnit : "etcd";
  const unit: Word = name ?? { code: `"\${UNIT:-${usual}}"` };
  // Where nobody has read the node's files, systemd is asked for them.
  const unitFiles = ["--unit", unit];
  const isUnread = !host.settings?.files.length && !host.settings?.values;
  return {
    ...byDataDir(host),
    demands: [[exists(unit), "there is no such unit"]],
    files: unitFiles,
    start: (operation) => {
      const start = sh`systemctl daemon-reload && systemctl --no-block ${operation.isRestart ? "restart" : "start"} ${unit}`;
      const asksSystemd = isUnread && (!host.isSeen || operation.how.kind === "discover");
      const place = asksSystemd ? unitFiles : undefined;
      return configureAndThen(host, operation, start, place) ?? start;
    },
    stop: sh`systemctl stop ${unit}`,
    stopHint: [
      ...(name ? [] : [`If its unit is not called ${usual}, set UNIT first.`]),
      ...(host.hasAgent ? [] : ["Stop any unit that requires it too, or that starts it again."]),
    ].join(" "),
    disable: sh`systemctl disable --now ${unit}`,
  };
}
