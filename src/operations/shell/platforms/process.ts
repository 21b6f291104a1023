import { movedSettings } from "../../../etcd/address-move.ts";
import { toFlags, variableOf, withoutFlags } from "../../../etcd/command-line.ts";
import { secretVariables } from "../../../secret/secret.ts";
import { type Code, sh, variable, type Word } from "../../../text/shell.ts";
import type { StartOperation } from "../../operation.ts";
import { changeFor, configureAndThen } from "../configure.ts";
import { dataDirOf, type Host } from "../site.ts";
import { stopCommand } from "../stop-command.ts";
import type { Invocation } from "../supervisor.ts";
import { launch } from "./own-command.ts";
import { byDataDir, type Platform } from "./platform.ts";

/** Only the etcd that has this db open, since a machine may run several. */
function holdersOf(host: Host): Code {
  return sh`$(for p in $(grep -ls '^etcd' /proc/[0-9]*/comm | cut -d/ -f3); do for f in $(ls /proc/$p/fd 2> /dev/null); do [ ! /proc/$p/fd/$f -ef ${dataDirOf(host)}/member/snap/db ] || echo $p; done; done | uniq)`;
}

function inBackground(host: Host, command: Word, log: string | null = null): Code {
  return sh`nohup ${command} >> ${log ?? sh`${dataDirOf(host)}/muster-etcd.log`} 2>&1 < /dev/null &`;
}

/** No supervisor, and a command line of the steps' own. */
export function underNohup(host: Host): Platform {
  const pids = holdersOf(host);
  return {
    ...byDataDir(host),
    settings: sh`for e in ${pids}; do cat /proc/$e/cmdline; done; env | grep '^ETCD_'`,
    start: ({ node, how }) =>
      sh`(${inBackground(host, sh`sh -c ${launch(host, node, how).code}`)})`,
    stop: stopCommand(host),
    giveToOwner: [],
  };
}

/** A password is never printed: a variable of the operator's shell takes its place. */
function withoutPasswords(words: readonly string[]): Word[] {
  return words.map((word, index) => {
    const previous = words[index - 1] ?? "";
    if (/^-[\w-]*password$/.test(previous)) return variable("PASSWORD");
    const [, head] =
      /^(-[\w-]*password=|(?:--user|ETCDCTL_USER)=[^:]*:|\w+PASSWORD=)/.exec(word) ??
      (previous === "--user" ? /^([^:]*:)/.exec(word) : null) ??
      [];
    return head ? sh`${head}${variable("PASSWORD")}` : word;
  });
}

/** The same program with a start's change on its command line. */
function changed(host: Host, invocation: Invocation, operation: StartOperation): Invocation {
  const { words, variables } = invocation;
  const { set: wanted, unset } = changeFor(host, operation);
  const moved = operation.move && movedSettings(host.settings?.values ?? {}, operation.move);
  const set = { ...moved, ...wanted };
  if (host.hasAgent) {
    const old = host.settings?.values?.discovery;
    const renew = (text: string): string => (text === old && set.discovery) || text;
    const renewed = Object.entries(variables).map(([name, value]) => [name, renew(value)]);
    return { ...invocation, words: words.map(renew), variables: Object.fromEntries(renewed) };
  }
  const names = [...Object.keys(set), ...unset];
  const kept = Object.entries(variables).filter(
    ([name]) => !names.some((flag) => variableOf(flag) === name),
  );
  return {
    ...invocation,
    words: [...withoutFlags(words, names), ...toFlags(set)],
    variables: Object.fromEntries(kept),
  };
}

function startAgain(host: Host, { words, variables, directory, process, log }: Invocation): Code {
  const asUser = process?.uid
    ? sh`$([ "$(id -u)" != 0 ] || echo setpriv --reuid=${String(process.uid)} --regid=${String(process.gid)} --init-groups)`
    : [];
  const assignments = Object.entries(variables).map(([name, value]) => `${name}=${value}`);
  const command = [
    asUser,
    assignments.length > 0 ? "env" : [],
    // The agent refuses both at once, and the operator's shell may have this one.
    secretVariables.file in variables ? ["-u", secretVariables.text] : [],
    withoutPasswords([...assignments, ...words]),
  ];
  return sh`(cd ${directory ?? "."} || exit; ${inBackground(host, command, log)})`;
}

/** A program that somebody started by hand, or from a script. */
export function underProcess(host: Host, invocation: Invocation): Platform {
  const { process } = invocation;
  const stop = stopCommand(host, host.hasAgent && process ? ["--agent", String(process.pid)] : []);
  return {
    ...byDataDir(host),
    start: (operation) =>
      host.settings?.files.length
        ? configureAndThen(host, operation, startAgain(host, invocation))
        : startAgain(host, changed(host, invocation, operation)),
    stop,
    stopHint: "If another program would start it again, stop that first.",
  };
}
