import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { DirectoryStore } from "../../src/snapshots/directory-store.ts";
import { labelOf } from "../../src/snapshots/label.ts";
import { defaultStoreOf } from "../../src/snapshots/location.ts";
import { decides, startAgent } from "../support/agents.ts";
import { adminKey, call, tokenAt } from "../support/client.ts";
import { snapshotDisk } from "../support/disks.ts";
import { etcdNodes } from "../support/etcd.ts";
import { muster, serve } from "../support/muster.ts";
import { until } from "../support/processes.ts";
import { pathOf, testWith, versionsOr } from "../support/programs.ts";
import { recoverable, revisionOf } from "../support/recovery.ts";
import { clusterToRewind, runPrinted } from "../support/rewind.ts";
import { dryRun, judgeDir, leaderFirst } from "../support/scenes.ts";

const slow = { timeout: 300_000 };
const revisionsIn = async ({ dataDir }) =>
  (await new DirectoryStore(defaultStoreOf(dataDir)).list()).map(
    ({ name }) => labelOf(name)?.revision,
  );

/** Waits until every member's mark is past the present end of this node's log. */
async function marksReach(token, node, count) {
  const [{ Status }] = JSON.parse(await node.ctl("endpoint", "status", "-w", "json"));
  await until(async () => {
    const { marks } = await token.show();
    return marks.filter(({ index }) => index >= Status.raftIndex).length === count;
  }, "the marks");
}

testWith("etcd-3.6").for(versionsOr("3.6"))(
  "on %s no old copy starts until the key's holder says so, and the doctor's steps undo the rest for good",
  slow,
  async (version) => {
    const scene = await recoverable(version, { spares: 0 });
    const { token, nodes } = scene;
    const [kept, ...others] = nodes;
    // The copies are from different moments, and the one to keep is the oldest.
    const copies = [];
    for (const node of nodes) {
      await node.ctlEventually("put", `k/${node.name}`, "1");
      copies.push(snapshotDisk(node));
    }
    const [leader, heir] = await leaderFirst(nodes);
    const { members } = (await token.show()).roster;
    await leader.ctl("move-leader", members.find(({ name }) => name === heir.name).id);
    await kept.ctlEventually("put", "k/undone", "1");
    await marksReach(token, kept, 3);
    const saved = JSON.parse((await muster(["snapshot", "save", token.url, "--json"])).stdout);
    const seenRevision = await revisionOf(kept);
    await scene.kill(...nodes);
    for (const putBack of copies) putBack();
    for (const node of nodes) expect((await dryRun(node, token.url)).decision).toBe("refuse");

    const [accept, recover] = (await judgeDir(kept, token.url)).steps.slice(-2);
    expect(accept.text).toContain("run `muster wipe` on every other member");
    for (const { dataDir } of others) await muster(["wipe", "--data-dir", dataDir, "--yes"]);
    const withKey = { env: { DISC_KEY: token.key } };
    expect((await runPrinted(accept.command)).code).toBe(1);
    expect(await runPrinted(accept.command, withKey)).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("keep just one copy"),
    });
    scene.run(...nodes);
    await decides(kept, "no-quorum");
    for (const node of others) await node.process.logged(/"decision"/);
    expect(await scene.recover("--yes")).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/gone back to older data.*--from n1: a data dir/s),
    });
    expect(await runPrinted(`${recover.command} --yes`, withKey)).toMatchObject({ code: 0 });
    await scene.expectRecovered(nodes, ["k/n1"]);
    // 3.4.23 cannot raise the revision.
    if (version !== "3.4") expect(await revisionOf(kept)).toBeGreaterThan(seenRevision);
    const paths = nodes.map(({ dataDir }) => join(defaultStoreOf(dataDir), saved.name));
    const rewind = ["rewind", token.url, "--prefix", "k/", "--from", paths.find(existsSync)];
    expect(await muster([...rewind, "--yes"])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("may hold what that undid"),
    });

    await others[0].ctlEventually("put", "k/since", "1");
    await scene.kill(kept, others[1]);
    await decides(others[0], "no-quorum");
    await scene.mustRecover("--yes");
    expect(await others[0].keys("k/")).toEqual(["k/n1", "k/since"]);
    await token.order("rollback");
    expect((await muster([...rewind, "--yes"])).stderr).toContain("may hold what that undid");
  },
);

testWith("etcd-3.4")(
  "a sole member that has gone back saves its last writes, and no command takes the undone ones unasked",
  slow,
  async () => {
    const flags = ["--snapshot-every", "500h"];
    const cluster = await clusterToRewind("3.4", { flags });
    const { token, nodes, put } = cluster;
    const [node] = nodes;
    await put("k/a", "kept");
    const putBack = snapshotDisk(node);
    const repeated = await put("k/a", "undone");
    for (let count = 0; count < 10; count++) await put("k/undone", "1");
    await node.stop();
    expect(await revisionsIn(node)).toContain(repeated + 10);
    putBack();
    await token.order("rollback");
    startAgent(node, token.url, flags);
    await decides(node, "supervise");
    for (const value of ["since", "last"]) await node.ctlEventually("put", "k/a", value);
    await marksReach(token, node, 1);
    await node.ctl("compact", "--physical", String(repeated + 1));

    expect(await cluster.rewind("k/", ["--rev", repeated, "--yes"])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("may hold what that undid"),
    });
    const stored = await new DirectoryStore(defaultStoreOf(node.dataDir)).list();
    const undone = stored.find(({ name }) => labelOf(name)?.revision === repeated + 10);
    expect(await cluster.rewind("k/", ["--from", undone.name, "--yes"])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("may hold what that undid"),
    });
    await node.stop();
    expect(await revisionsIn(node)).toContain(repeated + 1);
    const verify = ["snapshot", "verify", token.url, "--etcd", pathOf("etcd-3.4"), "--json"];
    const { stdout } = await muster([...verify, "--snapshot-to", defaultStoreOf(node.dataDir)]);
    expect(JSON.parse(stdout)).toMatchObject({ restores: true, revision: repeated + 1 });
    await muster(["wipe", "--data-dir", node.dataDir, "--yes"]);
    await startAgent(node, token.url, flags).logged(/"decision"/);
    expect(await muster(["recover", token.url, "--key", token.key, "--yes"])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(`Name the source:\\s+--from \\S+_rev${repeated + 1}_`),
    });
  },
);

testWith("etcd-3.4").for([
  ["a new token", "next"],
  ["its token, deleted and made again,", "prod"],
])(
  "when %s adopts a cluster that has gone back, no recovery takes the undone writes unasked",
  slow,
  async ([, name]) => {
    const [service, [node]] = [await serve(), await etcdNodes("3.4", 1)];
    const makeToken = async (chosen) => {
      const url = `${service.origin}/v2/keys/discovery/${chosen}`;
      await call(`${url}/_config/size`, { method: "PUT", key: adminKey, form: { value: "1" } });
      return tokenAt(url, adminKey);
    };
    const runOn = ({ url }) => startAgent(node, url, ["--snapshot-every", "500h"]);
    const order = (...words) => muster([...words, "--key", adminKey]);
    const token = await makeToken("prod");
    runOn(token);
    await node.ctlEventually("put", "k/a", "kept");
    const putBack = snapshotDisk(node);
    // Each start raises the term, so that what is undone outranks all that comes later.
    for (let count = 0; count < 4; count++) {
      await node.stop();
      runOn(token);
      await decides(node, "supervise");
      await node.ctl("put", "k/undone", "1");
    }
    await node.stop();
    putBack();
    await token.order("rollback");
    runOn(token);
    await node.ctlEventually("put", "k/a", "since");

    expect(await order("token", "delete", token.url)).toMatchObject({ code: 0 });
    const next = await makeToken(name);
    await order("token", "adopt", next.url, "--endpoints", node.clientUrl);
    await node.stop();
    runOn(next);
    await node.ctlEventually("put", "k/a", "last");
    await marksReach(next, node, 1);
    await node.stop();
    await muster(["wipe", "--data-dir", node.dataDir, "--yes"]);
    await runOn(next).logged(/"decision"/);
    const { clusterLifeId } = await next.show();
    expect(await order("recover", next.url, "--yes")).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(new RegExp(`Name the source:.*_${clusterLifeId}_`, "s")),
    });
  },
);
