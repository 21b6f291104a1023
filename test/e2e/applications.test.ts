import { join } from "node:path";
import { expect } from "vitest";
import { parse } from "yaml";
import { newSecret } from "../../src/secret/secret.ts";
import { decides, rosterIs } from "../support/agents.ts";
import { keepWriting, kubeApiserver, patroni } from "../support/applications.ts";
import { call } from "../support/client.ts";
import { etcdNode, toolOf } from "../support/etcd.ts";
import { startNginx } from "../support/nginx.ts";
import { run, until } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { runPrometheus } from "../support/prometheus.ts";
import { startProxy } from "../support/proxy.ts";
import { scratchDir } from "../support/scratch.ts";
import { operatedCluster } from "../support/secret-cluster.ts";

const timeout = 900_000;
const password = "0123: #no";

const kinds =
  "endpoints limitranges pods podtemplates resourcequotas secrets serviceaccounts services".split(
    " ",
  );

/** kube-apiserver has a connection for each kind of object, so a write alone could miss the member that fails. */
async function usesEveryMember(kube) {
  const read = (kind) => kube.ask(`/api/v1/namespaces/default/${kind}/none`);
  const answers = await Promise.all(kinds.map(read));
  return answers.every(({ text }) => text.includes('"NotFound"')) && kube.write();
}

/** kube-apiserver and Patroni on one cluster, each with only what `muster cert` prints. */
async function applicationsOn(cluster) {
  const [kube, postgres, kubeFolder] = [await kubeApiserver(), await patroni(), scratchDir()];
  const patroniFolder = join(postgres.folder, "it's etcd");
  let writers = [];
  const both = {
    kube,
    postgres,
    async issue({ hasUsers = false } = {}) {
      const settings = [
        await cluster.cert(
          "kube",
          join(kubeFolder, "it's etcd"),
          "--for",
          "kube-apiserver",
          ...(hasUsers ? ["--user", "kube"] : []),
        ),
        await cluster.cert(
          "patroni",
          patroniFolder,
          "--for",
          "patroni",
          ...(hasUsers ? ["--user", "patroni", "--password", password] : []),
        ),
      ];
      postgres.own(join(patroniFolder, "patroni.key"));
      return settings;
    },
    async start([ofKube, ofPatroni]) {
      await Promise.all([kube.start(ofKube), ofPatroni && postgres.start(ofPatroni)]);
      if (writers.length === 0)
        writers = [() => usesEveryMember(kube), postgres.write].map(keepWriting);
    },
    /** Takes a step, after which both must work. Gives the longest waits for a write, and whether PostgreSQL stayed up. */
    async through(name, step) {
      for (const writer of writers) await writer.takeGap();
      const startedAt = await postgres.startedAt();
      await step();
      await postgres.reachesEtcd();
      const [kubeGap, postgresGap] = await Promise.all(writers.map((writer) => writer.takeGap()));
      await expect.poll(kube.missing).toEqual([]);
      const stayedUp = (await postgres.startedAt()) === startedAt;
      console.log(
        name,
        JSON.stringify({ kubeGap, postgresGap, stayedUp, logins: postgres.logins() }),
      );
      return stayedUp;
    },
  };
  return both;
}

/** The users that docs/applications.md makes. */
async function addUsers([node]) {
  for (const words of [
    ["user", "add", "root", "--no-password"],
    ["user", "grant-role", "root", "root"],
    ["user", "add", "kube", "--no-password"],
    ["user", "grant-role", "kube", "root"],
    ["user", "add", `patroni:${password}`],
    ["role", "add", "patroni"],
    ["role", "grant-permission", "patroni", "--prefix", "readwrite", "/service/"],
    ["user", "grant-role", "patroni", "patroni"],
  ])
    await node.ctl(...words);
}

const enableAuth = ([node]) => node.ctl("auth", "enable");

/** Two of three machines are lost, and new ones take their addresses. */
async function loseAndRecover({ token, nodes, command, run }) {
  // The survivor must have every write that was acknowledged, which only the leader surely has.
  const leader = await until(async () => {
    const said = await Promise.all(nodes.map((node) => node.ctl("endpoint", "status")));
    return nodes.find((_, index) => /, true, false, /.test(said[index]));
  });
  const lost = nodes.filter((node) => node !== leader);
  await Promise.all(lost.map((node) => node.kill()));
  const lostAt = performance.now();
  await command("recover", token.url, "--key", token.key, "--yes");
  console.log(`the recovery took ${Math.round(performance.now() - lostAt)} ms`);
  for (const node of lost) run(Object.assign(node, { dataDir: join(scratchDir(), "data") }));
  await rosterIs(token, nodes);
}

testWith("etcd-3.6", "etcd-3.7", "postgres")(
  "on the proxy's address, both live through new machines, an upgrade and a recovery",
  { timeout },
  async () => {
    // From here up, heartbeats and time-outs are those of the default.
    const cluster = await operatedCluster("3.6", { deadAfter: "100s" });
    const { token, nodes, command } = cluster;
    await startProxy((await token.show()).readUrl, { flags: [] });
    cluster.cert = (name, out, ...flags) => command("cert", name, "--out", out, ...flags);
    const both = await applicationsOn(cluster);
    const settings = await both.issue();
    for (const each of settings) expect(each).toContain("127.0.0.1:2379");
    await both.start(settings);
    const staysUp = async (name, step) => expect(await both.through(name, step)).toBe(true);

    const ends = {
      leaves: async (old) => {
        await command("leave", token.url, "--name", old.name);
        await old.kill();
      },
      "is killed": (old) => old.kill(),
      // Its connections stay open and silent, as after a power cut.
      freezes: (old) => process.kill(-old.process.pid, "SIGSTOP"),
    };
    for (const [how, end] of Object.entries(ends))
      await staysUp(`a machine ${how}, and is replaced`, async () => {
        const old = nodes.shift();
        const next = await etcdNode("3.6", `new-${old.name}`, { scheme: "https" });
        nodes.push(Object.assign(next, { ctlFlags: old.ctlFlags }));
        cluster.run(next);
        await decides(next, "stand-by");
        await end(old);
        await until(() => next.process.log.includes('"promote"'), "a promotion", 180_000);
        await rosterIs(token, nodes);
      });

    for (const node of nodes) node.version = "3.7";
    await staysUp("a rolling upgrade", cluster.restartEach);
    await both.through("a recovery", () => loseAndRecover(cluster));
    await both.through("their own restart", () => both.start(settings));
  },
);

for (const version of ["3.4", "3.7"]) {
  const test = testWith(`etcd-${version}`, "postgres");

  test(`${version}: with users, both live through a renewal, restarts and a recovery`, {
    timeout,
  }, async () => {
    const cluster = await operatedCluster(version);
    const { token, nodes } = cluster;
    await addUsers(nodes);
    await enableAuth(nodes);
    const both = await applicationsOn(cluster);
    await both.start(await both.issue({ hasUsers: true }));
    const logins = both.postgres.logins();
    expect(logins).toBeGreaterThan(0);
    expect(await both.through(`${version} users, renewal`, cluster.renew)).toBe(true);
    expect(await both.through(`${version} users, drained restarts`, cluster.restartEach)).toBe(
      true,
    );
    const { clusterId } = await token.show();
    await both.through(`${version} users, recovery`, () => loseAndRecover(cluster));
    expect((await token.show()).clusterId).not.toBe(clusterId);
    expect(both.postgres.logins()).toBe(logins);
  });

  test(`${version}: both follow a plain cluster to TLS, a renewal, users and a new secret`, {
    timeout,
  }, async () => {
    const cluster = await operatedCluster(version, { isPlain: true });
    const urls = cluster.nodes.map(({ clientUrl }) => clientUrl);
    const both = await applicationsOn(cluster);
    await both.start([
      `--etcd-servers=${urls}`,
      `etcd3: { hosts: "${urls.map((url) => new URL(url).host)}" }`,
    ]);
    const [first, second] = [newSecret(), newSecret()];
    const staysUp = async (name, step) =>
      expect(await both.through(`${version} ${name}`, step)).toBe(true);

    cluster.secrets = first;
    await staysUp("agents get a secret", cluster.restartEach);
    await both.start(await both.issue());
    await staysUp("secure", cluster.secure);
    await cluster.becomeRoot();
    await staysUp("renewal", cluster.renew);

    await addUsers(cluster.nodes);
    await both.start(await both.issue({ hasUsers: true }));
    await staysUp("auth on", () => enableAuth(cluster.nodes));

    cluster.secrets = `${second},${first}`;
    await staysUp("agents get a new secret", cluster.restartEach);
    // Patroni reads its files at each connection.
    await both.start((await both.issue({ hasUsers: true })).slice(0, 1));
    await staysUp("secure again", cluster.secure);
    cluster.secrets = second;
    await staysUp("agents drop the old secret", cluster.restartEach);
  });
}

testWith("etcd-3.7", "prometheus", "nginx")(
  "etcdctl, Prometheus, and nginx in APISIX's place work with their settings",
  { timeout },
  async () => {
    const cluster = await operatedCluster("3.7");
    const folder = join(scratchDir(), "it's etcd");
    const settingsFor = (name, ...flags) => cluster.cert(name, folder, "--for", name, ...flags);
    const etcdctl = async (words, ...flags) =>
      run("sh", [
        "-c",
        `${await settingsFor("etcdctl", ...flags)}\n"$0" ${words}`,
        toolOf("3.7", "etcdctl"),
      ]);
    expect(await etcdctl("put /service/a 1")).toMatchObject({ code: 0 });

    await addUsers(cluster.nodes);
    await enableAuth(cluster.nodes);
    expect((await etcdctl("get /service/a")).stderr).toContain("permission denied");
    expect((await etcdctl("get /service/a", "--user", "patroni")).stdout).toBe("/service/a\n1\n");
    expect((await etcdctl("get /other", "--user", "patroni")).stderr).toContain(
      "permission denied",
    );

    const ask = await runPrometheus(
      `global: { scrape_interval: 1s }\n${await settingsFor("prometheus")}`,
    );
    await expect.poll(() => ask("etcd_server_has_leader", "job")).toEqual(["etcd", "etcd", "etcd"]);

    const { apisix, deployment } = parse(
      await settingsFor("apisix", "--user", "patroni", "--password", password),
    );
    const { host, user, tls } = deployment.etcd;
    const { origin } = await startNginx(
      [new URL(host[0]).port],
      `proxy_ssl_verify on; proxy_ssl_name ${tls.sni};
       proxy_ssl_trusted_certificate "${apisix.ssl.ssl_trusted_certificate}";
       proxy_ssl_certificate "${tls.cert}"; proxy_ssl_certificate_key "${tls.key}";`,
      "https",
    );
    const post = (path, json, headers?) =>
      call(`${origin}/v3/${path}`, { method: "POST", json, headers });
    const key = btoa("/service/a");
    expect((await post("kv/range", { key })).text).toContain("user name is empty");
    const { body } = await post("auth/authenticate", {
      name: user,
      password: deployment.etcd.password,
    });
    expect((await post("kv/range", { key }, { Authorization: body.token })).body.count).toBe("1");
  },
);
