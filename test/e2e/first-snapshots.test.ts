import { rmSync } from "node:fs";
import { expect } from "vitest";
import { decides, rosterIs, startAgent } from "../support/agents.ts";
import { until } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { operatedCluster } from "../support/secret-cluster.ts";

testWith("etcd-3.7")(
  "a cluster that crashes and loses its data dirs in its first minutes gets its first keys back",
  { timeout: 300_000 },
  async () => {
    const { token, nodes, command } = await operatedCluster("3.7", { deadAfter: "3s" });
    const savedRevision = async () => (await token.show()).health.snapshot?.revision;
    await until(savedRevision, "the empty snapshot");
    await nodes[0].ctl("put", "k/1", "1");
    await expect.poll(savedRevision, { timeout: 90_000 }).toBe(2);
    await Promise.all(nodes.map((node) => node.kill()));
    for (const node of nodes) {
      rmSync(node.dataDir, { recursive: true });
      startAgent(node, token.url);
    }
    await Promise.all(nodes.map((node) => decides(node, "no-quorum")));
    await command("recover", token.url, "--key", token.key, "--yes");
    await rosterIs(token, nodes);
    for (const node of nodes) expect(await node.keys("k/")).toEqual(["k/1"]);
  },
);
