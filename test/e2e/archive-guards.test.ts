import { readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { agentCluster, decides, rosterIs, startAgent } from "../support/agents.ts";
import { etcdNode, etcdNodes, expectCluster } from "../support/etcd.ts";
import { serve } from "../support/muster.ts";
import { checkSh, doctor, form, operatorShell } from "../support/operator.ts";
import { until } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { dryRun, formStatic, judgeDir, peersOf } from "../support/scenes.ts";
import { scratchDir } from "../support/scratch.ts";

const test = testWith("etcd-3.4", "curl");
const archiving = ["--on-stale", "archive"];
const movedAside = ({ dataDir }) => readdirSync(dataDir).filter((name) => /wiped/.test(name));

/** A node whose dir was restored from a snapshot of its token's cluster, which is dead. */
async function restored() {
  const token = await (await serve()).newToken(1);
  const node = await etcdNode("3.4", "n1");
  await form(token, [node]);
  const file = join(scratchDir(), "snapshot.db");
  await node.ctl("snapshot", "save", file);
  await node.kill();
  node.dataDir = join(scratchDir(), "data");
  await node.ctl(
    ...["snapshot", "restore", file, "--name", node.name, "--data-dir", node.dataDir],
    ...["--initial-cluster", peersOf([node]), "--initial-advertise-peer-urls", node.peerUrl],
  );
  return { token, node };
}

/** The token of a live cluster that has room for one more. */
async function liveToken() {
  const token = await (await serve()).newToken(1);
  const member = await etcdNode("3.4", "other");
  startAgent(member, token.url);
  await rosterIs(token, [member]);
  await token.order("resize", { size: 2 });
  return { token, member };
}

test("a restored dir is not archived while there is no cluster to join", async () => {
  const { token, node } = await restored();
  expect.soft((await dryRun(node, token.url, ...archiving)).decision).not.toBe("archive");
  const report = await judgeDir(node, token.url);
  expect.soft(report).toMatchObject({ verdict: "unknown", reason: "no-cluster-to-join" });
  expect.soft(JSON.stringify(report)).toContain("muster token adopt");

  await startAgent(node, token.url, archiving).logged(/"decision"/);
  await Promise.race([node.process.exited, sleep(2000)]);
  expect(movedAside(node)).toEqual([]);
});

test("check.sh tells a running, restored member to be adopted, and not to wipe", async () => {
  const { token, node } = await restored();
  node.start();
  await expectCluster([node]);
  const { verdict, stdout } = await checkSh(token.url, node.dataDir);
  expect(["keep", "unknown"]).toContain(verdict);
  expect(stdout).toContain("muster token adopt");
});

test("the dir of a live cluster is not archived for the token of another", async () => {
  const nodes = await etcdNodes("3.4", 3);
  const [{ token }] = await Promise.all([liveToken(), formStatic(nodes)]);
  await nodes[2].stop();
  await nodes[0].ctlEventually("put", "quorum", "held");
  expect((await dryRun(nodes[2], token.url, ...archiving)).decision).not.toBe("archive");
});

test("the dir of a stopped cluster is archived, and its node joins the token's", async () => {
  const nodes = await etcdNodes("3.4", 2);
  const [{ token, member }] = await Promise.all([liveToken(), formStatic(nodes)]);
  await Promise.all(nodes.map((node) => node.stop()));
  startAgent(nodes[0], token.url, archiving);
  await decides(nodes[0], "archive");
  await rosterIs(token, [member, nodes[0]]);
  expect(movedAside(nodes[0])).toHaveLength(1);
});

test("the doctor offers a live member with an unused token the old token, then adoption", async () => {
  const service = await serve();
  const nodes = await etcdNodes("3.4", 3);
  await form(await service.newToken(), nodes);
  const [node, fresh] = [nodes[2], await service.newToken()];
  await node.stop();
  node.start("--discovery", fresh.url);
  const { clusterId } = await expectCluster(nodes);

  const report = await doctor(fresh.url, "--data-dir", node.dataDir);
  const { verdict, reason, steps } = report.nodes.find(({ dataDir }) => dataDir === node.dataDir);
  expect([report.code, verdict, reason]).toEqual([1, "keep", "cluster-in-use"]);
  expect(JSON.stringify(report.nodes.map((each) => each.steps))).not.toContain("muster wipe");
  expect(steps[0].text).toMatch(/old token/);
  expect(steps[1].command).toContain("muster token adopt");
  await operatorShell("3.4").run(steps[1].command, { DISC_KEY: fresh.key });
  expect(await fresh.show()).toMatchObject({ state: "complete", clusterId });
});

test("an agent that is given an unused token rejoins its live cluster, and says what to do", async () => {
  const { service, nodes } = await agentCluster("3.4", 3);
  const [node, fresh] = [nodes[2], await service.newToken()];
  const before = await node.cluster();
  for (const flags of [[], archiving]) {
    await node.stop();
    await nodes[0].ctlEventually("put", "quorum", "held");
    const agent = startAgent(node, fresh.url, flags);
    const [, decision] = await agent.logged(/"decision":"(start|refuse|archive)"/);
    expect(decision).toBe("start");
    await expectCluster(nodes);
    expect([await node.cluster(), movedAside(node)]).toEqual([before, []]);
    await until(() => /old token/.test(agent.log) && agent.log.includes("muster token adopt"));
  }
  expect((await fresh.show()).members).toEqual([]);
});
