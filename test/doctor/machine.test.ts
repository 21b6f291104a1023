import { expect } from "vitest";
import { parkedPathOf, usualManifest } from "../../src/etcd/static-pod.ts";
import { renderReport } from "../../src/index.ts";
import { makeCertificates } from "../support/certificates.ts";
import { etcdNode, etcdNodes, expectCluster, expectFormed } from "../support/etcd.ts";
import { bootMachine, debianMachine, debianUnit, variablesOf } from "../support/machine.ts";
import { serve } from "../support/muster.ts";
import { testWith, versionsOr } from "../support/programs.ts";
import { accessFlags, peersOf, servingFlags } from "../support/scenes.ts";

const test = (version) => testWith(`etcd-${version}`, "unshare", "nsenter");
const places = ({ found }, kind) =>
  found.filter((each) => each.kind === kind).map(({ place }) => place);
const commands = ({ own }) => own.steps.map(({ command }) => command).join("\n");
const flagsOf = (node) => node.flags().slice(4).join(" ");

test("3.4")("a new token in a running node's settings is named, and its steps work", async () => {
  const service = await serve();
  const [old, fresh, third] = [
    await service.newToken(1),
    await service.newToken(1),
    await service.newToken(1),
  ];
  const node = await etcdNode("3.4", "n1");
  const machine = await debianMachine(node, { DISCOVERY: old.url });
  await expectFormed(old, [node]);
  const healthy = await machine.doctor();
  expect(healthy).toMatchObject({ code: 0, own: { name: "n1", reason: "live-member", steps: [] } });
  expect(places(healthy, "unit")).toEqual(["etcd.service"]);
  expect(places(healthy, "settings")).toEqual([
    expect.stringMatching(/lib.systemd.system.etcd.service$/),
    "/etc/default/etcd",
  ]);
  expect(places(healthy, "data-dir")).toEqual(["/var/lib/etcd/default"]);
  expect(places(healthy, "log")).toEqual(["the journal of etcd.service"]);

  await machine.write("/etc/default/etcd", variablesOf(node, { DISCOVERY: fresh.url }));
  const ignored = await machine.doctor();
  expect(ignored).toMatchObject({ code: 1, own: { verdict: "keep", reason: "cluster-in-use" } });
  expect(ignored.codes).toContain("restart-pending");
  expect(renderReport(ignored)).toMatch(/^Cause: n1: etcd ignores its discovery token/);
  expect(renderReport(ignored, "steps")).not.toMatch(/CoreOS|UNIT/);
  expect(await machine.doctor("--config /etc/default/etcd")).toMatchObject({
    code: 1,
    own: ignored.own,
  });
  await machine.follow(ignored.own.steps, { env: { DISC_KEY: fresh.key } });
  await expectFormed(fresh, [node]);
  expect(await machine.doctor()).toMatchObject({ code: 0, own: { reason: "live-member" } });

  await machine.write("/etc/default/etcd", variablesOf(node, { DISCOVERY: third.url }));
  await machine.restart();
  await node.keys();
  await machine.follow((await machine.doctor()).own.alternatives[0].steps);
  expect(await node.keys()).toEqual([]);
  await expectFormed(third, [node]);
});

test("3.4")("nodes that booted alone found the cluster that they list", async () => {
  const nodes = await etcdNodes("3.4", 3);
  const machines = await Promise.all(nodes.map((node) => debianMachine(node)));
  for (const [index, node] of nodes.entries()) {
    await node.keys();
    await machines[index].write(
      "/etc/default/etcd",
      variablesOf(node, { INITIAL_CLUSTER: peersOf(nodes) }),
    );
  }
  await nodes[2].ctl("put", "precious", "1");
  await machines[2].sh("systemctl stop etcd");
  for (const machine of machines.slice(0, 2)) {
    const { code, own } = await machine.doctor("--command-timeout 500ms");
    expect([code, own.verdict, own.reason]).toEqual([1, "wipe", "booted-alone"]);
    await machine.follow(own.steps);
  }
  await nodes[0].keys();
  await machines[2].sh("systemctl start etcd");
  await nodes[2].keys();
  expect((await machines[2].doctor()).own).toMatchObject({
    verdict: "unknown",
    reason: "only-copy",
  });
  const late = await machines[2].doctor(`--local --endpoints ${nodes[0].clientUrl}`);
  expect(late.own).toMatchObject({
    verdict: "backup-then-wipe",
    reason: "other-cluster",
    lastCopy: true,
  });
  expect(late.own.explanation).toMatch(/^It once booted alone/);
  await machines[2].follow(late.own.steps);
  await expectCluster(nodes);
  expect((await machines[2].doctor()).code).toBe(0);
});

test("3.6")("a static pod with TLS that lost its disk is removed and added", async () => {
  const tls = await makeCertificates();
  const nodes = await etcdNodes("3.6", 3, { scheme: "https" });
  const flags = [`--initial-cluster=${peersOf(nodes)}`, ...servingFlags(tls)];
  for (const node of nodes) node.ctlFlags = accessFlags(tls);
  for (const node of nodes.slice(1)) node.start(...flags);
  const machine = await bootMachine("3.6", "host");
  const words = [
    "--name=n1",
    "--data-dir=/data",
    ...flagsOf(nodes[0])
      .replace(/ (?!-)/g, "=")
      .split(" "),
    ...flags,
  ];
  await machine.write(
    "/etc/kubernetes/manifests/etcd.yaml",
    `apiVersion: v1
kind: Pod
metadata: { name: etcd }
spec:
  containers:
  - name: etcd
    image: registry.example/etcd:3.6
    command:
    - etcd
${words.map((word) => `    - ${word}`).join("\n")}
    volumeMounts: [{ name: data, mountPath: /data }, { name: pki, mountPath: /tmp }]
  volumes: [{ name: data, hostPath: { path: /var/lib/etcd } }, { name: pki, hostPath: { path: /tmp } }]
`,
  );
  await machine.sh("kubelet > /dev/null 2>&1 &");
  await expectCluster(nodes);
  const healthy = await machine.doctor();
  expect(healthy).toMatchObject({
    code: 0,
    own: { dataDir: "/var/lib/etcd", reason: "live-member" },
  });
  expect(places(healthy, "certificate")).toEqual([tls.cert]);
  expect(places(healthy, "process")).toHaveLength(1);

  await machine.sh(
    "cd /etc/kubernetes; mv manifests/etcd.yaml .; flock /var/lib/etcd/member/snap/db rm -r /var/lib/etcd/member; sleep 0.3; mv etcd.yaml manifests",
  );
  await expect
    .poll(() => machine.sh("cat /var/log/pods/*/etcd/0.log"))
    .toMatch(/already been bootstrapped/);
  const lost = await machine.doctor();
  expect(lost).toMatchObject({ code: 1, own: { verdict: "keep", reason: "lost-disk" } });
  expect(lost.codes).toEqual(expect.arrayContaining(["log-already-bootstrapped", "member-down"]));
  expect(commands(lost)).not.toMatch(/systemctl|--cert/);
  await machine.follow(lost.own.steps);
  await expectCluster(nodes);
  expect((await machine.doctor()).code).toBe(0);
});

/** Leaves a stopped node with the db that it had before its last snapshots. */
async function setDbBack(machine, node, others = [node]) {
  const db = "/var/lib/etcd/default/member/snap/db";
  await machine.sh(`systemctl stop etcd && cp ${db} old.db && systemctl start etcd`);
  await expectCluster(others);
  for (let key = 0; key < 12; key++) await node.ctlEventually("put", `k${key}`, "1");
  await machine.sh(`systemctl stop etcd && cp old.db ${db} && systemctl start etcd`);
  await machine.logged("etcd", /panic/);
}

for (const version of versionsOr("3.4", "3.7"))
  test(version)(`a lone etcd ${version} with a db older than its snapshot comes back`, async () => {
    const node = await etcdNode(version, "n1");
    const machine = await debianMachine(node, {
      SNAPSHOT_COUNT: 5,
      INITIAL_CLUSTER: peersOf([node]),
    });
    await expectCluster([node]);
    await setDbBack(machine, node);
    const { code, own } = await machine.doctor();
    expect([code, own.verdict, own.reason]).toEqual([1, "unknown", "damaged-alone"]);
    await machine.follow(own.steps);
    expect(await node.keys()).toHaveLength(13);
    await machine.restart();
    await expectCluster([node]);
  });

test("3.5")("a member with a db older than its snapshot is replaced", async () => {
  const nodes = await etcdNodes("3.5", 3);
  for (const node of nodes.slice(1)) node.start("--initial-cluster", peersOf(nodes));
  const machine = await debianMachine(nodes[0], {
    SNAPSHOT_COUNT: 5,
    INITIAL_CLUSTER: peersOf(nodes),
  });
  await expectCluster(nodes);
  await setDbBack(machine, nodes[0], nodes);
  await nodes[1].keys();
  const { own } = await machine.doctor();
  expect(own).toMatchObject({
    verdict: "backup-then-wipe",
    reason: "damaged-member",
    lastCopy: false,
  });
  await machine.follow(own.steps);
  await expectCluster(nodes);
  expect(await nodes[0].keys("k")).toHaveLength(12);

  await machine.sh("systemctl stop etcd");
  await nodes[1].keys();
  const stopped = await machine.doctor();
  expect(stopped).toMatchObject({ code: 1, own: { reason: "live-member", running: false } });
  await machine.follow(stopped.own.steps);
  await expectCluster(nodes);
});

test("3.6")("a stopped packaged etcd counts beside another only once it is used", async () => {
  const [byHand, packaged] = await etcdNodes("3.6", 2);
  const machine = await bootMachine("3.6", "host");
  await machine.write("/lib/systemd/system/etcd.service", debianUnit);
  await machine.sh("systemctl enable etcd");
  expect(places(await machine.doctor(), "unit")).toEqual(["etcd.service"]);

  await machine.sh(`ETCD_NAME=n1 etcd ${flagsOf(byHand)} > n1.log 2>&1 &`);
  await byHand.keys();
  const healthy = await machine.doctor();
  expect(healthy).toMatchObject({ code: 0, nodes: [{ name: "n1", reason: "live-member" }] });
  expect(renderReport(healthy)).toMatch(/^Cause: None/);

  await machine.write("/etc/default/etcd", variablesOf(packaged));
  expect(places(await machine.doctor(), "unit")).toEqual(["etcd.service"]);

  const thenBackToDefaults = async (use) => {
    await machine.write("/etc/default/etcd", variablesOf(packaged));
    await machine.sh("systemctl start etcd");
    await packaged.keys();
    await use?.();
    await machine.sh("systemctl stop etcd && rm /etc/default/etcd");
    return places(await machine.doctor("--command-timeout 500ms"), "unit");
  };
  expect(await thenBackToDefaults(undefined)).toEqual([]);
  expect(await thenBackToDefaults(() => packaged.ctl("put", "k", "1"))).toEqual(["etcd.service"]);
});

test("3.6")("bare processes are told apart by --pid, and started again as they were", async () => {
  const [first, second] = await etcdNodes("3.6", 2);
  const machine = await bootMachine("3.6", "host");
  expect(await machine.doctor()).toMatchObject({ code: 1, nodes: [], codes: ["no-node-found"] });
  const startAlone = async (node) => {
    const pid = await machine.sh(
      `ETCD_NAME=${node.name} etcd ${flagsOf(node)} > ${node.name}.log 2>&1 & echo $!`,
    );
    await node.keys();
    return pid.trim();
  };
  const pids = [await startAlone(first), await startAlone(second)];
  const both = await machine.doctor();
  expect(both.code).toBe(0);
  expect(both.nodes.map(({ dataDir }) => dataDir)).toEqual([
    `${machine.home}/n1.etcd`,
    `${machine.home}/n2.etcd`,
  ]);
  expect(await machine.doctor("--pid 1")).toMatchObject({ code: 1, codes: ["no-node-found"] });

  const stray = await machine.doctor(`--pid ${pids[1]} --endpoints ${first.clientUrl}`);
  expect(stray.own).toMatchObject({ name: "n2", verdict: "wipe", reason: "other-cluster-empty" });
  expect(places(stray, "log")).toEqual([`${machine.home}/n2.log`]);
  expect(commands(stray)).not.toContain("systemctl");
  await machine.follow(stray.own.steps);
  await expectCluster([first, second]);
});

test("3.5")(
  "a voter that never started is explained, and its steps bring the data back",
  async () => {
    const [node, absent] = await etcdNodes("3.5", 2);
    const machine = await debianMachine(node);
    await expectCluster([node]);
    await node.ctl("member", "add", "n2", `--peer-urls=${absent.peerUrl}`);
    await expect.poll(async () => (await machine.doctor()).own.reason).toBe("unstarted-member");
    const { own } = await machine.doctor();
    await machine.follow(own.steps);
    expect(await node.keys()).toEqual(["probe"]);
    await expectCluster([node]);

    await node.ctl("member", "add", "n2", "--learner", `--peer-urls=${absent.peerUrl}`);
    const joiner = await debianMachine(absent, {
      INITIAL_CLUSTER: peersOf([node, absent]),
      INITIAL_CLUSTER_STATE: "existing",
    });
    await joiner.logged("etcd", /ready to serve/);
    const learner = await joiner.doctor();
    expect(learner).toMatchObject({ code: 1, own: { verdict: "keep", reason: "learner" } });
    await joiner.follow(learner.own.steps);
    await expectCluster([node, absent]);
  },
);

/** A machine with the unit and the script that the manual gives for an agent. */
async function agentMachine(node, url) {
  const machine = await bootMachine(node.version, node.name);
  await machine.write(
    "/etc/node.sh",
    `#!/bin/sh\nexec muster run ${url} \\\n  --name "$(uname -n)" --data-dir /var/lib/etcd --dead-after 10s \\\n  --peer-url ${node.peerUrl} --client-url ${node.clientUrl}\n`,
  );
  await machine.sh("chmod +x /etc/node.sh");
  await machine.unit("kv", "[Unit]\nDescription=etcd\n[Service]\nExecStart=/etc/node.sh\n");
  return machine;
}

test("3.6")(
  "an agent's node gets the agent's steps, and no plan puts bare etcd in its unit",
  async () => {
    const service = await serve();
    const token = await service.newToken(1);
    const node = await etcdNode("3.6", "n1");
    const machine = await agentMachine(node, token.url);
    await expectFormed(token, [node]);
    const healthy = await machine.doctor();
    expect(healthy).toMatchObject({ code: 0, config: { name: "n1", discovery: token.url } });
    expect(places(healthy, "process")).toEqual([expect.stringContaining("muster run")]);

    await node.ctl("snapshot", "save", `${machine.home}/saved.db`);
    await node.ctl("put", "later", "1");
    const plan = async (flags) =>
      JSON.parse(
        await machine.sh(
          `muster plan restore --json --snapshot saved.db --endpoints ${node.clientUrl} --data-dir /var/lib/etcd --unit kv ${flags}`,
        ),
      ).steps;
    const blind = await plan("--platform systemd");
    for (const line of [blind[0].check, blind.find(({ text }) => /^Start/.test(text)).command])
      expect(await machine.trySh(line)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining("--platform agent"),
      });
    for (const { command, check } of await plan(token.url))
      for (const line of command ? [command, check] : [check])
        await machine.sh(line, { env: { DISC_KEY: token.key } });
    expect(await node.keys()).toEqual(["probe"]);
    expect(await machine.sh("ls /etc/systemd/system")).not.toContain(".d");
    await expect.poll(async () => (await machine.doctor()).found[0].place).toContain("muster run");

    await machine.sh("systemctl stop kv");
    await token.command("reset?force=true");
    await machine.sh("systemctl start kv");
    await machine.logged("kv", /muster: /);
    const stale = await machine.doctor();
    expect(stale.own).toMatchObject({ verdict: "backup-then-wipe", reason: "earlier-life" });
    expect(commands(stale)).toMatch(/^systemctl stop kv.service$/m);
    await machine.follow(stale.own.steps);
    await expectFormed(token, [node]);
  },
);

test("3.5")(
  "k3s is found by its data dir, and a user who cannot read it is told to be root",
  async () => {
    const node = await etcdNode("3.5", "n1");
    const machine = await bootMachine("3.5", "host");
    const dataDir = "/var/lib/rancher/k3s/server/db/etcd";
    const config = (peerUrl) =>
      `name: n1\ndata-dir: ${dataDir}\nlisten-peer-urls: ${node.peerUrl}\ninitial-advertise-peer-urls: ${peerUrl}\ninitial-cluster: n1=${node.peerUrl}\nlisten-client-urls: ${node.clientUrl}\nadvertise-client-urls: ${node.clientUrl}\n`;
    await machine.write(`${dataDir}/config`, config(node.peerUrl));
    await machine.sh(
      `chmod 700 ${dataDir}; etcd --config-file ${dataDir}/config > /dev/null 2>&1 & echo $! > pid`,
    );
    await expectCluster([node]);
    await machine.sh(`kill $(cat pid); flock ${dataDir}/member/snap/db true`);
    await machine.write(`${dataDir}/config`, config("http://127.0.0.7:2380"));
    const moved = await machine.doctor();
    expect(moved.own).toMatchObject({ verdict: "keep", reason: "peer-url-changed" });
    expect(commands(moved)).toMatch(
      /systemctl stop k3s[\s\S]*k3s server --cluster-reset[\s\S]*start k3s/,
    );

    // Root without its capabilities may read the program, and not another user's dir.
    const powerless = `chown -R 1234 ${dataDir}; setpriv --bounding-set=-all --inh-caps=-all muster doctor`;
    expect(await machine.trySh(powerless)).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(
        /^Cause: The doctor could not read \S+db\/etcd \(permission denied\).\nNext: +Run it as root/,
      ),
    });
  },
);

test("3.5")(
  "a plan changes a config file in place, and leaves the unit's command alone",
  async () => {
    const nodes = await etcdNodes("3.5", 3);
    const [node] = nodes;
    for (const other of nodes.slice(1)) other.start("--initial-cluster", peersOf(nodes));
    const machine = await bootMachine("3.5", "host");
    const settings = `--name n1 --data-dir /var/lib/etcd --initial-cluster ${peersOf(nodes)} ${flagsOf(node)}`;
    await machine.write("/etc/etcd/n1.yml", settings.replace(/--(\S+) (\S+) ?/g, "$1: $2\n"));
    await machine.unit("etcd", "[Service]\nExecStart=etcd --config-file /etc/etcd/n1.yml\n");
    const before = await expectCluster(nodes);
    const plan = await machine.sh(
      `muster plan replace --json --member n1 --endpoints ${nodes[1].clientUrl} --data-dir /var/lib/etcd --config-file '/etc/etcd/{name}.yml'`,
    );
    for (const { command, check } of JSON.parse(plan).steps)
      for (const line of command ? [command, check] : [check]) await machine.sh(line);
    expect((await expectCluster(nodes)).members[0].id).not.toBe(before.members[0].id);
    expect(await machine.sh("cat /etc/etcd/n1.yml")).toContain("initial-cluster-state: existing\n");
    expect(await machine.sh("ls /etc/systemd/system")).not.toContain(".d");
  },
);

test("3.6")("a stopped pod is started if it is parked, and else the kubelet is asked", async () => {
  const node = await etcdNode("3.6", "n1");
  const machine = await bootMachine("3.6", "n1");
  const command = [
    "etcd",
    "--name=n1",
    "--data-dir=/var/lib/etcd",
    `--listen-client-urls=${node.clientUrl}`,
    `--advertise-client-urls=${node.clientUrl}`,
  ];
  const container = {
    name: "etcd",
    image: "registry.example/etcd:3.6",
    command,
    volumeMounts: [{ name: "d", mountPath: "/var/lib/etcd" }],
  };
  const spec = {
    containers: [container],
    volumes: [{ name: "d", hostPath: { path: "/var/lib/etcd" } }],
  };
  await machine.write(
    "/etc/kubernetes/manifests/etcd.yaml",
    JSON.stringify({ apiVersion: "v1", kind: "Pod", metadata: { name: "etcd" }, spec }),
  );
  await machine.sh("mkdir -p /var/lib/etcd");
  expect(commands(await machine.doctor())).toBe("journalctl -u kubelet -n 50 --no-pager");
  await machine.sh(`mv ${usualManifest} ${parkedPathOf(usualManifest)}`);
  expect(commands(await machine.doctor())).toMatch(/mv .*manifests\/etcd.yaml/);
});
