import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { agentCluster, rosterIs } from "../support/agents.ts";
import { status } from "../support/health.ts";
import { muster, musterWords } from "../support/muster.ts";
import { output, until } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { folderStore, recoverable } from "../support/recovery.ts";
import { releasedCli } from "../support/release.ts";

testWith("etcd-3.6", "git")(
  "the last release is upgraded under writes: the service first, then each agent",
  { timeout: 300_000 },
  async () => {
    const cli = await releasedCli();
    const released = async (...words) =>
      JSON.parse(await output(process.execPath, [cli, ...words, "--json"]));
    const flags = ["--snapshot-to", folderStore().location];
    const { service, token, nodes, run, writer, expectWhole } = await agentCluster("3.6", 3, 5, {
      cli,
      flags,
    });
    const [n1, n2, n3, standby, spare] = nodes;
    const { clusterId } = await n1.cluster();
    const inSnapshot = [...writer.acknowledged];
    const snapshot = await released("snapshot", "save", token.url);

    await service.process.stop();
    service.command = musterWords;
    await service.start();
    expect(await released("status", token.url, "--wait", "60s")).toMatchObject({
      status: "healthy",
      source: "agents",
    });

    // The command on a node is the old one until that node is upgraded.
    const upgrade = async (node) => {
      await released("drain", token.url, "--name", node.name);
      await node.process.stop();
      node.cli = undefined;
      run(node);
      await until(async () => (await token.show()).drain === null, `${node.name} to be back`);
    };
    await upgrade(n1);

    // An old standby takes a dead member's place, beside one old agent and one new.
    run(standby);
    await n3.kill();
    const members = [n1, n2, standby];
    await rosterIs(token, members);
    await upgrade(n2);
    await upgrade(standby);

    await expectWhole(members);
    expect((await n1.cluster()).clusterId).toBe(clusterId);
    expect(await status(token.url, "--wait", "60s")).toMatchObject({ code: 0, status: "healthy" });
    const listed = await muster(["snapshot", "list", token.url, "--json"]);
    expect(JSON.parse(listed.stdout).snapshots).toContainEqual(
      expect.objectContaining({ name: snapshot.name, isOwn: true }),
    );

    // An old agent restores it, and so must still read the token once that has a recovery in its past.
    await Promise.all(members.map((node) => node.kill()));
    run(spare);
    await until(async () => {
      const { agents, health } = await token.show();
      return health.votersUp === 0 && agents.some(({ name }) => name === spare.name);
    }, "the cluster to be down");
    const order = ["recover", token.url, "--key", token.key, "--yes", "--from", snapshot.name];
    expect(await muster(order)).toMatchObject({ code: 0 });
    await rosterIs(token, [spare]);
    expect(await spare.keys("written/")).toEqual(expect.arrayContaining(inSnapshot));
    const kinds = (await token.timeline()).map(({ kind }) => kind);
    expect(kinds.filter((kind) => /^(recover|adopt)/.test(kind))).toEqual([
      "recovery",
      "recovered",
      "recovery",
    ]);
  },
);

testWith("etcd-3.6")(
  "a data dir of the first release starts, and a snapshot that names its life by number restores",
  async () => {
    const store = folderStore();
    const scene = await recoverable("3.6", { size: 1, spares: 1, store });
    const [node, spare] = scene.nodes;
    const { clusterId, clusterLifeId } = await scene.token.show();
    await node.ctlEventually("put", "k/1", "1");
    await node.process.stop();

    const path = join(node.dataDir, "member/muster.json");
    const record = `{"token":"${scene.token.name}","life":1,"phase":"member","clusterId":"${clusterId}","peerUrls":["${node.peerUrl}"]}\n`;
    writeFileSync(path, record);
    scene.run(node);
    expect(await scene.expectRecovered([node], ["k/1"])).toBe(clusterId);
    await expect
      .poll(() => JSON.parse(readFileSync(path, "utf8")))
      .toMatchObject({ ...JSON.parse(record), lifeId: clusterLifeId });

    const { name } = await scene.snapshot("save");
    const byNumber = `20250101T000000.000Z_rev2_${clusterId}_life1_2-9-1_asked.db`;
    await node.kill();
    renameSync(join(store.location, name), join(store.location, byNumber));
    scene.run(spare);
    await scene.heard(spare);
    await until(async () => (await scene.token.show()).health.votersUp === 0);
    await scene.mustRecover("--yes", "--from", byNumber);
    await scene.expectRecovered([spare], ["k/1"]);
  },
);
