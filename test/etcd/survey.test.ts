import { expect } from "vitest";
import { assessQuorum } from "../../src/etcd/cluster.ts";
import { findClusters, survey } from "../../src/etcd/live/survey.ts";
import { etcdNodes, expectCluster } from "../support/etcd.ts";
import { testWith } from "../support/programs.ts";
import { clusterFlag } from "./data-dir/real.ts";

testWith("etcd-3.6")("a leader that has just been lost does not pass for a quorum", async () => {
  const nodes = await etcdNodes("3.6", 2);
  for (const node of nodes) node.start(clusterFlag(nodes), "--election-timeout=1500");
  await expectCluster(nodes);
  const addresses = { named: [nodes[0].clientUrl], peerUrls: [], clientUrls: [] };
  const access = { timeout: 10_000 };
  const [{ clusterId, members }] = (await findClusters(addresses, access)).clusters;
  await nodes[1].kill();
  expect(assessQuorum(clusterId, members, await survey(addresses, access))).toEqual({
    state: "lost",
  });
});
