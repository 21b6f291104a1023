import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, chownSync, copyFileSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createNetwork } from "../faults/agents/network.ts";
import { toolOf } from "./etcd.ts";
import { root } from "./muster.ts";
import { serveZone } from "./name-server.ts";
import { output, run, start, until } from "./processes.ts";
import { pathOf } from "./programs.ts";
import { scratchDir } from "./scratch.ts";

// What an engine does, as far as a program can tell: namespaces, a read-only root, a user, volumes and names.
// The root has this machine's /usr in place of the base image.

const boot = `
  cd "$0"; mount -t tmpfs -o mode=755 none .; cd "$0"
  mkdir -p usr etc proc dev tmp var/tmp old
  for link in bin sbin lib lib64; do ln -s usr/$link $link; done
  mount --bind -o ro /usr usr
  mount --bind -o ro "$PROGRAMS" usr/local/bin
  [ ! -d usr/lib/systemd ] || mount -t tmpfs -o ro none usr/lib/systemd
  mount -t proc proc proc
  for device in null zero urandom; do touch dev/$device; mount --bind /dev/$device dev/$device; done
  mkdir dev/shm; mount -t tmpfs -o size=64m none dev/shm
  printf '%s\\n' "$RESOLVER" > etc/resolv.conf
  printf '%s\\n' "$HOSTS" > etc/hosts
  echo 'hosts: files dns' > etc/nsswitch.conf
  echo "$NAME" > /proc/sys/kernel/hostname
  eval "$MOUNTS"
  /usr/sbin/pivot_root . old; umount -l /old; mount -o remount,ro,bind /
  exec "$@"`;

/** A UDP socket on port 53 of a namespace, handed over to this process. */
async function nameSocketIn({ command }) {
  const script = `const socket = dgram.createSocket("udp4").bind(53, () => process.send("", socket, () => process.exit()))`;
  const [program, words] = command(process.execPath, "-e", script);
  const child = spawn(program, words.map(String), {
    stdio: ["ignore", "ignore", "inherit", "ipc"],
  });
  return (await once(child, "message"))[1];
}

/** A new volume, as a disk's root or an engine's copy of the image's folder. */
export function newVolume({ uid = 1000, gid = 1000, mode = 0o755, isDisk = false } = {}) {
  const folder = scratchDir();
  chownSync(folder, uid, gid);
  chmodSync(folder, mode);
  if (isDisk) mkdirSync(join(folder, "lost+found"), { mode: 0o700 });
  return folder;
}

/** A network with a name server, and the image's programs: the executable, and etcd's three. */
export async function createEngine(version) {
  const network = await createNetwork();
  const zone = {};
  serveZone(await nameSocketIn(network.hub), zone);
  const programs = newVolume({ uid: 0, gid: 0 });
  await output(process.execPath, [
    join(root, "dist/program/pack.js"),
    "--out",
    `${programs}/muster`,
  ]);
  for (const tool of ["etcd", "etcdctl", ...(version === "3.4" ? [] : ["etcdutl"])])
    copyFileSync(toolOf(version, tool), join(programs, tool));
  const hosts = new Map();

  /** Starts a container, each time at a new address. `mounts` maps paths to folders, or to "tmpfs". */
  async function startContainer({
    hostname,
    names = [],
    resolver = "",
    user,
    env,
    mounts,
    command,
  }) {
    if (!hosts.has(hostname)) hosts.set(hostname, await network.addHost(hostname));
    const host = hosts.get(hostname);
    const address = network.newAddress();
    await host.setAddress(address);
    for (const name of names) zone[name] = address;
    const [uid, gid] = user.split(":");
    const variables = {
      PATH: "/usr/local/bin:/usr/bin:/bin",
      HOME: "/",
      HOSTNAME: hostname,
      ...env,
    };
    const asUser = (words) => [
      ...["setpriv", `--reuid=${uid}`, `--regid=${gid}`, "--clear-groups", "--no-new-privs"],
      ...["env", "-i", ...Object.entries(variables).map((pair) => pair.join("=")), ...words],
    ];
    const mountLines = Object.entries(mounts).map(
      ([path, source]) =>
        `mkdir -p .${path}; mount ${source === "tmpfs" ? "-t tmpfs none" : `--bind ${source}`} .${path}`,
    );
    const namespaces = ["--pid", "--mount", "--uts"];
    const process = start(
      ...host.command(
        ...[pathOf("unshare"), ...namespaces, "--kill-child"],
        ...["sh", "-ec", boot, scratchDir(), ...asUser(command)],
      ),
      {
        tail: "stdout",
        env: {
          ...{ PROGRAMS: programs, NAME: hostname, MOUNTS: mountLines.join("\n") },
          RESOLVER: `nameserver ${network.hub.address}\n${resolver}`,
          HOSTS: `127.0.0.1 localhost\n${address} ${names[0] ?? ""} ${hostname}`,
        },
      },
    );
    const firstPid = () =>
      readFileSync(`/proc/${process.pid}/task/${process.pid}/children`, "utf8").trim();
    const container = {
      ...{ hostname, address, process },
      /** As `docker exec`: no shell, and the container's user and variables. */
      exec: (...words) =>
        run(pathOf("nsenter"), [
          ...[...namespaces, "--net", `--target=${firstPid()}`],
          ...asUser(words),
        ]),
      /** The output of a command that must succeed. */
      async ok(...words) {
        const { code, stdout, stderr } = await container.exec(...words);
        if (code !== 0) throw new Error(`${words.join(" ")}: ${code}\n${stdout}${stderr}`);
        return stdout;
      },
      /** Sends SIGTERM to PID 1, and resolves to its exit code. It throws once the grace period is over. */
      async stop(seconds) {
        globalThis.process.kill(Number(firstPid()), "SIGTERM");
        await until(() => process.hasExited, `${hostname} to stop`, seconds * 1000);
        for (const name of names) delete zone[name];
        return process.exited;
      },
    };
    return container;
  }
  return { zone, startContainer, outside: (...words) => run(...network.hub.command(...words)) };
}
