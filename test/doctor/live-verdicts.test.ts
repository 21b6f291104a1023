import { cpSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { makeCertificates } from "../support/certificates.ts";
import { newToken } from "../support/client.ts";
import { etcdNode, etcdNodes, expectCluster } from "../support/etcd.ts";
import { muster, serve } from "../support/muster.ts";
import { dirsOf, doctor, envFile, follow, form, operatorShell } from "../support/operator.ts";
import { startOriginal } from "../support/original.ts";
import { until } from "../support/processes.ts";
import { testWith, versionsOr } from "../support/programs.ts";
import { freePort, scratchDir } from "../support/scratch.ts";

const test = testWith("etcd-3.4");
const reasons = ({ nodes }) => nodes.map(({ reason }) => reason);
const peersOf = (nodes) => nodes.map(({ name, peerUrl }) => `${name}=${peerUrl}`).join(",");
const judge = async (node, ...args) => (await doctor("--data-dir", node.dataDir, ...args)).nodes[0];

async function running(count = 3, version = "3.4") {
  const service = await serve();
  const token = await service.newToken(count);
  const nodes = await etcdNodes(version, count);
  await form(token, nodes);
  return { service, token, nodes, shell: operatorShell(version) };
}

test("live members are kept, by any evidence, even when only the token differs", async () => {
  const { service, token, nodes } = await running();
  for (const args of [
    [token.url],
    dirsOf(nodes),
    ["--endpoints", nodes[0].peerUrl],
    ["--endpoints", nodes[1].clientUrl.slice(7)],
  ]) {
    const report = await doctor(...args);
    expect(report).toMatchObject({
      code: 0,
      nodes: Array(3).fill({
        verdict: "keep",
        reason: "live-member",
        running: true,
        lastCopy: false,
      }),
    });
  }
  const fresh = await service.newToken();
  expect(await judge(nodes[0], "--config", envFile({ DISCOVERY: fresh.url }))).toMatchObject({
    verdict: "keep",
    reason: "cluster-in-use",
  });
  expect(await judge(nodes[0], fresh.url)).toMatchObject({
    verdict: "keep",
    reason: "cluster-in-use",
    running: true,
  });
  const other = await service.newToken(1);
  await other.fill({ id: "0123456789abcdef", value: `x=http://127.0.0.1:${await freePort()}` });
  expect(await judge(nodes[0], other.url)).toMatchObject({
    verdict: "keep",
    reason: "token-ignored",
  });
});

test("a changed peer URL needs only member update", async () => {
  const { service, nodes, shell } = await running();
  nodes[2].peerUrl = `http://127.0.0.1:${await freePort()}`;
  const fresh = await service.newToken();
  const config = envFile({
    INITIAL_ADVERTISE_PEER_URLS: nodes[2].peerUrl,
    DISCOVERY: fresh.url,
  });
  const report = await doctor("--data-dir", nodes[2].dataDir, "--config", config);
  expect(report).toMatchObject({
    code: 1,
    findings: expect.arrayContaining([expect.objectContaining({ code: "no-new-token-needed" })]),
  });
  expect(report.nodes[0]).toMatchObject({ verdict: "keep", reason: "cluster-in-use" });
  await follow(shell, report.nodes[0].steps, nodes[2], { env: { DISC_KEY: fresh.key } });
  await expectCluster(nodes);
});

for (const version of versionsOr("3.7")) {
  testWith(`etcd-${version}`)(
    `when every address of etcd ${version} has changed, its last resort rebuilds the cluster with its data`,
    async () => {
      const { token, nodes, shell } = await running(3, version);
      const hasToken = version === "3.6";
      await Promise.all(nodes.map((node) => node.stop()));
      for (const node of nodes) node.peerUrl = `http://127.0.0.1:${await freePort()}`;
      const config = ({ peerUrl }) => [
        "--config",
        envFile({
          INITIAL_ADVERTISE_PEER_URLS: peerUrl,
          ...(hasToken && { DISCOVERY: token.url }),
        }),
      ];
      const survivor = await judge(nodes[0], ...config(nodes[0]));
      expect(survivor).toMatchObject({
        verdict: "keep",
        reason: "peer-url-changed",
        lastCopy: true,
      });
      await follow(shell, survivor.alternatives[0].steps, nodes[0], {
        env: { DISC_KEY: token.key },
      });
      expect(await nodes[0].keys()).toEqual(["probe"]);
      for (const node of nodes.slice(1)) {
        const left = await judge(node, ...config(node), "--endpoints", nodes[0].clientUrl);
        expect(left).toMatchObject({ verdict: "backup-then-wipe", reason: "other-cluster" });
        await follow(shell, left.steps, node);
      }
      const { clusterId } = await expectCluster(nodes);
      expect((await token.show()).clusterId === clusterId).toBe(hasToken);
    },
  );
}

test("a member that was removed while stopped is found out by the live cluster alone", async () => {
  const { token, nodes } = await running();
  const { memberId } = await nodes[2].cluster();
  await nodes[2].stop();
  await nodes[0].ctlEventually("member", "remove", memberId);
  expect(await judge(nodes[2], token.url)).toMatchObject({
    verdict: "backup-then-wipe",
    reason: "removed-member",
    running: false,
  });
  expect(await judge(nodes[2], token.url, "--offline")).toMatchObject({ verdict: "keep" });
});

test("a dir of another cluster is wiped outright only if it provably holds nothing", async () => {
  const { nodes, shell } = await running(1);
  const [empty, used] = [await etcdNode("3.4", "empty"), await etcdNode("3.4", "used")];
  for (const node of [empty, used])
    await node.start("--initial-cluster", peersOf([node])).logged(/ready to serve/);
  await used.ctl("put", "precious", "1");
  expect(reasons(await doctor("--endpoints", `${nodes[0].clientUrl},${used.clientUrl}`))).toEqual([
    "several-clusters",
    "several-clusters",
  ]);
  await used.kill();
  const endpoints = ["--endpoints", nodes[0].clientUrl];
  expect(await judge(used, ...endpoints)).toMatchObject({
    verdict: "backup-then-wipe",
    reason: "other-cluster",
    lastCopy: true,
  });
  const stranger = await judge(empty, ...endpoints);
  expect(stranger).toMatchObject({ verdict: "wipe", reason: "other-cluster-empty" });
  await follow(shell, stranger.steps, empty);
  await expectCluster([...nodes, empty]);
});

test("a member that lost its log is replaced", async () => {
  const { nodes, shell } = await running();
  const leaderId = JSON.parse(
    (await nodes[0].ctl("endpoint", "status", "-w", "json")).replace(/(\d{15,})/g, '"$1"'),
  )[0].Status;
  const victim = leaderId.leader === leaderId.header.member_id ? nodes[1] : nodes[0];
  await victim.kill();
  rmSync(victim.dataDir, { recursive: true });
  await victim.start("--initial-cluster", peersOf(nodes), "--initial-cluster-state", "existing")
    .exited;
  const log = join(scratchDir(), "log");
  writeFileSync(log, victim.process.log);
  const endpoints = ["--endpoints", nodes[2].clientUrl];
  expect(await judge(victim, ...endpoints)).toMatchObject({
    verdict: "backup-then-wipe",
    reason: "lost-log",
  });
  const { nodes: judged, findings } = await doctor(
    "--data-dir",
    victim.dataDir,
    "--log",
    log,
    ...endpoints,
  );
  expect(findings.map(({ code }) => code)).toContain("log-lost-log");
  await follow(shell, judged[0].steps, victim);
  await expectCluster(nodes);
});

test("healthy members that hold different keys are all unknown", async () => {
  const { token, nodes } = await running();
  for (let count = 0; count < 10; count++) await nodes[0].ctl("put", `old${count}`, "1");
  await Promise.all(nodes.map((node) => node.stop()));
  const db = join(scratchDir(), "snap");
  cpSync(join(nodes[0].dataDir, "member/snap"), db, { recursive: true });
  for (const node of nodes) rmSync(node.dataDir, { recursive: true });
  // The classic half wipe: one node loses only its WAL.
  cpSync(db, join(nodes[0].dataDir, "member/snap"), { recursive: true });
  const next = await token.rotate();
  for (const node of nodes) node.start("--discovery", next.url);
  await nodes[1].ctlEventually("put", "new", "1");
  await until(async () => (await nodes[2].keys()).includes("new"));
  expect((await doctor(next.url)).nodes).toMatchObject(
    Array(3).fill({ verdict: "unknown", reason: "diverged" }),
  );
});

test("it names the state of a port that gives no answer", async () => {
  const token = await (await serve()).newToken();
  const node = await etcdNode("3.4", "n1");
  await node.start("--discovery", token.url).logged(/waiting for/);
  const { findings } = await doctor(
    "--command-timeout",
    "300ms",
    "--endpoints",
    `${node.clientUrl},127.0.0.1:${await freePort()}`,
  );
  expect(findings.map(({ code }) => code)).toEqual(["endpoint-silent", "endpoint-unreachable"]);
});

testWith("etcd-3.6", "openssl")(
  "it reaches a cluster with client certificates and a user",
  async () => {
    const { ca, cert, key } = await makeCertificates();
    const node = await etcdNode("3.6", "n1", { scheme: "https" });
    node.ctlFlags = ["--cacert", ca, "--cert", cert, "--key", key];
    const serving = (prefix) => [
      `--${prefix}cert-file`,
      cert,
      `--${prefix}key-file`,
      key,
      `--${prefix}trusted-ca-file`,
      ca,
      `--${prefix}client-cert-auth`,
    ];
    node.start(
      "--initial-cluster",
      peersOf([node]),
      "--bcrypt-cost",
      "4",
      ...serving(""),
      ...serving("peer-"),
    );
    for (const command of ["user add root:pass:word", "user grant-role root root", "auth enable"])
      await node.ctlEventually(...command.split(" "));
    const flags = [...node.ctlFlags, "--endpoints", node.peerUrl.slice(8)];
    const answer = await muster(["doctor", ...flags, "--user", "root:pass:word"]);
    expect(answer).toMatchObject({
      code: 0,
      stderr: "",
      stdout: expect.stringContaining("live-member"),
    });
    expect((await doctor(...flags, "--user", "root:wrong")).findings).toMatchObject([
      { code: "no-leader" },
    ]);
    expect((await doctor("--endpoints", node.clientUrl)).findings).toMatchObject([
      { code: "endpoint-silent" },
    ]);
    expect(
      (
        await doctor(
          "--endpoints",
          node.clientUrl,
          "--cert",
          cert,
          "--key",
          key,
          "--insecure-skip-tls-verify",
        )
      ).code,
    ).toBe(0);
  },
);

testWith("etcd-3.4", "etcd-discovery")("it reads a token on the original server", async () => {
  const { origin } = await startOriginal();
  const [token, fresh] = [await newToken(origin, 1), await newToken(origin, 1)];
  const node = await etcdNode("3.4", "n1");
  node.start("--discovery", token.url);
  await expectCluster([node]);
  await node.stop();
  expect(await judge(node, token.url)).toMatchObject({ verdict: "keep", reason: "token-member" });
  expect(await judge(node, fresh.url)).toMatchObject({
    verdict: "keep",
    reason: "token-ignored",
  });
  expect(await judge(node, `${origin}/${"0".repeat(32)}`)).toMatchObject({ reason: "token-gone" });
  await token.remove({ id: (await judge(node)).memberId });
  expect(await judge(node, token.url)).toMatchObject({
    verdict: "unknown",
    reason: "life-unproven",
  });
});

testWith("etcd-3.6")(
  "a forgotten password neither condemns a running cluster nor forces a new one",
  async () => {
    const { service, nodes } = await running(3, "3.6");
    for (const command of ["user add root:pw", "user grant-role root root", "auth enable"])
      await nodes[0].ctl(...command.split(" "));
    await nodes[0].stop();
    const fresh = await service.newToken();
    await fresh.fill({ id: "n1", value: `n1=${nodes[0].peerUrl}` });
    expect(await judge(nodes[1], "--config", envFile({ DISCOVERY: fresh.url }))).toMatchObject({
      verdict: "keep",
    });
    const moved = await judge(
      nodes[0],
      "--config",
      envFile({ INITIAL_ADVERTISE_PEER_URLS: `http://127.0.0.1:${await freePort()}` }),
    );
    expect(moved.steps[0].command).toContain("member update");
  },
);

test("an old copy of a dir is never kept, and never costs the running member its place", async () => {
  const { token, nodes } = await running(1);
  const copy = { dataDir: join(scratchDir(), "copy") };
  for (let count = 0; count < 15; count++) await nodes[0].ctl("put", "old", "1");
  await nodes[0].stop();
  cpSync(nodes[0].dataDir, copy.dataDir, { recursive: true });
  const formAgain = async (next) => {
    await nodes[0].stop();
    rmSync(nodes[0].dataDir, { recursive: true });
    await form(next, nodes);
    return next;
  };
  await token.command("reset?force=true");
  await formAgain(token);
  expect(await judge(copy, "--endpoints", nodes[0].clientUrl)).toMatchObject({
    verdict: "unknown",
    reason: "other-life",
  });
  const next = await formAgain(await token.rotate());
  expect(await judge(copy, next.url)).toMatchObject({
    reason: "other-cluster",
    steps: [{ command: null }],
  });
});
