import { expect, test } from "vitest";
import { assessQuorum } from "../../src/etcd/cluster.ts";
import { findClusters, survey } from "../../src/etcd/live/survey.ts";
import { etcdNodes, expectCluster } from "../support/etcd.ts";
import { member, peerProbes } from "../support/made-up.ts";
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

test.each([
  ["answered", "lost"],
  ["rejected", "unknown"],
])("a port that refuses plain text, and with TLS has %s, leaves the quorum %s", (state, wanted) => {
  const at = (scheme, name) => member(name, { peerUrls: [`${scheme}://${name}:2380`] });
  const members = ["a", "b", "c"].map((name) => at("https", name));
  const probes = [
    ...peerProbes([at("http", "a")], "rejected"),
    ...peerProbes(members.slice(0, 1), state, { clusterId: "c1" }),
    ...peerProbes(members.slice(1), "closed"),
  ];
  expect(assessQuorum("c1", members, { probes, clusters: [] }).state).toBe(wanted);
});
