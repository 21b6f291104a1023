import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { agentCluster, decides, rosterIs, startAgent, tappedUrl } from "../support/agents.ts";
import { snapshotDisk, writeOn } from "../support/disks.ts";
import { etcdNode } from "../support/etcd.ts";
import { muster, serve } from "../support/muster.ts";
import { doctor } from "../support/operator.ts";
import { until } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { dryRun, judgeDir, leaderFirst } from "../support/scenes.ts";
import { scratchDir } from "../support/scratch.ts";

const slow = { timeout: 300_000 };
const archive = ["--on-stale", "archive"];
const rosterNames = async (token) =>
  (await token.show()).roster.members.map(({ name }) => name).sort();

/** Three members, all killed, and the first one back on its dir from when it was alone. */
async function firstOnOldCopy(version) {
  const cluster = await agentCluster(version, 1, 3);
  const { token, nodes, run, writer } = cluster;
  const putBack = snapshotDisk(nodes[0]);
  await token.order("resize", { size: 3 });
  run(nodes[1], nodes[2]);
  await rosterIs(token, nodes);
  await writeOn(writer);
  await Promise.all(nodes.map((node) => node.kill()));
  putBack();
  return cluster;
}

testWith("etcd-3.4")(
  "an old copy that starts first neither leads nor displaces the real quorum",
  slow,
  async () => {
    const { token, nodes, expectWhole } = await firstOnOldCopy("3.4");
    expect(await dryRun(nodes[0], token.url)).toMatchObject({
      decision: "refuse",
      verdict: { reason: "rolled-back" },
    });
    await startAgent(nodes[0], token.url, archive).logged(/old copy/);
    await sleep(4000);
    expect(await dryRun(nodes[0], await tappedUrl(token, () => true))).toMatchObject({
      decision: "refuse",
    });
    expect([nodes[0].process.stderr, await rosterNames(token)]).toEqual(["", ["n1", "n2", "n3"]]);
    for (const node of nodes.slice(1)) startAgent(node, token.url, archive);
    await expectWhole(nodes);
    for (const node of nodes.slice(1)) expect(readdirSync(node.dataDir)).toEqual(["member"]);
  },
);

testWith("etcd-3.7")(
  "an old copy that led while it could not reach the service stops, and costs nobody its data",
  slow,
  async () => {
    const { token, nodes, writer } = await firstOnOldCopy("3.7");
    await writer.stop();
    let isCut = true;
    const url = await tappedUrl(token, () => isCut);
    startAgent(nodes[0], url);
    // Past its mark, and then restarted, so that only its record still tells.
    const [mark] = (await token.show()).marks?.map(({ index }) => index).sort((a, b) => b - a) ?? [
      0,
    ];
    await nodes[0].ctlEventually("put", "split", "1");
    const status = async () =>
      JSON.parse(await nodes[0].ctl("endpoint", "status", "-w", "json"))[0].Status;
    while ((await status()).raftIndex <= mark)
      await Promise.all(
        Array.from({ length: 25 }, () =>
          fetch(`${nodes[0].clientUrl}/v3/kv/put`, { method: "POST", body: '{"key":"eA=="}' }),
        ),
      );
    await nodes[0].stop();
    startAgent(nodes[0], url);
    await decides(nodes[0], "supervise");
    expect(await judgeDir(nodes[1], token.url, "--command-timeout=20s")).toMatchObject({
      verdict: "unknown",
      reason: "newer-than-cluster",
    });
    for (const node of nodes.slice(1)) startAgent(node, token.url, archive);
    await nodes[1].process.logged(/"decision"/);
    await sleep(1000);
    expect(readdirSync(nodes[1].dataDir)).toEqual(["member"]);
    isCut = false;
    expect(await nodes[0].process.exited).toBe(1);
    expect(nodes[0].process.stdout).toContain('"decision":"stop"');
    expect(await nodes[1].keys("written/")).toEqual(expect.arrayContaining(writer.acknowledged));
    expect(await rosterNames(token)).toEqual(["n1", "n2", "n3"]);
  },
);

testWith("etcd-3.5")(
  "copies of replaced members stop once they see the real cluster, which the doctor tells",
  slow,
  async () => {
    const { token, nodes, run, writer, expectWhole } = await agentCluster("3.5", 3, 6);
    const [copies, pool] = [nodes.slice(0, 2), nodes.slice(3)];
    const putBacks = copies.map(snapshotDisk);
    for (const turn of [0, 1, 2]) {
      run(pool[turn]);
      await muster(["leave", token.url, "--name", nodes[turn].name]);
      await rosterIs(token, nodes.slice(turn + 1, turn + 4));
      await nodes[turn].kill();
    }
    await expectWhole(pool);
    await writer.stop();
    // Without marks, only the agents' own probes can tell.
    await token.order("rollback");
    let isCut = true;
    const url = await tappedUrl(token, () => isCut);
    for (const putBack of putBacks) putBack();
    for (const node of copies) startAgent(node, url);
    await copies[0].ctlEventually("put", "split", "1");
    const report = await doctor(token.url, "--data-dir", copies[0].dataDir);
    expect(report.findings).toContainEqual(
      expect.objectContaining({
        code: "second-cluster",
        message: expect.stringMatching(/n[12], n[12] run on old data/),
      }),
    );
    isCut = false;
    for (const node of copies) {
      await decides(node, "stop");
      await node.process.exited;
      expect(existsSync(join(node.dataDir, "member/snap/db"))).toBe(true);
    }
    expect(await rosterNames(token)).toEqual(["n4", "n5", "n6"]);
  },
);

testWith("etcd-3.4").for([true, false])(
  "a follower on an old copy is refused, or rejoins (with marks: %s)",
  slow,
  async (hasMarks) => {
    const { token, nodes, writer, expectWhole } = await agentCluster("3.4", 3);
    const [, follower] = await leaderFirst(nodes);
    const putBack = snapshotDisk(follower);
    await writeOn(writer);
    await follower.kill();
    putBack();
    if (!hasMarks) await token.order("rollback");
    const agent = startAgent(follower, token.url);
    await until(() => agent.hasExited, "a refusal", 20_000);
    expect(await agent.exited).toBe(1);
    if (!hasMarks) expect(agent.stdout).toMatch(/"crash-loop".*tocommit/);
    expect(await judgeDir(follower, token.url)).toMatchObject({
      verdict: "backup-then-wipe",
      reason: hasMarks ? "old-copy" : "lost-log",
    });
    startAgent(follower, token.url, archive);
    await decides(follower, "supervise");
    await expectWhole(nodes);
  },
);

testWith("etcd-3.4", "etcd-3.7").for(["3.4", "3.7"])(
  "any crash loop of etcd %s is reported with its fatal line",
  async (version) => {
    const token = await (await serve()).newToken(1);
    const agent = startAgent(
      await etcdNode(version, "n1"),
      token.url,
      [],
      ["--election-timeout", "10"],
    );
    await agent.logged(/"crash-loop".*should be at least as 5 times/);
    await expect
      .poll(async () => (await doctor(token.url)).findings)
      .toContainEqual(
        expect.objectContaining({
          code: "agent-crash-loop",
          message: expect.stringContaining("at least as 5 times"),
        }),
      );
  },
);

testWith("etcd-3.4")(
  "a member that restarted while its service was being restored is no old copy",
  slow,
  async () => {
    const service = await serve();
    const token = await service.newToken(1);
    const backup = join(scratchDir(), "backup.db");
    await muster(["backup", backup, "--db", service.db]);
    const node = await etcdNode("3.4", "n1");
    startAgent(node, token.url);
    await rosterIs(token, [node]);
    await service.process.kill();
    await node.stop();
    startAgent(node, token.url);
    await node.ctlEventually("put", "later", "1");
    await sleep(3000);
    service.db = join(scratchDir(), "restored.db");
    await muster(["restore", backup, "--db", service.db]);
    await service.start();
    await until(async () => (await token.show()).marks?.length > 0, "a mark");
    await sleep(1000);
    expect(node.process.stdout).not.toContain('"stop"');
  },
);
