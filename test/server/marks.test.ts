import { expect, test } from "vitest";
import { hashKey } from "../../src/discovery/keys.ts";
import { madeUpCluster } from "../support/fleet.ts";
import { startService } from "../support/service.ts";

const secretOf = (name) => `the secret of node ${name}`;
const madeUpId = (place) => (0x1000 + place).toString(16);

async function setUp() {
  const service = await startService();
  const token = await service.newToken();
  const cluster = await madeUpCluster(token);
  let secrets = 0;
  const markOf = (name, index) => ({ mark: { term: 2, index, secret: secretOf(name) } });
  return {
    ...{ service, token, cluster },
    report: (name, index, changes = {}) =>
      cluster.beat(name, { ...markOf(name, index), ...changes }),
    join: (name) => cluster.members.push(cluster.memberOf(name)),
    /** Heartbeats of a node that is no member, each with a new secret. */
    async flood(changesOf, count = 550) {
      for (let start = 0; start < count; start += 50)
        await Promise.all(
          Array.from({ length: 50 }, (_, place) =>
            cluster.standBy("stranger", { ...markOf(secrets++, 1), ...changesOf(start + place) }),
          ),
        );
    },
    async indexesOf(...names) {
      const { marks } = await token.show();
      return names.map(
        (name) => marks.find(({ owner }) => owner === hashKey(secretOf(name)))?.index,
      );
    },
  };
}

const floods = {
  "one made-up id": () => ({ memberId: "f" }),
  "many made-up ids": (_, place) => ({ memberId: madeUpId(place) }),
  "the members' own ids": ({ members }, place) => ({
    memberId: members[place % members.length].id,
  }),
  "a faked roster each": ({ clusterId, memberOf }, place) => ({
    memberId: madeUpId(place),
    cluster: {
      clusterId,
      raftIndex: 1e9,
      members: [memberOf("stranger", { id: madeUpId(place) })],
    },
  }),
};

test.each(Object.keys(floods))(
  "a flood with %s evicts no member's mark, and keeps none out",
  async (kind) => {
    const { token, cluster, report, join, flood, indexesOf } = await setUp();
    join("d");
    await report("a", 10);
    await report("d", 40);
    await flood((place) => floods[kind](cluster, place));
    expect(await indexesOf("a", "d")).toEqual([10, 40]);
    expect((await token.show()).marks.length).toBeLessThanOrEqual(512 + 64);
    join("e");
    await report("a", 11);
    await report("b", 20);
    await report("e", 50);
    expect(await indexesOf("a", "b", "d", "e")).toEqual([11, 20, 40, 50]);
  },
);

test("a founder's mark stays even if faked rosters came first", async () => {
  const { cluster, report, flood, indexesOf } = await setUp();
  await flood((place) => floods["a faked roster each"](cluster, place));
  await report("a", 10);
  await flood(floods["one made-up id"], 100);
  expect(await indexesOf("a")).toEqual([10]);
});

test("marks stay that came under a faked roster, or with a member's second secret", async () => {
  const { cluster, report, join, flood, indexesOf } = await setUp();
  await cluster.standBy("stranger", floods["a faked roster each"](cluster, 0));
  join("d");
  await report("d", 40);
  await report("d", 0, { mark: { term: 2, index: 41, secret: secretOf("d again") } });
  await flood(() => ({ memberId: cluster.memberOf("d").id }), 100);
  expect(await indexesOf("d", "d again")).toEqual([40, 41]);
});

test("a mark outlives its agent's place among the agents", async () => {
  const { service, token, cluster, report, flood, indexesOf } = await setUp();
  await report("a", 10);
  await service.pass(1000);
  await cluster.standBy("stranger", floods["a faked roster each"](cluster, 0));
  await service.plant(token, ({ cluster: { agents } }) => {
    const crowd = Array.from({ length: 511 - agents.length }, (_, place) => ({
      ...{ name: `n${place}`, peerUrls: [], clientUrls: [], activity: "", detail: "" },
      ...{ seenAt: agents.at(-1).seenAt, runningAt: null, deadAfter: 2 ** 31 },
    }));
    return { cluster: { agents: [...agents, ...crowd] } };
  });
  await flood((place) => ({ name: `m${place}`, memberId: "f" }), 100);
  expect((await token.show()).agents.map(({ name }) => name)).not.toContain("a");
  expect(await indexesOf("a")).toEqual([10]);
  await report("a", 11);
  expect(await indexesOf("a")).toEqual([11]);
});

test("a mark that a pulse brought back after a rollback stays too", async () => {
  const { service, token, report, flood, indexesOf } = await setUp();
  await report("a", 10);
  const { stamp } = await report("a", 10);
  await token.order("rollback");
  await service.pass(1000);
  await report("a", 12, { knownStamp: stamp });
  await flood(floods["one made-up id"], 100);
  expect(await indexesOf("a")).toEqual([12]);
});

test.for(["rollback", "adopt"])(
  "a life that has gone back by %s stays known, also after a reset is undone",
  async (verb) => {
    const { token, cluster, report } = await setUp();
    const { clusterId, clusterLifeId } = await token.show();
    const adopt = (raftIndex) =>
      token.order("adopt", { clusterId, members: cluster.members, raftIndex });
    await report("a", 10);
    await adopt(10);
    expect((await token.show()).forkedLifeIds).toBeUndefined();
    await report("a", 11);
    await (verb === "adopt" ? adopt(5) : token.order("rollback"));
    await report("a", 6);
    await token.order("reset", { force: true });
    expect((await token.show()).clusterLifeId).not.toBe(clusterLifeId);
    await adopt(7);
    expect(await token.show()).toMatchObject({ clusterLifeId, forkedLifeIds: [clusterLifeId] });
  },
);

test("a second return to older data does not hide the first, nor an adopted cluster's former life", async () => {
  const { token, cluster, report } = await setUp();
  const { clusterLifeId: first } = await token.show();
  await report("a", 10);
  await token.order("rollback");
  await token.order("rollback");
  expect((await token.show()).forkedLifeIds).toEqual([first]);

  await token.order("reset", { force: true });
  await token.order("adopt", { clusterId: "abc", members: cluster.members, raftIndex: 5 });
  const former = "0123456789abcdef-0123456789abcdef";
  await report("a", 6, { clusterId: "abc", cluster: undefined, lifeId: former });
  await token.order("rollback");
  const { clusterLifeId: second, forkedLifeIds } = await token.show();
  expect(forkedLifeIds).toEqual([first, second, former]);
});
