import { expect, test } from "vitest";
import { deriveClusterId } from "../../src/etcd/ids.ts";
import { call, peer } from "../support/client.ts";
import { serve } from "../support/muster.ts";

/** The members a, b and c, with the ids that derive from `seed`. */
const membersOf = (seed) =>
  ["a", "b", "c"].map((name) => {
    const { id, peerUrl } = peer(name, seed);
    return { id, name, peerUrls: [peerUrl], clientUrls: [], isLearner: false };
  });

const idOf = (members) => deriveClusterId(members.map(({ id }) => id));

/** A token of size 3 on which a and b have registered, and a way to report a cluster to it. */
async function forming() {
  const token = await (await serve()).newToken(3);
  await token.fill("a", "b");
  const { lifeId } = await token.show();
  const report = (members, clusterId, seed = token.url) =>
    call(`${token.api}/heartbeat`, {
      method: "POST",
      json: {
        ...members[0],
        ...{ activity: "supervise", detail: "", deadAfter: 1000, isRunning: true },
        ...{ life: 1, lifeId, origin: { seed, peerUrls: members.map(({ peerUrls }) => peerUrls) } },
        cluster: { clusterId, members, raftIndex: 1 },
      },
    });
  return { token, report };
}

test.for([
  ["made-up ids", () => membersOf("made up"), () => "abc"],
  ["the ids of another token's cluster", () => membersOf("another token"), idOf],
  ["the registered ids and a made-up cluster id", membersOf, () => "abc"],
])("a heartbeat with %s leaves a forming token as it is", async ([, membersFor, clusterIdFor]) => {
  const { token, report } = await forming();
  const members = membersFor(token.url);
  await report(members, clusterIdFor(members));
  await report(members, clusterIdFor(members), "another token");
  expect(await token.show()).toMatchObject({ state: "forming", clusterId: null });
  expect(await token.names()).toEqual(["a", "b"]);
});

test("a heartbeat whose ids all derive from the token completes it", async () => {
  const { token, report } = await forming();
  const members = membersOf(token.url);
  await report(members, idOf(members));
  expect(await token.show()).toMatchObject({ state: "complete", clusterId: idOf(members) });
});
