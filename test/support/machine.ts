import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { onTestFailed } from "vitest";
import { expectClearScreen } from "./first-screen.ts";
import { musterScript } from "./muster.ts";
import { run, start, until } from "./processes.ts";
import { pathOf } from "./programs.ts";
import { scratchDir } from "./scratch.ts";

// Every place where the doctor looks is empty, so that it finds only what the test put there.
const boot = `
  mount -t overlay overlay -o lowerdir=/etc,upperdir=$0/etc,workdir=$0/work /etc
  for folder in /etc/systemd /etc/default /etc/kubernetes /etc/rancher /lib/systemd/system /usr/lib/systemd/system /usr/local/lib/systemd /run /var/lib /var/log; do
    case $folder in /etc/*) mkdir -p $folder ;; esac
    [ ! -d $folder ] || mount -t tmpfs -o mode=755 none $folder
  done
  echo $1 > /proc/sys/kernel/hostname
  echo booted
  while :; do sleep 1000 & wait; done`;

/** Debian's unit, as far as it bears on etcd's settings. */
export const debianUnit = `[Service]
Environment=DAEMON_ARGS=
Environment=ETCD_NAME=%H
Environment=ETCD_DATA_DIR=/var/lib/etcd/default
EnvironmentFile=-/etc/default/%p
ExecStart=/usr/bin/env etcd $DAEMON_ARGS
`;

/** A machine with its own processes, /etc and /var, and stand-ins for systemd and the kubelet. It shares loopback, unless it is put on a host of a test network. */
export async function bootMachine(version, name, host?) {
  const home = scratchDir();
  for (const folder of ["etc", "work", "bin"]) mkdirSync(join(home, folder));
  writeFileSync(join(home, "bin/muster"), musterScript, {
    mode: 0o755,
  });
  const tools = [
    join(home, "bin"),
    join(import.meta.dirname, "machine"),
    dirname(pathOf(`etcd-${version}`)),
  ];
  const env = { PATH: [...tools, process.env.PATH].join(":"), HOME: home };
  const namespaces = ["--pid", "--mount", "--uts"];
  const onHost = host?.command ?? ((program, ...words) => [program, words]);
  const holder = start(
    ...onHost(
      pathOf("unshare"),
      ...namespaces,
      "--kill-child",
      "--mount-proc",
      "sh",
      "-ec",
      boot,
      home,
      name,
    ),
  );
  await holder.logged(/booted/);
  const init = readFileSync(`/proc/${holder.pid}/task/${holder.pid}/children`, "utf8").trim();
  const entry = [...namespaces, ...(host ? ["--net"] : []), `--target=${init}`];
  const trySh = (command, options = {}) =>
    run(pathOf("nsenter"), [...entry, "sh", "-c", `cd; ${command}`], {
      ...options,
      env: { ...env, ...options.env },
    });
  let lastReport = "";
  onTestFailed(() => console.error(`--- the doctor on ${name}\n${lastReport.slice(0, 6000)}`));
  const machine = {
    home,
    trySh,
    /** Writes a program that stands in for ssh to this machine, and returns its path. */
    ssh() {
      const enter = `env -i 'PATH=${env.PATH}' 'HOME=${home}' LANG=C.UTF-8 ${pathOf("nsenter")} ${entry.join(" ")}`;
      const script = `#!/bin/sh\nfor command; do :; done\nexec ${enter} sh -c "cd; $command"\n`;
      writeFileSync(join(home, "ssh"), script, { mode: 0o755 });
      return join(home, "ssh");
    },
    /** Runs a command that must succeed. */
    async sh(command, options?) {
      const { code, stdout, stderr } = await trySh(command, options);
      if (code !== 0)
        throw new Error(`${command}\nexited with ${code}\n${(stdout + stderr).slice(-3000)}`);
      return stdout;
    },
    write: (path, text) =>
      machine.sh(`mkdir -p ${dirname(path)} && cat > ${path}`, { input: text }),
    async unit(unit, text, folder = "/etc/systemd/system") {
      await machine.write(`${folder}/${unit}.service`, text);
      await machine.sh(`systemctl enable ${unit} && systemctl start ${unit}`);
    },
    restart: (unit = "etcd") => machine.sh(`systemctl stop ${unit} && systemctl start ${unit}`),
    logged: (unit, pattern) =>
      until(
        async () => pattern.test(await machine.sh(`journalctl --unit=${unit}`)),
        `${pattern} from ${unit}`,
      ),
    /** Plain `muster doctor`, with its exit code and the report on its first node. */
    async doctor(flags = "") {
      const { code, stdout, stderr } = await trySh(`muster doctor --json ${flags}`);
      lastReport = stdout + stderr;
      const report = JSON.parse(stdout);
      expectClearScreen(report);
      return {
        code,
        ...report,
        own: report.nodes[0],
        codes: report.findings.map((each) => each.code),
      };
    },
    /** Runs each printed command as it is. */
    async follow(steps, options?) {
      for (const { command } of steps) if (command) await machine.sh(command, options);
    },
  };
  return machine;
}

/** A node's settings as the lines of an environment file. */
export function variablesOf(node, settings = {}) {
  return Object.entries({
    LISTEN_PEER_URLS: node.peerUrl,
    INITIAL_ADVERTISE_PEER_URLS: node.peerUrl,
    LISTEN_CLIENT_URLS: node.clientUrl,
    ADVERTISE_CLIENT_URLS: node.clientUrl,
    HEARTBEAT_INTERVAL: 50,
    ELECTION_TIMEOUT: 600,
    ...settings,
  })
    .map(([name, value]) => `ETCD_${name}="${value}"\n`)
    .join("");
}

/** A machine on which Debian's package has started a node with these settings. */
export async function debianMachine(node, settings = {}) {
  const machine = await bootMachine(node.version, node.name);
  await machine.write("/etc/default/etcd", variablesOf(node, settings));
  await machine.unit("etcd", debianUnit, "/lib/systemd/system");
  return machine;
}
