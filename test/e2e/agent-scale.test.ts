import { rmSync } from "node:fs";
import { expect } from "vitest";
import { agentCluster, decides, rosterIs, startAgent } from "../support/agents.ts";
import { makeCertificates } from "../support/certificates.ts";
import { etcdNodes, expectCluster } from "../support/etcd.ts";
import { muster, serve } from "../support/muster.ts";
import { testWith } from "../support/programs.ts";

const slow = { timeout: 300_000 };
const leave = (token, node, ...flags) =>
  muster(["leave", token.url, "--name", node.name, "--json", ...flags]);

for (const version of ["3.4", "3.7"]) {
  testWith(`etcd-${version}`)(`etcd ${version} goes from 1 to 3 to 5 to 3`, slow, async () => {
    const { token, nodes, run, expectWhole } = await agentCluster(version, 1, 5);
    const resize = async (size) =>
      expect((await muster(["token", "resize", token.url, size, "--key", token.key])).code).toBe(0);
    await resize(3);
    run(nodes[1], nodes[2]);
    await rosterIs(token, nodes.slice(0, 3));
    run(nodes[3], nodes[4]);
    await Promise.all([decides(nodes[3], "stand-by"), decides(nodes[4], "stand-by")]);
    await resize(5);
    await rosterIs(token, nodes);
    await resize(3);
    for (const node of nodes.slice(0, 2)) {
      expect(await leave(token, node)).toMatchObject({ code: 0 });
      expect(await node.process.exited).toBe(0);
    }
    await expectWhole(nodes.slice(2));
    expect(await token.show()).toMatchObject({
      size: 1,
      targetSize: 3,
      founders: [{ name: "n1" }],
    });
  });
}

testWith("etcd-3.5")("every founder is replaced in turn, by kill", slow, async () => {
  const { token, nodes, run, expectWhole } = await agentCluster("3.5", 3, 6);
  for (const turn of [0, 1, 2]) {
    run(nodes[turn + 3]);
    await nodes[turn].kill();
    await rosterIs(token, nodes.slice(turn + 1, turn + 4));
  }
  await expectWhole(nodes.slice(3));
  expect(await startAgent(nodes[0], token.url).exited).toBe(1);
  expect(nodes[0].process.stderr).toMatch(/backup-then-wipe +removed-member/);
});

testWith("etcd-3.6")(
  "every founder is replaced in turn, by leave, and none comes back unasked",
  slow,
  async () => {
    const { token, nodes, run, expectWhole } = await agentCluster("3.6", 3, 6);
    const moves = [];
    for (const turn of [0, 1, 2]) {
      run(nodes[turn + 3]);
      moves.push(JSON.parse((await leave(token, nodes[turn])).stdout).newLeader);
      await rosterIs(token, nodes.slice(turn + 1, turn + 4));
    }
    expect(moves.some(Boolean)).toBe(true);
    await token.order("resize", { size: 4 });
    rmSync(nodes[0].dataDir, { recursive: true });
    for (const node of nodes.slice(0, 2))
      expect(await startAgent(node, token.url, ["--on-stale", "archive"]).exited).toBe(0);
    expect((await leave(token, nodes[0])).code).toBe(0);
    await leave(token, nodes[1], "--undo");
    startAgent(nodes[1], token.url, ["--on-stale", "archive"]);
    await expectWhole([nodes[1], ...nodes.slice(3)]);
  },
);

testWith("etcd-3.6", "openssl")(
  "it forms, grows and shrinks with client certificates and auth",
  slow,
  async () => {
    const [client, peer] = [await makeCertificates(), await makeCertificates()];
    const { port } = await serve(["--tls-cert", client.cert, "--tls-key", client.key]);
    const ask = async (...args) =>
      JSON.parse((await muster(["token", ...args, "--cacert", client.ca, "--json"])).stdout);
    const { url, key } = await ask("new", `https://127.0.0.1:${port}`, "--size", "1");
    const token = { url, show: () => ask("show", url) };
    const serving = (prefix, files) => [
      `--${prefix}cert-file`,
      files.cert,
      `--${prefix}key-file=${files.key}`,
      `--${prefix}client-cert-auth`,
      `--${prefix}trusted-ca-file`,
      files.ca,
    ];
    const nodes = await etcdNodes("3.6", 3, { scheme: "https" });
    for (const node of nodes)
      node.ctlFlags = ["--cacert", client.ca, "--cert", client.cert, "--key", client.key];
    const run = (node) =>
      startAgent(node, url, [], [...serving("", client), ...serving("peer-", peer)]);
    run(nodes[0]);
    for (const command of ["user add root:pw", "user grant-role root root", "auth enable"])
      await nodes[0].ctlEventually(...command.split(" "));
    await ask("resize", url, "3", "--key", key);
    nodes.slice(1).forEach(run);
    await rosterIs(token, nodes);
    expect(await leave(token, nodes[0], ...nodes[0].ctlFlags)).toMatchObject({ code: 0 });
    await expectCluster(nodes.slice(1));
  },
);
