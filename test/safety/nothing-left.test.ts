import { renameSync, rmSync } from "node:fs";
import { expect } from "vitest";
import { defaultStoreOf } from "../../src/snapshots/location.ts";
import { rosterIs, startAgent } from "../support/agents.ts";
import { etcdNodes, expectCluster } from "../support/etcd.ts";
import { muster, musterScript, serve } from "../support/muster.ts";
import { output, until } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";

const reset = "muster token reset --force";

testWith("etcd-3.7")(
  "a reset is advised only once the last snapshot is gone too, and it works as printed",
  async () => {
    const token = await (await serve()).newToken(2);
    const nodes = await etcdNodes("3.7", 2);
    const [n1, n2] = nodes;
    const [lostStore, store] = nodes.map(({ dataDir }) => defaultStoreOf(dataDir));
    const said = async (...words) => {
      const { stdout, stderr } = await muster(words, { env: { MUSTER_URL: token.url } });
      return (stdout + stderr).replace(/\s+/g, " ");
    };
    const problem = async () => (await token.show()).health.problems[0];
    for (const node of nodes) startAgent(node, token.url);
    await rosterIs(token, nodes);
    await n1.ctlEventually("put", "k/1", "1");
    await n2.process.logged(/saved a snapshot/);
    await Promise.all(nodes.map((node) => node.kill()));
    for (const folder of [n1.dataDir, n2.dataDir, lostStore])
      rmSync(folder, { recursive: true, force: true });

    // n2 is silent, and has a snapshot.
    startAgent(n1, token.url);
    await expect.poll(problem).toMatchObject({
      message: expect.stringMatching(/disks of n2 may.*muster token reset/),
      next: 'muster doctor "$URL"',
    });

    // Its agent finds that, although it is to take no more.
    startAgent(n2, token.url, ["--snapshot-to=off"]);
    await n2.process.logged(/"no-quorum".*muster recover/);
    await until(async () => !(await problem()).isNothingLeft);
    expect((await said("status")) + (await said("doctor", token.url))).not.toContain("reset");
    expect(n2.process.log).not.toContain("reset");

    renameSync(store, `${store}.gone`);
    await expect.poll(async () => (await problem()).next).toContain(reset);
    await Promise.all(
      nodes.map((node) => node.process.logged(/not mounted yet.*token reset --force/)),
    );
    await until(async () =>
      (await token.show()).agents.every(({ detail }) => !/disks|recover/.test(detail)),
    );
    const texts = await Promise.all([
      said("status"),
      said("doctor", token.url),
      said("recover", "--dry-run"),
    ]);
    for (const text of texts) {
      expect(text).toMatch(/not mounted yet.*muster token reset --force/);
      expect(text).not.toContain("muster recover");
    }
    expect(texts[1]).toContain(`${reset} ${token.url} --key "$KEY"`);

    const { stdout } = await muster(["status", token.url]);
    const [, printed] = /\$ (muster token reset .*)/.exec(stdout);
    const defineMuster = `muster() {\n${musterScript}}`;
    await output("sh", ["-c", `${defineMuster}\n${printed}`], { env: { KEY: token.key } });
    await expectCluster(nodes);
    expect(await n1.keys("k/")).toEqual([]);
  },
);
