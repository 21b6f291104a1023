import { generateKeyPairSync } from "node:crypto";
import { chmodSync, chownSync, cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { Agent, request } from "undici";
import { onTestFinished } from "vitest";
import { stringify } from "yaml";
import { fetchApplication, python } from "./fetch-programs.ts";
import { account } from "./postgres-server.ts";
import { start, until } from "./processes.ts";
import { pathOf } from "./programs.ts";
import { freePort, scratchDir } from "./scratch.ts";

/** Writes ten times a second, and keeps the longest time between two writes that were taken. */
export function keepWriting(write) {
  let [last, longest, count, isStopped] = [performance.now(), 0, 0, false];
  const done = (async () => {
    while (!isStopped) {
      if (await write().catch(() => false)) {
        longest = Math.max(longest, performance.now() - last);
        last = performance.now();
        count++;
      }
      await sleep(100);
    }
  })();
  onTestFinished(() => {
    isStopped = true;
    return done;
  });
  return {
    /** Waits for more writes, and gives the longest gap in seconds since the last call. */
    async takeGap() {
      const before = count;
      await until(() => count > before + 1, "another write", 120_000);
      const gap = longest;
      longest = 0;
      return Math.round(gap / 100) / 10;
    },
  };
}

/** A real kube-apiserver on loopback, not yet started. */
export async function kubeApiserver() {
  const program = fetchApplication("kube-apiserver");
  const [folder, port] = [scratchDir(), await freePort()];
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  writeFileSync(join(folder, "sa.key"), privateKey.export({ type: "sec1", format: "pem" }));
  writeFileSync(join(folder, "tokens"), "test-token,admin,1,system:masters\n");
  const dispatcher = new Agent({ connect: { rejectUnauthorized: false } });
  const ask = async (path, body?, method = body ? "POST" : "GET") => {
    const answer = await request(`https://127.0.0.1:${port}${path}`, {
      ...{ dispatcher, method, body: JSON.stringify(body) },
      headers: { authorization: "Bearer test-token", "content-type": "application/json" },
      signal: AbortSignal.timeout(15_000),
    });
    return { isOk: answer.statusCode < 300, text: await answer.body.text() };
  };
  const configMaps = "/api/v1/namespaces/default/configmaps";
  const written = [];
  const server = {
    ask,
    process: undefined,
    /** `settings` is shell text. */
    async start(settings) {
      await server.process?.kill();
      const flags = [
        ...["--bind-address=127.0.0.1", `--secure-port=${port}`, `--cert-dir=${folder}`],
        ...["--advertise-address=192.0.2.1", "--endpoint-reconciler-type=none"],
        ...["--service-cluster-ip-range=10.0.0.0/24", "--token-auth-file=tokens"],
        ...["--service-account-key-file=sa.key", "--service-account-signing-key-file=sa.key"],
        ...["--service-account-issuer=test", "--etcd-compaction-interval=5s"],
      ];
      server.process = start("sh", ["-c", `exec "$0" "$@" ${settings}`, program, ...flags], {
        cwd: folder,
      });
      const isReady = async () => (await ask("/readyz").catch(() => ({}))).isOk;
      await until(isReady, "kube-apiserver", 180_000);
    },
    async write() {
      const { isOk, text } = await ask(configMaps, { metadata: { generateName: "written-" } });
      return isOk && written.push(JSON.parse(text).metadata.name);
    },
    /** The acknowledged objects that its cache, which a watch on etcd fills, does not have. */
    async missing() {
      const wanted = [...written];
      const { items = [] } = JSON.parse((await ask(`${configMaps}?resourceVersion=0`)).text);
      const names = new Set(items.map(({ metadata }) => metadata.name));
      return wanted.filter((name) => !names.has(name));
    },
  };
  return server;
}

/** Real Patroni with its PostgreSQL on loopback, not yet started. Its time-outs are the defaults. */
export async function patroni() {
  const [folder, user] = [scratchDir(), account()];
  const own = (path) => user.uid && chownSync(path, user.uid, user.gid);
  own(folder);
  chmodSync(folder, 0o755);
  // The cache may be in a home that PostgreSQL's user cannot enter.
  cpSync(fetchApplication("patroni"), join(folder, "lib"), { recursive: true });
  const [apiPort, port] = [await freePort(), await freePort()];
  const addressed = (number) => ({
    listen: `127.0.0.1:${number}`,
    connect_address: `127.0.0.1:${number}`,
  });
  const config = {
    ...{ scope: "test", name: "pg1", restapi: addressed(apiPort) },
    bootstrap: { dcs: { loop_wait: 1 }, initdb: ["no-sync", { auth: "trust" }] },
    postgresql: {
      ...addressed(port),
      ...{ data_dir: join(folder, "data"), pgpass: join(folder, "pgpass") },
      bin_dir: dirname(pathOf("postgres")),
      parameters: { unix_socket_directories: folder },
      authentication: { superuser: { username: "postgres" }, replication: { username: "copy" } },
    },
  };
  // PostgreSQL leaves Patroni's process group, and keeps its output open.
  const killBoth = (running) => {
    const pidFile = join(folder, "data/postmaster.pid");
    const ended = running.kill();
    if (!running.hasExited && existsSync(pidFile))
      process.kill(Number.parseInt(readFileSync(pidFile, "utf8"), 10), "SIGQUIT");
    return ended;
  };
  const pool = new pg.Pool({ host: "127.0.0.1", port, user: "postgres", max: 1 }).on(
    "error",
    () => {},
  );
  onTestFinished(() => pool.end());
  const api = (path, init?) =>
    fetch(`http://127.0.0.1:${apiPort}${path}`, init).then(
      ({ ok }) => ok,
      () => false,
    );
  const server = {
    folder,
    own,
    process: undefined,
    /** `settings` is YAML. */
    async start(settings) {
      await server.process?.stop();
      writeFileSync(join(folder, "patroni.yml"), stringify(config) + settings);
      server.process = start(python, ["-m", "patroni", "patroni.yml"], {
        ...{ ...user, cwd: folder, env: { PYTHONPATH: join(folder, "lib"), HOME: folder } },
      });
      const running = server.process;
      onTestFinished(() => killBoth(running));
      await until(() => api("/primary"), "Patroni's primary", 120_000);
    },
    /** A transaction that only a primary takes. */
    write: () => pool.query("select txid_current()"),
    /** Waits until Patroni has written to etcd, and has then held its lock for two more turns. */
    async reachesEtcd() {
      const body = JSON.stringify({ changed: Date.now() });
      await until(() => api("/config", { method: "PATCH", body }), "Patroni's write to etcd");
      const turns = () => server.process.log.split("the leader with the lock").length;
      const before = turns();
      await until(() => turns() >= before + 2, "Patroni's lock");
    },
    startedAt: async () =>
      (await pool.query("select pg_postmaster_start_time()::text as at")).rows[0].at,
    logins: () => server.process.log.split("Trying to authenticate").length - 1,
  };
  return server;
}
