import { expect, test } from "vitest";
import { deadAfter, madeUpCluster, tick } from "../support/fleet.ts";
import { startService } from "../support/service.ts";

const secretOf = (name) => `the secret of node ${name}`;
const late = 2.5 * tick;

async function setUp() {
  const service = await startService();
  const token = await service.newToken();
  const cluster = await madeUpCluster(token);
  const report = (name) =>
    cluster.beat(name, { mark: { term: 2, index: 5, secret: secretOf(name) } });
  for (const name of ["a", "b", "c"]) await report(name);
  return {
    ...{ service, cluster, report },
    reportMoved: (name, changes = {}) =>
      cluster.beat(name, {
        ...{ peerUrls: [`http://new-${name}:2380`], clientUrls: [`http://new-${name}:2379`] },
        ...{ activity: "no-quorum", detail: "it has no leader", isServing: false, runId: "1" },
        ...{ cluster: undefined, secret: secretOf(name), ...changes },
      }),
    async proven() {
      const view = await token.show();
      expect(JSON.stringify(view)).not.toContain("the secret");
      return view.agents.filter(({ isProven }) => isProven).flatMap(({ peerUrls }) => peerUrls);
    },
  };
}

test("a member's new address counts once its former self is late, or has said that it stopped", async () => {
  const { service, cluster, reportMoved, proven } = await setUp();
  await service.pass(1);
  await cluster.beat("b", { isRunning: false, isServing: false, activity: "stop" });
  await cluster.beat("a", { isRunning: false, isServing: false, deadAfter: 3000 });
  await service.pass(tick);
  await reportMoved("a");
  await reportMoved("b");
  expect(await proven()).toEqual(["http://new-b:2380"]);
  await service.pass(late);
  expect(await proven()).toEqual(["http://new-a:2380", "http://new-b:2380"]);
});

test("the URL alone cannot give a member another address", async () => {
  const { service, reportMoved, proven } = await setUp();
  await service.pass(late);
  const secret = "a secret that is made up";
  await reportMoved("a", { secret });
  await reportMoved("b", { secret, mark: { term: 9, index: 99, secret } });
  await reportMoved("b", { secret });
  await reportMoved("c", { secret: undefined });
  expect(await proven()).toEqual([]);
});

test("a copy does not count while the original lives, even if that is late", async () => {
  const { service, report, reportMoved, proven } = await setUp();
  await reportMoved("a");
  await service.pass(tick);
  await report("a");
  await service.pass(2 * late);
  await reportMoved("a");
  expect(await proven()).toEqual([]);
  await service.pass(deadAfter);
  await reportMoved("a");
  expect(await proven()).toEqual(["http://new-a:2380"]);
});

test("the status shows members where they report from, and says that they have moved", async () => {
  const { service, cluster, reportMoved } = await setUp();
  await service.pass(late);
  await reportMoved("a");
  await reportMoved("b");
  await reportMoved("c", { isRunning: false, detail: "reissue its certificate" });
  const { status, members, problems } = await cluster.health();
  expect(status).toBe("down");
  expect(members.flatMap(({ clientUrls }) => clientUrls)).toEqual(
    ["a", "b", "c"].map((name) => `http://new-${name}:2379`),
  );
  expect(problems[0].message).toContain("a, b, c have new addresses. Wipe nothing");
  expect(problems.find(({ member }) => member === "c").message).toContain(
    "a new address, http://new-c:2380. Its agent said: reissue its certificate",
  );
  expect(problems.map(({ message }) => message).join()).not.toContain("is silent");
});
