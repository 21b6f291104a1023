import {
  appendFileSync,
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { snapshotToolOf } from "../../../src/etcd/snapshot-tool.ts";
import { toolOf } from "../../support/etcd.ts";
import { output, start, until } from "../../support/processes.ts";
import { pathOf } from "../../support/programs.ts";
import { scratchDir } from "../../support/scratch.ts";
import { wrongClock } from "../../support/wrong-clock.ts";
import { etcdClient } from "./etcd-client.ts";
import { agentLogin } from "./users.ts";

export const [clientPort, peerPort] = [2379, 2380];
export const deadAfter = 3000;
const restartDelay = 1000;
// etcd wants a port even here, and makes the socket in its working folder.
const socket = "localhost:1";

export const startAll = (machines) => Promise.all(machines.map(({ start }) => start()));
export const killAll = (machines) => Promise.all(machines.map(({ kill }) => kill()));

function signalGroup(pid, signal) {
  try {
    process.kill(-pid, signal);
  } catch (error) {
    if (error.code !== "ESRCH") throw error;
  }
}

/** etcd 3.4 will not start where a killed one has left its socket. */
function wrapEtcd(folder, version) {
  const path = join(folder, "etcd");
  const script = `[ "$1" = --version ] || rm -f ${socket}\nexec '${pathOf(`etcd-${version}`)}' "$@"`;
  writeFileSync(path, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  const tool = snapshotToolOf(version);
  symlinkSync(toolOf(version, tool), join(folder, tool));
  return path;
}

function runArgs(
  { name, dataDir, clientUrl, peerUrl, cert, key },
  etcd,
  { url, authority, snapshots, quota },
) {
  const tls = (prefix) => [
    ...[`--${prefix}cert-file`, cert, `--${prefix}key-file`, key],
    ...[`--${prefix}trusted-ca-file`, authority.operator.ca, `--${prefix}client-cert-auth`],
  ];
  return [
    ...["run", url, "--name", name, "--data-dir", dataDir],
    ...["--peer-url", peerUrl, "--client-url", clientUrl, "--etcd", etcd],
    ...["--snapshot-to", snapshots, "--snapshot-every", "3s", "--snapshot-keep", "3"],
    ...["--dead-after", `${deadAfter}ms`, "--on-stale", "archive", "--"],
    ...[
      "--listen-client-urls",
      `${clientUrl},unixs://${socket}`,
      ...(authority.nextSecret ? [] : [...tls(""), ...tls("peer-")]),
    ],
    `--quota-backend-bytes=${quota}`,
    // Low, so that data dirs come to hold snapshots.
    ...["--snapshot-count", "1000"],
    // Agents log in at every turn, ten times a second between them.
    ...["--bcrypt-cost", "4"],
  ];
}

/** A host with a disk, whose agent is restarted whenever it exits, as by systemd. */
export async function createMachine(name, site) {
  const { network, authority, program, logs } = site;
  const host = await network.addHost(name);
  const folder = scratchDir();
  const disk = join(folder, "disk");
  const logFile = join(logs, `${name}.log`);
  mkdirSync(disk);
  const etcd = wrapEtcd(folder, site.version);
  const clock = wrongClock();
  const env = { ...clock.env, ...agentLogin(name) };
  let agent = null;
  let restart = null;
  let isOn = false;
  let isScrapped = false;
  let copies = 0;

  const signal = (name) => agent?.hasExited === false && signalGroup(agent.pid, name);

  function launch() {
    const log = openSync(logFile, "a");
    const command = host.command(process.execPath, program, ...runArgs(machine, etcd, site));
    const started = start(...command, {
      cwd: folder,
      env: { ...env, ...authority.env, TMPDIR: folder },
      stdio: ["ignore", log, log],
      quiet: true,
    });
    closeSync(log);
    agent = started;
    started.exited.then((ending) => {
      signalGroup(started.pid, "SIGKILL");
      if (!isOn || isScrapped) return;
      appendFileSync(logFile, `the agent exited with ${ending}\n`);
      restart = setTimeout(() => isScrapped || launch(), restartDelay);
    });
  }

  async function switchOff(end) {
    isOn = false;
    clearTimeout(restart);
    await end();
  }

  const machine = {
    name,
    address: "",
    peerUrl: "",
    clientUrl: "",
    clock,
    get isOn() {
      return isOn;
    },
    dataDir: join(disk, "etcd"),
    cert: join(folder, "cert.pem"),
    key: join(folder, "key.pem"),
    client: etcdClient(join(folder, socket), authority.operator),
    cut: host.cut,
    start() {
      if (isOn || isScrapped) return;
      isOn = true;
      launch();
    },
    /** Resolves when the agent has made its first decision. */
    startAndDecide() {
      const { size } = statSync(logFile);
      machine.start();
      return until(() => readFileSync(logFile).includes('"decision":', size), `${name} to decide`);
    },
    /** Resolves when the agent next logs this decision. */
    decides(kind, within) {
      const { size } = statSync(logFile);
      return until(
        () => readFileSync(logFile).includes(`"decision":"${kind}"`, size),
        kind,
        within,
      );
    },
    kill: () => switchOff(() => agent?.kill()),
    stop: () => switchOff(() => agent?.stop()),
    /** For good, even if a fault is still under way. */
    scrap() {
      isScrapped = true;
      return machine.kill();
    },
    pause: () => signal("SIGSTOP"),
    resume: () => signal("SIGCONT"),
    async moveTo(address) {
      const [peerUrl, clientUrl] = [peerPort, clientPort].map(
        (port) => `https://${address}:${port}`,
      );
      Object.assign(machine, { address, peerUrl, clientUrl });
      await Promise.all([host.setAddress(address), authority.issue(machine)]);
    },
    /** Of one instant, as a volume's snapshot is. */
    async copyDisk() {
      const copy = join(folder, `copy-${copies++}`);
      machine.pause();
      await output("cp", ["-a", "--sparse=always", disk, copy]).finally(machine.resume);
      return copy;
    },
    /** With a copy of a copy, or with an empty one. */
    async replaceDisk(copy?) {
      rmSync(disk, { recursive: true });
      if (copy) await output("cp", ["-a", copy, disk]);
      else mkdirSync(disk);
    },
    /** Each holds over 100 MB of preallocated log. */
    dropArchives() {
      const { dataDir } = machine;
      for (const entry of existsSync(dataDir) ? readdirSync(dataDir) : [])
        if (entry.startsWith("muster-wiped-")) rmSync(join(dataDir, entry), { recursive: true });
    },
  };
  onTestFinished(machine.scrap);
  await machine.moveTo(network.newAddress());
  return machine;
}
