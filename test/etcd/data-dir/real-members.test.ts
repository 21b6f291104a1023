import { describe, expect } from "vitest";
import { inspectDataDir } from "../../../src/etcd/data-dir/inspect.ts";
import { etcdNode, etcdNodes } from "../../support/etcd.ts";
import { until } from "../../support/processes.ts";
import { testWith } from "../../support/programs.ts";
import {
  callV3,
  clusterFlag,
  compareLogs,
  expectView,
  listAlarms,
  liveView,
  put,
  ready,
  soloNode,
  startAlone,
  stopAndInspect,
  versions,
} from "./real.ts";

const decimal = (id) => BigInt(`0x${id}`).toString();

describe.each(versions)("etcd %s", (version) => {
  const test = testWith(`etcd-${version}`);

  test("three nodes that formed, were checked, read and restarted hold no data", async () => {
    const nodes = await etcdNodes(version, 3);
    const before = Date.now();
    for (const node of nodes) node.start(clusterFlag(nodes));
    await Promise.all(nodes.map(ready));
    const after = Date.now();
    for (const command of ["endpoint health", "get key", "alarm list", "user list", "role list"])
      await nodes[0].ctlEventually(...command.split(" "));
    await nodes[0].stop();
    nodes[0].start();
    await ready(nodes[0]);

    const views = await Promise.all(nodes.map(liveView));
    const running = await inspectDataDir(nodes[0].dataDir);
    expect(running.holder).toEqual({ isHeld: true, pid: nodes[0].process.pid });
    await Promise.all(nodes.map((node) => node.kill()));

    for (const [place, node] of nodes.entries()) {
      const report = expectView(await inspectDataDir(node.dataDir), views[place]);
      expect(report).toMatchObject({
        mayHoldData: false,
        clusterVersion: `${version}.0`,
        holder: { isHeld: false, pid: null },
        wal: { hasWrites: false, isWhole: true, bootedAt: running.wal.bootedAt },
      });
      expect(compareLogs(running, report).different).toBe(0);
      expect(compareLogs(running, report).same).toBeGreaterThanOrEqual(3);
    }
    expect(running.wal.bootedAt).toBeGreaterThanOrEqual(before);
    expect(running.wal.bootedAt).toBeLessThan(after);
  });

  test("a joiner, refused changes, an update and a removal", async () => {
    const hasLearners = version !== "3.2";
    const first = await soloNode(version);
    const second = await etcdNode(version, "n2");
    const change = async (verb, body) => (await callV3(first, `cluster/member/${verb}`, body)).isOk;
    const add = (url) => change("add", { peerURLs: [url], isLearner: hasLearners || undefined });

    expect(await add(first.peerUrl)).toBe(false);
    await until(() => add(second.peerUrl));
    second.start(clusterFlag([first, second]), "--initial-cluster-state=existing");
    await until(async () => (await liveView(first)).members.every(({ name }) => name));
    const { memberId } = await liveView(second);
    const ID = decimal(memberId);
    if (hasLearners) expect(await add("http://127.0.0.1:1")).toBe(false);
    expect(await change("update", { ID, peerURLs: [first.peerUrl] })).toBe(false);
    expect(await change("update", { ID, peerURLs: [second.peerUrl, "http://127.0.0.1:2"] })).toBe(
      true,
    );
    await listAlarms(first, 2);
    const view = await liveView(first);
    // On 3.4 the update has cleared the learner flag.
    expect(view.members.some(({ isLearner }) => isLearner)).toBe(version >= "3.5");
    await expect
      .poll(async () => (await inspectDataDir(first.dataDir)).membership.members)
      .toEqual(view.members);

    await until(() => change("remove", { ID }));
    await ready(first);
    const report = await stopAndInspect(first);
    expect(report).toMatchObject({ mayHoldData: false, membership: { removedIds: [memberId] } });
    const joiner = await inspectDataDir(second.dataDir);
    expect(joiner).toMatchObject({ faults: [], wal: { memberId, bootedAt: report.wal.bootedAt } });
  });
});

describe.each(["3.4", "3.7"])("etcd %s", (version) => {
  testWith(`etcd-${version}`)("a learner that joined by snapshot, then was promoted", async () => {
    // A leader keeps 5000 entries for slow followers, but after a restart none before its snapshot.
    const first = await soloNode(version, "--snapshot-count=5");
    await listAlarms(first, 20);
    await first.stop();
    await startAlone(first, "--snapshot-count=1");
    const second = await etcdNode(version, "n2");
    await callV3(first, "cluster/member/add", { peerURLs: [second.peerUrl], isLearner: true });
    second.start(clusterFlag([first, second]), "--initial-cluster-state=existing");
    await until(async () => (await liveView(first)).members.every(({ name }) => name));
    const ID = decimal((await liveView(second)).memberId);
    await until(async () => (await callV3(first, "cluster/member/promote", { ID })).isOk);
    await ready(second);
    await listAlarms(second, 2);

    const view = await liveView(second);
    await expect.poll(async () => (await inspectDataDir(second.dataDir)).mayHoldData).toBe(false);
    const report = expectView(await inspectDataDir(second.dataDir), view);
    expect(report.wal).toMatchObject({ isWhole: false, bootedAt: null });
    expect(compareLogs(report, await inspectDataDir(first.dataDir)).different).toBe(0);
    await put(second, "key");
    expect((await inspectDataDir(second.dataDir)).mayHoldData).toBe(true);
  });
});
