import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFailed, onTestFinished } from "vitest";
import { makeCertificates } from "../../support/certificates.ts";
import { etcdNode, expectCluster } from "../../support/etcd.ts";
import { cli, muster } from "../../support/muster.ts";
import { run, until } from "../../support/processes.ts";
import { pathOf } from "../../support/programs.ts";
import { freePort, scratchDir } from "../../support/scratch.ts";

const read = (path) => (existsSync(path) ? readFileSync(path, "utf8") : "");

const alwaysChanges =
  /^(Add|Promote|Remove|Start|Restore|Rebuild|Run|Record|Tell|Back up|Give|Stop every)/;

function argumentsOf(pid) {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, "utf8");
  } catch {
    return "";
  }
}

/** A few machines and their operator, all in one folder. Every etcd that starts in it leaves its pid. */
export async function makeSite(version, { systemd = true, tls = false, walDir = false } = {}) {
  const home = scratchDir();
  const [bin, units] = [join(home, "bin"), join(home, "units")];
  for (const folder of [bin, units]) mkdirSync(folder);
  const etcd = pathOf(`etcd-${version}`);
  const program = (name, body) =>
    writeFileSync(join(bin, name), `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  program("muster", `exec '${process.execPath}' '${cli}' "$@"`);
  program("etcd", `echo $$ >> '${home}/pids'; exec '${etcd}' "$@"`);
  symlinkSync(join(import.meta.dirname, "systemctl"), join(bin, "systemctl"));
  const env = { PATH: [bin, dirname(etcd), process.env.PATH].join(":"), HOME: home, UNITS: units };
  const pidsUnder = (path) =>
    read(join(home, "pids"))
      .split("\n")
      .filter((pid) => pid && argumentsOf(pid).includes(path));
  const killUnder = async (path) => {
    for (const pid of pidsUnder(path)) process.kill(Number(pid), "SIGKILL");
    await until(() => pidsUnder(path).length === 0);
  };
  onTestFinished(() => killUnder(home));

  const { ca, cert, key } = tls ? await makeCertificates() : {};
  const access = tls ? [`--cacert=${ca}`, `--cert=${cert}`, `--key=${key}`] : [];
  const tlsFlags = (side) => [
    `--${side}cert-file=${cert}`,
    `--${side}key-file=${key}`,
    `--${side}trusted-ca-file=${ca}`,
    `--${side}client-cert-auth`,
  ];
  const etcdFlags = [
    "--heartbeat-interval=50",
    "--election-timeout=600",
    ...(tls ? [...tlsFlags(""), ...tlsFlags("peer-")] : []),
  ];
  const scheme = tls ? "https" : "http";
  const unitOf = (node) => join(units, `etcd-${node.name}.service`);
  const shell = (command) => run("sh", ["-c", command], { cwd: home, env });

  const site = {
    home,
    env,
    etcdFlags,
    shell,
    /** Machines with etcd installed, and a stale setting that no plan may let through. */
    async nodes(...names) {
      const nodes = [];
      for (const name of names) {
        const node = await etcdNode(version, name, { scheme });
        Object.assign(node, {
          dataDir: join(home, `${name}.etcd`),
          ctlFlags: access,
          kill: () => killUnder(node.dataDir),
        });
        writeFileSync(`${unitOf(node)}.env`, "ETCD_INITIAL_CLUSTER_TOKEN=first\n");
        writeFileSync(unitOf(node), `EnvironmentFile=${unitOf(node)}.env\nExecStart=etcd\n`);
        let log = "";
        onTestFinished(() => {
          log = read(`${unitOf(node)}.log`) + read(join(node.dataDir, "muster-etcd.log"));
        });
        onTestFailed(() => console.error(`--- ${name}\n${log.slice(-2500)}`));
        nodes.push(node);
      }
      return nodes;
    },
    /** Founds a cluster, with some settings as flags and some as variables. */
    async boot(nodes, token?) {
      const peers = nodes.map(({ name, peerUrl }) => `${name}=${peerUrl}`).join(",");
      for (const node of nodes) {
        const flags = [
          ...node.flags().slice(0, -4),
          ...etcdFlags,
          ...(walDir ? [`--wal-dir=${home}/${node.name}.wal`] : []),
        ];
        appendFileSync(unitOf(node), `ExecStart=etcd ${flags.join(" ")}\n`);
        appendFileSync(
          `${unitOf(node)}.env`,
          token ? `ETCD_DISCOVERY=${token.url}\n` : `ETCD_INITIAL_CLUSTER=${peers}\n`,
        );
        await shell(`systemctl start etcd-${node.name}`);
      }
      return expectCluster(nodes);
    },
    async readdress(node) {
      node.peerUrl = `${scheme}://127.0.0.1:${await freePort()}`;
      node.clientUrl = `${scheme}://127.0.0.1:${await freePort()}`;
    },
    tryPlan(...args) {
      const hosts = [
        `--data-dir=${home}/{name}.etcd`,
        ...(walDir ? [`--wal-dir=${home}/{name}.wal`] : []),
        ...(systemd ? ["--unit=etcd-{name}", `--unit-dir=${units}`] : ["--no-systemd"]),
      ];
      return muster(
        [
          "plan",
          args[0],
          ...hosts,
          ...access,
          "--json",
          ...args.slice(1).flat(),
          "--",
          ...site.etcdFlags,
        ],
        { cwd: home },
      );
    },
    async plan(...args) {
      const { code, stdout, stderr } = await site.tryPlan(...args);
      expect(code, stderr).toBe(0);
      return JSON.parse(stdout);
    },
    /** Runs every printed command and check, each of which must succeed, and no check too early. */
    async follow({ steps }) {
      expect(steps).not.toEqual([]);
      for (const { text, command, check } of steps) {
        if (alwaysChanges.test(text)) {
          // Without its sleep, a check gives up after one try.
          expect((await shell(`sleep() { exit 1; }; ${check}`)).code, `before: ${text}`).not.toBe(
            0,
          );
        }
        for (const line of command ? [command, check] : [check]) {
          const { code, stdout, stderr } = await shell(line);
          if (code !== 0)
            throw new Error(
              `${text}\n${line}\nexited with ${code}\n${(stdout + stderr).slice(-3000)}`,
            );
        }
      }
    },
  };
  return site;
}

/** `--node NAME=PEER,CLIENT` for each node, or another flag. */
export const specs = (nodes, flag = "--node") =>
  nodes.map(({ name, peerUrl, clientUrl }) => `${flag}=${name}=${peerUrl},${clientUrl}`);

export const at = (node) => `--endpoints=${node.clientUrl}`;

/** Writes keys, and returns their names. */
export async function write(node, ...names) {
  for (const name of names) await node.ctlEventually("put", `k/${name}`, name);
  return names.map((name) => `k/${name}`);
}

/** Exactly these members, each with exactly these keys and the same hash. */
export async function expectWhole(nodes, keys) {
  const cluster = await expectCluster(nodes);
  for (const node of nodes) expect(await node.keys("k/")).toEqual(keys.toSorted());
  const hashes = await Promise.all(
    nodes.map(
      async (node) => JSON.parse(await node.ctl("endpoint", "hashkv", "-w", "json"))[0].HashKV.hash,
    ),
  );
  expect(new Set(hashes).size).toBe(1);
  return cluster;
}

/** The token shows this cluster, and the doctor keeps every dir. */
export async function expectKnown(token, nodes, { clusterId, members }) {
  const shown = await token.show();
  expect(shown).toMatchObject({ state: "complete", clusterId });
  expect(shown.members.map(({ id }) => id).sort()).toEqual(members.map(({ id }) => id).sort());
  const dirs = nodes.map(({ dataDir }) => `--data-dir=${dataDir}`);
  const { stdout } = await muster(["doctor", token.url, "--json", ...dirs, ...nodes[0].ctlFlags]);
  expect(JSON.parse(stdout).nodes.map(({ verdict }) => verdict)).toEqual(nodes.map(() => "keep"));
}
