import { existsSync, readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { deriveMemberId } from "../../src/etcd/ids.ts";
import {
  agentCluster,
  decides,
  etcdPidOf,
  rosterIs,
  runArgs,
  startAgent,
  tappedUrl,
} from "../support/agents.ts";
import { call, peer } from "../support/client.ts";
import { etcdNode, etcdNodes, expectCluster, expectFormed } from "../support/etcd.ts";
import { muster, serve } from "../support/muster.ts";
import { doctor } from "../support/operator.ts";
import { until } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { freePort } from "../support/scratch.ts";

const test = testWith("etcd-3.4");
const dryRun = async (node, url, ...flags) =>
  JSON.parse((await muster(runArgs(node, url, ["--dry-run", "--json", ...flags]))).stdout);

test("agents and etcd's own discovery found one cluster, and the extra agent stands by", async () => {
  const token = await (await serve()).newToken(3);
  const nodes = await etcdNodes("3.4", 4);
  expect(await dryRun(nodes[1], token.url)).toMatchObject({ decision: "register" });
  expect([existsSync(nodes[1].dataDir), (await token.show()).agents]).toEqual([false, []]);
  await nodes[0].start("--discovery", token.url).logged(/waiting for/);
  for (const node of nodes.slice(1)) startAgent(node, `${token.url}/`);
  const { founders } = await until(async () =>
    (await token.show()).founders.length > 0 ? token.show() : undefined,
  );
  const members = nodes.filter(({ name }) => founders.some((founder) => founder.name === name));
  await expectFormed(token, members);
  expect((await members[2].cluster()).memberId).toBe(
    deriveMemberId([members[2].peerUrl], token.url),
  );
  await decides(
    nodes.find((node) => !members.includes(node)),
    "stand-by",
  );
  expect((await doctor(token.url, "--data-dir", members[1].dataDir)).nodes).toMatchObject(
    Array(3).fill({ verdict: "keep" }),
  );
});

test("it supervises etcd, passes signals on, and starts without the service or the token", async () => {
  const { service, token, nodes, run } = await agentCluster("3.4", 1);
  const [node] = nodes;
  const first = etcdPidOf(node);
  expect(readFileSync(`/proc/${first}/stat`, "utf8").split(" ")[4]).toBe(String(node.process.pid));
  expect(await muster(runArgs(node, token.url))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("another etcd"),
  });
  process.kill(first, "SIGKILL");
  await node.process.logged(/etcd ended with SIGKILL/);
  await node.ctlEventually("put", "again", "1");

  await call(token.api, { method: "DELETE", key: token.key });
  for (const signal of ["SIGTERM", "SIGINT"]) {
    expect(await node.process.stop(signal)).toBe(0);
    expect(node.process.stderr).toMatch(/received (terminated|interrupt) signal/);
    run(node);
    expect(await node.keys("again")).toEqual(["again"]);
    await service.process.kill();
  }
});

test("a member whose address has changed makes a quorum with the one that is left, and tells it", async () => {
  const { token, nodes, run, expectWhole } = await agentCluster("3.4", 3);
  await Promise.all(nodes.slice(1).map((node) => node.kill()));
  nodes[2].peerUrl = `http://127.0.0.1:${await freePort()}`;
  run(nodes[2]);
  await decides(nodes[2], "update-url");
  run(nodes[1]);
  await expectWhole(nodes);
  expect((await token.show()).life).toBe(1);
});

test("a cluster of one moves by itself", async () => {
  const { nodes, run, expectWhole } = await agentCluster("3.4", 1);
  await nodes[0].stop();
  nodes[0].peerUrl = `http://127.0.0.1:${await freePort()}`;
  run(nodes[0]);
  await expectWhole(nodes);
});

test.each(["reset", "rotate"])(
  "after a %s a running etcd is left alone, and its dir is stale at the next start",
  async (verb) => {
    const { token, nodes } = await agentCluster("3.4", 1);
    const [node] = nodes;
    expect(await token.command(verb)).toMatchObject({
      status: 409,
      text: expect.stringContaining("heartbeats"),
    });
    const { text: url } = await token.command(`${verb}?force=true`);
    const adopter = verb === "rotate" ? "its successor" : "the token";
    await node.process.logged(new RegExp(`no longer stands for it.* again, have ${adopter} stand`));
    await node.ctl("put", "old", "1");
    await node.stop();
    expect(await startAgent(node, url).exited).toBe(1);
    expect(node.process.stderr).toContain("backup-then-wipe");
    expect(await dryRun(node, url, "--on-stale", "archive")).toMatchObject({ decision: "archive" });
    expect(readdirSync(node.dataDir)).toEqual(["member"]);
    startAgent(node, url, ["--on-stale", "archive"]);
    await decides(node, "supervise");
    expect(await node.keys("old")).toEqual([]);
    await node.stop();
    expect(await dryRun(node, url)).toMatchObject({ decision: "start" });
  },
);

test("a cluster from elsewhere is adopted, and then grows", async () => {
  const token = await (await serve()).newToken(2);
  const nodes = await etcdNodes("3.4", 2);
  nodes[0].start("--initial-cluster", `n1=${nodes[0].peerUrl}`);
  await nodes[0].ctlEventually("put", "old", "1");
  expect(
    (
      await muster([
        "token",
        "adopt",
        token.url,
        "--endpoints",
        nodes[0].clientUrl,
        "--key",
        token.key,
      ])
    ).code,
  ).toBe(0);
  await nodes[0].stop();
  for (const node of nodes) startAgent(node, token.url);
  await rosterIs(token, nodes);
  expect((await expectCluster(nodes)).clusterId).toBe((await token.show()).clusterId);
  expect(await nodes[1].keys("old")).toEqual(["old"]);
});

test.each([
  [["--peer-url", "http://:2380"], [], "no host"],
  [["--client-url", "http://0.0.0.0:2379"], [], "--listen-"],
  [["--name", "a,b"], [], "no comma"],
  [["--dead-after", "5"], [], "with a unit"],
  [["--etcd", "/no/such/etcd"], [], "cannot run"],
  [["--on-stale", "delete"], [], "refuse, archive"],
  [[], ["--force-new-cluster"], "the agent decides it"],
  [[], ["-initial-cluster=a"], "the agent decides it"],
])("%j %j is wrong usage", async (flags, etcdFlags, cause) => {
  const args = runArgs(
    await etcdNode("3.4", "n1"),
    `http://127.0.0.1:${await freePort()}/token`,
    flags,
    etcdFlags,
  );
  expect(await muster(args)).toMatchObject({ code: 2, stderr: expect.stringContaining(cause) });
});

test("adopting the running cluster undoes a mistaken reset", async () => {
  const { token, nodes, expectWhole } = await agentCluster("3.4", 1);
  await token.command("reset?force=true");
  await muster([
    "token",
    "adopt",
    token.url,
    "--endpoints",
    nodes[0].clientUrl,
    "--key",
    token.key,
  ]);
  await nodes[0].stop();
  startAgent(nodes[0], token.url, ["--on-stale", "archive"]);
  await until(async () => (await token.show()).agents[0]?.activity === "supervise");
  await expectWhole(nodes);
});

testWith("etcd-3.7")(
  "with a password, a namesake stands by, joins when the member leaves, and is promoted",
  async () => {
    const token = await (await serve()).newToken(2);
    const nodes = [...(await etcdNodes("3.7", 2)), await etcdNode("3.7", "n2")];
    const user = ["--user", "root:pw"];
    const run = (node) => startAgent(node, token.url, user, ["--bcrypt-cost", "4"]);
    nodes.slice(0, 2).forEach(run);
    for (const command of ["user add root:pw", "user grant-role root root", "auth enable"])
      await nodes[0].ctlEventually(...command.split(" "));
    run(nodes[2]);
    await decides(nodes[2], "stand-by");
    expect((await muster(["leave", token.url, "--name", "typo", "--undo"])).code).toBe(1);
    expect((await muster(["leave", token.url, "--name", "n2", ...user])).code).toBe(0);
    await rosterIs(token, [nodes[0], nodes[2]]);
  },
);

test("a waiting founder is woken when its token fills", async () => {
  const token = await (await serve()).newToken(2);
  const node = await etcdNode("3.4", "n1");
  const beats = [];
  const url = await tappedUrl(token, (route) => {
    if (route === "heartbeat") beats.push(performance.now());
  });
  await startAgent(node, url, ["--dead-after", "5m"]).logged(/registered: 1 of 2/);
  const { length } = beats;
  await until(() => beats.length > length);
  await sleep(100);
  const { id, value } = peer("other", url);
  await call(`${token.url}/${id}?value=${encodeURIComponent(value)}`, { method: "PUT" });
  await decides(node, "found");
  // Unwoken, it would rest a whole second between turns.
  expect(beats[length + 1] - beats[length]).toBeLessThan(1000);
});
