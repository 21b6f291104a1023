import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { agentCluster, decides, rosterIs, startAgent, tappedUrl } from "../support/agents.ts";
import { etcdNode, etcdNodes, expectCluster } from "../support/etcd.ts";
import { gateNode } from "../support/gates.ts";
import { grpcClient } from "../support/grpc.ts";
import { serve } from "../support/muster.ts";
import { doctor, form } from "../support/operator.ts";
import { alsoWhenWide, testWith } from "../support/programs.ts";
import { formStatic, leaderFirst, movePeerUrl } from "../support/scenes.ts";
import { freePort } from "../support/scratch.ts";

const slow = { timeout: 300_000 };
const changes = /"decision":"(replace|remove|add-learner|join)"/;

testWith("etcd-3.5")("two of three members come back at new addresses", slow, async () => {
  const { nodes, run, expectWhole } = await agentCluster("3.5", 3);
  for (const node of nodes.slice(1)) {
    await node.kill();
    await movePeerUrl(node);
  }
  run(...nodes.slice(1));
  await expectWhole(nodes);
});

testWith("etcd-3.6")("two of five members swap addresses", slow, async () => {
  const { nodes, run, expectWhole } = await agentCluster("3.6", 5);
  const [, a, b] = await leaderFirst(nodes);
  await Promise.all([a.kill(), b.kill()]);
  [a.peerUrl, b.peerUrl, a.clientUrl, b.clientUrl] = [
    b.peerUrl,
    a.peerUrl,
    b.clientUrl,
    a.clientUrl,
  ];
  run(a, b);
  await expectWhole(nodes);
  expect(a.process.stdout + b.process.stdout).not.toMatch(/"decision":"(replace|archive)"/);
});

testWith("etcd-3.7")(
  "a standby that loses one request in eight replaces a dead member",
  slow,
  async () => {
    const { token, nodes, expectWhole } = await agentCluster("3.7", 3, 4);
    let requests = 0;
    startAgent(nodes[3], await tappedUrl(token, () => ++requests % 8 === 0));
    await decides(nodes[3], "stand-by");
    await nodes[0].kill();
    await decides(nodes[3], "replace");
    await expectWhole(nodes.slice(1));
  },
);

testWith("etcd-3.6")(
  "a member that is cut off from raft alone says so, and is replaced",
  slow,
  async () => {
    const token = await (await serve()).newToken(3);
    const nodes = await etcdNodes("3.6", 4);
    let cut = {};
    const isBlocked = (node, kind, from) =>
      kind === "peer" && (node === cut.node || (from !== undefined && from === cut.id));
    for (const node of nodes.slice(0, 3))
      startAgent(node, token.url, [], await gateNode(node, isBlocked));
    await rosterIs(token, nodes.slice(0, 3));
    cut = { node: nodes[2], id: (await nodes[2].cluster()).memberId };
    await expect
      .poll(async () => (await token.diagnosis()).findings, { timeout: 20_000 })
      .toContainEqual(
        expect.objectContaining({
          code: "agent-without-quorum",
          message: expect.stringContaining("n3"),
        }),
      );
    startAgent(nodes[3], token.url);
    await rosterIs(token, [nodes[0], nodes[1], nodes[3]]);
    expect(await nodes[2].process.exited).toBe(1);
  },
);

testWith("etcd-3.4").for(["leader", ...alsoWhenWide("follower")])(
  "a %s without an agent stays if only the standby cannot reach it, and goes once it is dead",
  slow,
  async (role) => {
    const token = await (await serve()).newToken(3);
    const nodes = await etcdNodes("3.4", 4);
    let hidden = null;
    const isBlocked = (node, _, from) => node === hidden && from === undefined;
    for (const node of nodes.slice(0, 3))
      node.start("--discovery", token.url, ...(await gateNode(node, isBlocked)));
    await expectCluster(nodes.slice(0, 3));
    hidden = (await leaderFirst(nodes.slice(0, 3)))[role === "leader" ? 0 : 1];
    startAgent(nodes[3], token.url);
    await decides(nodes[3], "stand-by");
    await sleep(6000);
    expect(nodes[3].process.stdout).not.toMatch(changes);
    await hidden.kill();
    await rosterIs(
      token,
      nodes.filter((node) => node !== hidden),
    );
  },
);

testWith("etcd-3.5", "etcd-3.6", "etcd-3.7").for([
  ["3.7", "3.5"],
  ["3.5", "3.6"],
])(
  "a standby of etcd %s beside a cluster of %s says that it cannot join, and changes nothing",
  async ([own, theirs]) => {
    const { token } = await agentCluster(theirs, 1);
    const standby = await etcdNode(own, "standby");
    await token.order("resize", { size: 2 });
    await startAgent(standby, token.url).logged(
      new RegExp(`cannot join.*${own}.*${theirs}|${changes.source}`),
    );
    await sleep(1000);
    expect(standby.process.stdout).not.toMatch(changes);
    expect((await doctor(token.url)).findings).toContainEqual(
      expect.objectContaining({ code: "agent-cannot-join" }),
    );
  },
);

testWith("etcd-3.4", "etcd-3.7").for([
  ["3.4", []],
  ["3.7", []],
  ["3.7", ["--user", "reader:pw"]],
])(
  "on etcd %s a standby with %j says that it lacks the root role, before it is needed",
  async ([version, user]) => {
    const token = await (await serve()).newToken(1);
    const [member, standby] = await etcdNodes(version, 2);
    await form(token, [member], "--bcrypt-cost", "4");
    for (const command of [
      "user add root:pw",
      "user add reader:pw",
      "user grant-role root root",
      "auth enable",
    ])
      await member.ctlEventually(...command.split(" "));
    const agent = startAgent(standby, token.url, user);
    await expect
      .poll(() => agent.stdout, { timeout: 10_000 })
      .toMatch(/"stand-by".*cannot join.*root role/);
  },
);

testWith("etcd-3.5")("an agent that waits does not read its WAL again", async () => {
  const node = await etcdNode("3.5", "n1");
  await formStatic([node]);
  const client = grpcClient(new URL(node.clientUrl).host);
  for (let count = 0; count < 10; count++) await client.put(`large${count}`, "x".repeat(1e6));
  await node.stop();
  const agent = startAgent(node, `http://127.0.0.1:${await freePort()}/token`);
  await decides(node, "wait");
  const bytesRead = () =>
    Number(/rchar: (\d+)/.exec(readFileSync(`/proc/${agent.pid}/io`, "utf8"))[1]);
  const before = bytesRead();
  await sleep(3000);
  expect(bytesRead() - before).toBeLessThan(1e6);
});
