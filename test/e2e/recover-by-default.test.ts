import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, rmSync, statfsSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { defaultStoreOf } from "../../src/snapshots/location.ts";
import { decides, rosterIs, runArgs, startAgent } from "../support/agents.ts";
import { etcdNode, expectCluster } from "../support/etcd.ts";
import { grpcClient } from "../support/grpc.ts";
import { muster, musterWords, serve } from "../support/muster.ts";
import { output, start, until } from "../support/processes.ts";
import { testWith, versionsOr } from "../support/programs.ts";
import { operatedCluster } from "../support/secret-cluster.ts";

const test = testWith("etcd-3.4", "etcd-3.7");
const namesIn = (folder) =>
  existsSync(folder) ? readdirSync(folder).filter((name) => name.endsWith(".db")) : [];

test.for(versionsOr("3.7"))(
  "on %s a cluster that was given no store loses every data dir, twice, and one command brings it back",
  { timeout: 300_000 },
  async (version) => {
    const { token, nodes, command } = await operatedCluster(version, { deadAfter: "3s" });
    const loseDataAndRecover = async (keys) => {
      const { clusterId } = await token.show();
      for (const node of nodes) {
        rmSync(node.dataDir, { recursive: true });
        startAgent(node, token.url);
      }
      await Promise.all(nodes.map((node) => decides(node, "no-quorum")));
      // Beyond --dead-after, for which they would wait for a volume.
      await sleep(3500);
      for (const { process, dataDir } of nodes) {
        expect(existsSync(`${dataDir}/member`)).toBe(false);
        expect(process.log).toContain("muster recover");
      }
      const { stdout } = await muster(["status", token.url], { env: nodes[0].env });
      expect(stdout).toMatch(/Last snapshot: .*muster\s+recover/s);
      await command("recover", token.url, "--key", token.key, "--yes");
      await rosterIs(token, nodes);
      expect((await expectCluster(nodes)).clusterId).not.toBe(clusterId);
      for (const node of nodes) expect(await node.keys("k/")).toEqual(keys);
    };

    await until(async () => (await token.show()).health.snapshot, "the first snapshot");
    // A member's flags count only once it has been vouched for.
    const next = expect.stringContaining("--dead-after 3s -- --heartbeat-interval 50");
    await expect
      .poll(async () => (await token.show()).health.notices)
      .toMatchObject([{ code: "snapshots-local-only", next }]);
    await nodes[0].ctl("put", "k/1", "1");
    await Promise.all(nodes.map((node) => node.process.stop()));
    await loseDataAndRecover(["k/1"]);

    await nodes[0].ctl("put", "k/2", "2");
    const { revision } = JSON.parse(await command("snapshot", "save", token.url, "--json"));
    await until(async () => (await token.show()).health.snapshot?.revision === revision);
    await Promise.all(nodes.map((node) => node.kill()));
    await loseDataAndRecover(["k/1", "k/2"]);
  },
);

test("every member's own folder gets the period's snapshot, also after it was deleted, and `off` ends them", async () => {
  const token = await (await serve()).newToken(3);
  const nodes = await Promise.all(["n1", "n2", "n3"].map((name) => etcdNode("3.4", name)));
  const folders = nodes.map(({ dataDir }) => defaultStoreOf(dataDir));
  for (const node of nodes)
    startAgent(
      node,
      token.url,
      node.name === "n3" ? ["--snapshot-to=off"] : ["--snapshot-every=1s"],
    );
  await rosterIs(token, nodes);
  await until(() => namesIn(folders[0]).length > 0);
  rmSync(folders[0], { recursive: true });
  await nodes[0].ctlEventually("put", "k/1", "1");
  for (const folder of folders.slice(0, 2))
    await until(() => namesIn(folder).some((name) => name.includes("_rev2_")));
  await expect
    .poll(async () => (await token.show()).health)
    .toMatchObject({
      status: "healthy",
      snapshot: { revision: 2 },
      notices: [{ message: expect.stringContaining("n3 has them off") }, {}],
    });
  await nodes[2].process.stop();
  expect(existsSync(folders[2])).toBe(false);
});

testWith(
  "etcd-3.7",
  "unshare",
  "nsenter",
)("on a small disk snapshots give way to etcd, all but the last, and health says so", async () => {
  const mib = 1024 ** 2;
  const token = await (await serve()).newToken(1);
  const node = await etcdNode("3.7", "n1");
  const disk = dirname(node.dataDir);
  const agent = start("unshare", [
    ...["--mount", "sh", "-c", 'mount -t tmpfs -o size=700m none "$0" && exec "$@"', disk],
    ...musterWords,
    ...runArgs(node, token.url, ["--snapshot-every=1s"], [`--quota-backend-bytes=${32 * mib}`]),
  ]);
  const { pid } = agent;
  const stored = () => namesIn(`/proc/${pid}/root${defaultStoreOf(node.dataDir)}`);
  const leaveFree = (bytes) => {
    const { blocks, bfree, bsize } = statfsSync(`/proc/${pid}/root${disk}`);
    const size = `remount,size=${(blocks - bfree) * bsize + bytes}`;
    return output("nsenter", [`--mount=/proc/${pid}/ns/mnt`, "mount", "-o", size, disk]);
  };
  const problems = async () => (await token.show()).health.problems;
  await rosterIs(token, [node]);
  const client = grpcClient(new URL(node.clientUrl).host);
  for (let count = 0; count < 5; count++) await client.put(`big/${count}`, randomBytes(1e6));
  const writeAndSave = async () => {
    const { revision } = (await client.put("k/1", "1")).header;
    return until(() => stored().find((name) => name.includes(`_rev${revision}_`)));
  };
  await writeAndSave();
  const last = await writeAndSave();

  await leaveFree(100 * mib);
  await expect.poll(stored).toEqual([last]);
  await agent.logged(/removed a snapshot early/);
  await client.put("k/2", "2");
  await expect
    .poll(problems)
    .toMatchObject([{ code: "snapshot-failing", message: expect.stringContaining("no room") }]);
  expect(stored()).toEqual([last]);

  await leaveFree(500 * mib);
  await writeAndSave();
  await expect.poll(problems).toEqual([]);
});
