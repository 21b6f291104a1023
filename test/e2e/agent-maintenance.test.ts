import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished } from "vitest";
import { unitText } from "../../src/install/unit.ts";
import { agentCluster, decides, rosterIs, startAgent } from "../support/agents.ts";
import { etcdNodes } from "../support/etcd.ts";
import { grpcClient } from "../support/grpc.ts";
import { muster, serve } from "../support/muster.ts";
import { until } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { releasedCli } from "../support/release.ts";
import { dryRun } from "../support/scenes.ts";

const slow = { timeout: 400_000 };
const drain = (token, { name }, ...flags) => muster(["drain", token.url, "--name", name, ...flags]);
const leave = (token, { name }, ...flags) => muster(["leave", token.url, "--name", name, ...flags]);
const undrained = (token) =>
  until(async () => (await token.show()).drain === null, "the drain's end");

/** Writes through every node at once. The function that it returns stops that, and gives the longest time without an acknowledged write. */
function watchPauses(nodes) {
  let [last, longest, isStopped] = [performance.now(), 0, false];
  const loops = nodes.map(async ({ clientUrl }) => {
    const client = grpcClient(new URL(clientUrl).host, 500);
    for (let count = 0; !isStopped && count < 20_000; count++) {
      if ((await client.put("pulse", "1")).header) {
        longest = Math.max(longest, performance.now() - last);
        last = performance.now();
      }
      await sleep(40);
    }
  });
  const stop = async () => {
    isStopped = true;
    await Promise.all(loops);
    return Math.round(longest);
  };
  onTestFinished(stop);
  return stop;
}

/** Drains all nodes at once, and restarts each as its turn comes. */
async function restartAll({ token, run }, nodes, change = () => {}) {
  let down = 0;
  const restart = async (node) => {
    expect(await drain(token, node)).toMatchObject({ code: 0 });
    expect(++down).toBe(1);
    await node.process.stop();
    change(node);
    down--;
    run(node);
  };
  await Promise.all(nodes.map(restart));
  await undrained(token);
}

testWith("etcd-3.5", "etcd-3.6", "etcd-3.7")(
  "a rolling restart and upgrades from 3.5 to 3.6 to 3.7 pause writes for at most 2 s",
  slow,
  async () => {
    const cluster = await agentCluster("3.5", 3);
    const { nodes } = cluster;
    for (const version of ["3.5", "3.6", "3.7"]) {
      const stop = watchPauses(nodes);
      await restartAll(cluster, nodes, (node) => Object.assign(node, { version }));
      const versions = () =>
        Promise.all(
          nodes.map(
            async ({ clientUrl }) =>
              (await (await fetch(`${clientUrl}/version`)).json()).etcdcluster,
          ),
        );
      await expect.poll(versions).toEqual(Array(3).fill(`${version}.0`));
      const longest = await stop();
      console.log(`The longest pause of writes on the way to ${version}: ${longest} ms`);
      expect(longest).toBeLessThanOrEqual(2000);
    }
    await cluster.expectWhole(nodes);
  },
);

testWith("etcd-3.4")(
  "a drained node keeps its place until its time has passed, and a drain waits out a replacement",
  slow,
  async () => {
    const { token, nodes, run, expectWhole } = await agentCluster("3.4", 3, 4);
    const [n1, n2, n3, standby] = nodes;
    run(standby);
    await decides(standby, "stand-by");
    expect(await drain(token, standby)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("no member"),
    });
    expect(await drain(token, { name: "typo" })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("n1"),
    });
    await drain(token, n2);
    expect(await drain(token, n1, "--wait", "1s")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("n2 is drained"),
    });
    expect(await leave(token, n1)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("n2 is drained"),
    });
    await drain(token, n2, "--undo");

    expect((await drain(token, n1, "--for", "10s")).code).toBe(0);
    await n1.stop();
    await sleep(7000);
    expect(standby.process.stdout).not.toContain('"replace"');
    expect((await drain(token, n2)).code).toBe(0);
    expect((await n3.cluster()).members).toMatchObject(
      ["n2", "n3", "n4"].map((name) => ({ name, isLearner: false })),
    );
    await expectWhole([n2, n3, standby]);
  },
);

testWith("etcd-3.6")(
  "a standby joins before a member leaves, and two that leave at once warn",
  slow,
  async () => {
    const { token, nodes, run, expectWhole } = await agentCluster("3.6", 3, 4);
    run(nodes[3]);
    await until(async () => (await token.show()).agents[3]?.canJoin, "a ready standby", 15_000);
    expect((await drain(token, nodes[0])).code).toBe(0);
    const first = JSON.parse((await leave(token, nodes[0], "--json", "--for", "20s")).stdout);
    expect(first).toMatchObject({ successor: "n4", warnings: [], remaining: { length: 3 } });
    const both = await Promise.all([leave(token, nodes[1]), leave(token, nodes[2])]);
    expect(both).toMatchObject([{ code: 0 }, { code: 0 }]);
    expect(both.map(({ stderr }) => /with (\d) of 3 voters/.exec(stderr)?.[1]).sort()).toEqual([
      "1",
      "2",
    ]);
    await expectWhole([nodes[3]]);
    expect(await drain(token, nodes[3], "--wait", "1s")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("no quorum without"),
    });
    const newMachine = { ...nodes[0], dataDir: `${nodes[0].dataDir}-new` };
    await expect
      .poll(async () => (await dryRun(newMachine, token.url)).decision)
      .toBe("add-learner");
  },
);

testWith("etcd-3.7")(
  "--leave-on-stop hands over to a standby on SIGTERM, and stays on SIGHUP",
  slow,
  async () => {
    const { token, nodes, run, expectWhole } = await agentCluster("3.7", 1, 2);
    const restart = async () => {
      startAgent(nodes[0], token.url, ["--leave-on-stop"]);
      await decides(nodes[0], "supervise");
    };
    await nodes[0].stop();
    await restart();
    run(nodes[1]);
    await until(async () => (await token.show()).agents[1]?.canJoin, "a ready standby");
    expect(await nodes[0].process.stop("SIGHUP")).toBe(0);
    expect(unitText(["muster"], "etcd")).toMatch(/^Restart=always$/m);
    await restart();
    await until(async () => (await token.show()).agents[1]?.canJoin, "a ready standby");
    expect(await nodes[0].process.stop("SIGTERM")).toBe(0);
    await expectWhole([nodes[1]]);
    expect((await token.show()).left).toEqual([]);
  },
);

testWith("etcd-3.6", "git")(
  "released and new agents keep one cluster, and are upgraded node by node",
  slow,
  async () => {
    const cli = await releasedCli();
    const token = await (await serve()).newToken(3);
    const nodes = await etcdNodes("3.6", 5);
    const run = (node) => startAgent(node, token.url);
    for (const node of [nodes[0], nodes[1], nodes[3]]) node.cli = cli;
    nodes.slice(0, 3).forEach(run);
    await rosterIs(token, nodes.slice(0, 3));
    await nodes[0].ctlEventually("put", "kept", "1");

    // A drain holds back the last release's standby too.
    run(nodes[3]);
    await drain(token, nodes[2]);
    await nodes[2].stop();
    await nodes[3].process.logged(/n3 is drained/);
    await drain(token, nodes[2], "--undo");
    await rosterIs(token, [nodes[0], nodes[1], nodes[3]]);
    run(nodes[4]);
    await nodes[0].kill();
    const members = [nodes[1], nodes[3], nodes[4]];
    await rosterIs(token, members);

    const before = await nodes[1].cluster();
    await restartAll({ token, run }, members, (node) => Object.assign(node, { cli: undefined }));
    expect([await nodes[1].cluster(), await nodes[1].keys("kept")]).toEqual([before, ["kept"]]);
    await expect
      .poll(async () => (await token.show()).marks.map(({ memberId }) => memberId))
      .toEqual(expect.arrayContaining(before.members.map(({ id }) => id)));
  },
);
