import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { etcdPidOf, rosterIs, startAgent } from "../support/agents.ts";
import { openPage } from "../support/browser.ts";
import { makeCertificates } from "../support/certificates.ts";
import { call } from "../support/client.ts";
import { etcdNodes } from "../support/etcd.ts";
import { gateNode } from "../support/gates.ts";
import { status, watchHealth } from "../support/health.ts";
import { muster, serve } from "../support/muster.ts";
import { until } from "../support/processes.ts";
import { pathOf, testWith } from "../support/programs.ts";
import { accessFlags, leaderFirst, servingFlags } from "../support/scenes.ts";
import { scratchDir } from "../support/scratch.ts";

const test = testWith("etcd-3.2", "etcd-3.4", "etcd-3.5", "etcd-3.6", "chromium", "openssl");

// A heartbeat a second, so that three of them can be timed.
const slowly = ["--dead-after", "10s"];
const heartbeat = 1000;
const threeHeartbeats = 3 * heartbeat + 500;

const smallQuota = "--quota-backend-bytes=2000000";
const putBig = (node, key) =>
  call(`${node.clientUrl}/v3/kv/put`, {
    method: "POST",
    json: { key: btoa(key), value: btoa("x".repeat(20_000)) },
  });

/** A healthy cluster under agents, with its page open. `prepare` may give each node etcd flags. */
async function setUp(size, { spares = 0, version = "3.6", scheme, flags = slowly, prepare } = {}) {
  const service = await serve();
  const token = await service.newToken(size);
  const nodes = await etcdNodes(version, size + spares, { scheme });
  for (const node of nodes) node.etcdFlags = await prepare?.(node);
  const run = (node, ...more) => startAgent(node, token.url, [...flags, ...more], node.etcdFlags);
  for (const node of nodes.slice(0, size)) run(node);
  await rosterIs(token, nodes.slice(0, size));
  const { page } = await openPage(`${service.origin}/#/tokens/${token.name}`);
  const watch = watchHealth(service, token, page);
  await watch.clears();
  /** The problem shows everywhere in time, and outlasts several heartbeats. */
  const shows = async (code, within = Number.POSITIVE_INFINITY) => {
    const problem = await watch.appears(code);
    console.log(`${code} appeared after ${problem.took} ms`);
    expect(problem.took).toBeLessThan(within);
    await watch.stays(code, 3 * heartbeat);
    return problem;
  };
  return { token, nodes, run, watch, shows };
}

test("member-silent, no-quorum and member-dead", { timeout: 180_000 }, async () => {
  const { token, nodes, run, watch, shows } = await setUp(3);
  await nodes[2].kill();
  expect((await shows("member-silent", threeHeartbeats)).member).toBe("n3");
  expect((await shows("member-dead", 10_000)).member).toBe("n3");
  await nodes[1].kill();
  // etcd itself takes an election time-out or two to give up its leader.
  await shows("no-quorum", threeHeartbeats + 2000);
  expect((await token.show()).health.status).toBe("down");
  run(nodes[1]);
  run(nodes[2]);
  await watch.clears();
  expect((await token.timeline()).map(({ message }) => message)).toEqual(
    expect.arrayContaining(["n3 is dead", "n3 is back"]),
  );
});

test("member-without-leader", async () => {
  let cut = null;
  const isBlocked = (node, kind, from) =>
    cut !== null && kind === "peer" && (node === cut.node || from === cut.id);
  const { nodes, watch, shows } = await setUp(3, { prepare: (node) => gateNode(node, isBlocked) });
  const [, follower] = await leaderFirst(nodes);
  cut = { node: follower, id: (await follower.cluster()).memberId };
  await shows("member-without-leader", threeHeartbeats + 2000);
  cut = null;
  await watch.clears();
});

test("member-crash-looping", async () => {
  const folder = scratchDir();
  const [wrapper, fault] = [join(folder, "etcd"), join(folder, "fault")];
  const script = `#!/bin/sh\n[ -e ${fault} ] && [ $# -gt 1 ] && set -- "$@" --cert-file=${fault}.pem --key-file=${fault}.key --listen-metrics-urls=https://127.0.0.1:0\nexec ${pathOf("etcd-3.6")} "$@"\n`;
  writeFileSync(wrapper, script, { mode: 0o755 });
  const { nodes, watch, shows } = await setUp(3, { flags: [...slowly, "--etcd", wrapper] });
  writeFileSync(fault, "");
  process.kill(etcdPidOf(nodes[2]), "SIGKILL");
  expect((await shows("member-crash-looping")).message).toMatch(/n3 keeps crashing: .*fault\.pem/);
  rmSync(fault);
  await watch.clears();
});

test("below-size and learner-stuck", { timeout: 180_000 }, async () => {
  let isCut = true;
  const isBlocked = (_, kind, from) => isCut && kind === "peer" && from !== undefined;
  const { token, nodes, run, watch, shows } = await setUp(1, {
    spares: 1,
    prepare: (node) => gateNode(node, isBlocked),
  });
  await token.order("resize", { size: 2 });
  await shows("below-size", heartbeat);
  run(nodes[1]);
  await shows("learner-stuck");
  isCut = false;
  await watch.clears();
});

test("healing-failing", { timeout: 180_000 }, async () => {
  // etcd adds nobody until its voters have been connected for 5 s. No probe shows a link that drops for a moment.
  let isFlapping = false;
  const isBlocked = (_, kind, from) =>
    isFlapping && kind === "peer" && from !== undefined && Date.now() % 2000 < 150;
  const { token, nodes, run, watch, shows } = await setUp(2, {
    spares: 1,
    version: "3.4",
    prepare: (node) => gateNode(node, isBlocked),
  });
  isFlapping = true;
  await token.order("resize", { size: 3 });
  await shows("below-size");
  run(nodes[2]);
  expect((await shows("healing-failing")).message).toContain("etcdserver: unhealthy cluster");
  isFlapping = false;
  await watch.clears();
});

test("`muster status` tells agents that are not heard from a cluster that is down", async () => {
  const { token, nodes, watch, shows } = await setUp(1);
  const [node] = nodes;
  process.kill(node.process.pid, "SIGSTOP");
  await shows("no-quorum", threeHeartbeats);
  expect((await status(token.url)).doubt).toContain("From here 1 of 1 voters serve");
  expect((await muster(["endpoints", token.url])).stdout).toBe(`${node.clientUrl}\n`);
  process.kill(node.process.pid, "SIGCONT");
  await watch.clears();
});

test("an agent that etcd refuses cannot heal, and is no proof of a lost quorum", async () => {
  const { token, nodes, watch, shows } = await setUp(1);
  await nodes[0].ctl("user", "add", "root:secret");
  await nodes[0].ctl("auth", "enable");
  expect((await shows("healing-failing", threeHeartbeats)).message).toContain("user name is empty");
  expect((await token.show()).health).toMatchObject({
    status: "degraded",
    problems: [{ code: "healing-failing" }],
    members: [{ state: "unknown" }],
  });
  await nodes[0].ctl("--user", "root:secret", "auth", "disable");
  await watch.clears();
});

test("etcd 3.4 tells any agent that it serves", async () => {
  const { token, nodes } = await setUp(1, { version: "3.4" });
  await nodes[0].ctl("user", "add", "root:secret");
  await nodes[0].ctl("auth", "enable");
  const since = Date.now() + heartbeat;
  await until(async () => Date.parse((await token.show()).agents[0].seenAt) > since);
  expect((await token.show()).health.votersUp).toBe(1);
});

test("`muster status` finds the alarm of etcd 3.2, whose status has none", async () => {
  const token = await (await serve()).newToken(1);
  const [node] = await etcdNodes("3.2", 1);
  node.start("--discovery", token.url, smallQuota);
  expect((await status(token.url, "--wait", "60s")).code).toBe(0);
  await until(async () =>
    /space exceeded/.test((await node.tryCtl("put", "big", "x".repeat(100_000))).stderr),
  );
  expect(await status(token.url)).toMatchObject({ code: 1, problems: [{ code: "alarm" }] });
});

test("`muster status` ends although a member with TLS is frozen", async () => {
  const certificates = await makeCertificates();
  const token = await (await serve()).newToken(1);
  const [node] = await etcdNodes("3.6", 1, { scheme: "https" });
  node.start("--discovery", token.url, ...servingFlags(certificates));
  const flags = [...accessFlags(certificates), "--endpoints", node.clientUrl];
  expect((await status(token.url, "--wait", "60s", ...flags)).code).toBe(0);
  process.kill(node.process.pid, "SIGSTOP");
  expect((await status(token.url, ...flags)).code).toBe(1);
});

test("db-near-quota and alarm, where upkeep cannot help", async () => {
  const etcdFlags = [];
  const { nodes, run, watch, shows } = await setUp(1, { prepare: () => etcdFlags });
  const [node] = nodes;
  for (let count = 0; count < 100; count++) await putBig(node, `big/${count}`);
  await node.ctl("defrag");
  const { dbSize } = JSON.parse(await node.ctl("endpoint", "status", "-w", "json"))[0].Status;
  const restartWith = async (quota) => {
    await node.process.stop();
    etcdFlags[0] = `--quota-backend-bytes=${Math.round(quota)}`;
    run(node);
    await node.ctlEventually("get", "any");
  };
  await restartWith(dbSize / 0.85);
  expect((await shows("db-near-quota", threeHeartbeats)).message).toContain(
    "--quota-backend-bytes",
  );
  await restartWith(dbSize / 2);
  await until(async () => /space exceeded/.test((await putBig(node, "more")).text));
  expect((await shows("alarm", threeHeartbeats)).message).toContain("NOSPACE");
  await node.ctl("del", "--prefix", "big/");
  await watch.clears();
});

test("mixed-versions", async () => {
  const { token, nodes, run, watch, shows } = await setUp(2, { version: "3.5" });
  const upgrade = async (node) => {
    await node.process.stop();
    node.version = "3.6";
    run(node);
    await until(async () => {
      const { members } = (await token.show()).health;
      return members.some(({ name, version }) => name === node.name && version?.startsWith("3.6"));
    });
  };
  await upgrade(nodes[0]);
  await shows("mixed-versions", threeHeartbeats + 2000);
  await upgrade(nodes[1]);
  await watch.clears();
});

test("standby-cannot-join", async () => {
  const { nodes, run, watch, shows } = await setUp(1, { spares: 1 });
  nodes[1].version = "3.5";
  await run(nodes[1]).logged(/"decision"/);
  expect((await shows("standby-cannot-join", threeHeartbeats)).message).toContain("3.5");
  await nodes[1].kill();
  await watch.clears();
});

test("certificate-expiring", async () => {
  const certificates = await makeCertificates();
  const { watch, shows } = await setUp(1, {
    scheme: "https",
    prepare: () => servingFlags(certificates),
  });
  await certificates.issue(2);
  expect((await shows("certificate-expiring", threeHeartbeats)).message).toContain(
    certificates.cert,
  );
  await certificates.issue(30);
  await watch.clears();
});

test("second-cluster", async () => {
  const { token, nodes, watch, shows } = await setUp(1, { spares: 1 });
  const [old, other] = nodes;
  other.start("--initial-cluster", `${other.name}=${other.peerUrl}`);
  const { clusterId, members } = await other.cluster();
  const listed = members.map((member) => ({ ...member, clientUrls: [other.clientUrl] }));
  await other.stop();
  await token.order("adopt", { clusterId, members: listed, raftIndex: 1, force: true });
  startAgent(other, token.url, slowly);
  expect((await shows("second-cluster", threeHeartbeats)).member).toBe(old.name);
  await old.kill();
  await watch.clears();
});

test("`muster status` asks the members when the service hears only a minority without a leader", async () => {
  const { token, nodes } = await setUp(3);
  const { clusterId, agents } = await token.show();
  const { name, peerUrls, clientUrls, memberId } = agents[0];
  for (const node of nodes) process.kill(node.process.pid, "SIGSTOP");
  await until(async () => (await token.show()).health.status === "down", "the silence");
  const json = {
    ...{ name, peerUrls, clientUrls, memberId, clusterId },
    ...{ activity: "no-quorum", detail: "", deadAfter: 300_000, isRunning: true },
  };
  await call(`${token.api}/heartbeat`, { method: "POST", json });
  const { members } = (await token.show()).health;
  const { problems, doubt } = await status(token.url);
  for (const node of nodes) process.kill(node.process.pid, "SIGCONT");
  expect(members.map(({ state }) => state)).toContain("no-leader");
  expect(doubt).toContain("so the cluster has a quorum");
  expect(JSON.stringify(problems)).not.toContain("muster recover");
});
