import { rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { rosterIs, startAgent } from "../support/agents.ts";
import { etcdNodes, expectCluster } from "../support/etcd.ts";
import { muster, serve } from "../support/muster.ts";
import { dirsOf, doctor } from "../support/operator.ts";
import { start } from "../support/processes.ts";
import { pathOf, testWith } from "../support/programs.ts";
import { scratchDir } from "../support/scratch.ts";

const test = testWith("etcd-3.5.16", "etcd-3.5", "etcd-3.6");
const warningsOf = async (...args) =>
  (await doctor(...args)).findings.filter(({ code }) => code === "unfit-for-upgrade");

/** Three members of 3.5.16, of which two joined as learners, and a node that is not started. */
async function grownCluster() {
  const token = await (await serve()).newToken(1);
  const nodes = await etcdNodes("3.5.16", 4);
  const members = nodes.slice(0, 3);
  const home = scratchDir();
  const install = (node, version) => {
    rmSync(join(home, node.name), { force: true });
    symlinkSync(pathOf(`etcd-${version}`), join(home, node.name));
  };
  // No member is replaced while it restarts, and the program is looked at again within seconds.
  const run = (node) =>
    startAgent(node, token.url, ["--etcd", join(home, node.name), "--dead-after", "10s"]);
  for (const node of nodes) install(node, "3.5.16");
  run(members[0]);
  await rosterIs(token, [members[0]]);
  await muster(["token", "resize", token.url, "3", "--key", token.key]);
  for (const node of members.slice(1)) run(node);
  await rosterIs(token, members);
  await members[0].ctlEventually("put", "k/1", "1");
  return { token, members, spare: nodes[3], install, run };
}

test("a cluster that grew on 3.5.16 is kept from 3.6, and gets there by the printed steps", async () => {
  const { token, members, spare, install, run } = await grownCluster();
  const [first] = members;
  const drained = await muster(["drain", token.url, "--name", first.name]);
  expect.soft(drained).toMatchObject({ code: 0, stderr: expect.stringContaining("3.5.26") });
  await muster(["drain", token.url, "--name", first.name, "--undo"]);
  expect.soft(await warningsOf(token.url)).toMatchObject([{ severity: "warning" }]);

  install(spare, "3.6");
  await run(spare).logged(/"decision":"stand-by".*(?:cannot join|3 of 3)/);
  expect.soft(spare.process.log).toMatch(/cannot join.*3\.5\.16.*3\.5\.26/);
  await spare.process.stop();

  // Plain etcd crashes, and the doctor knows the line.
  await first.process.stop();
  const log = join(scratchDir(), "log");
  const crashed = start(pathOf("etcd-3.6"), first.flags());
  await crashed.logged(/"fatal".*too many learner/);
  await crashed.kill();
  writeFileSync(log, crashed.log);
  expect
    .soft((await doctor("--offline", "--log", log)).findings)
    .toMatchObject([{ code: "log-learners-in-db", message: expect.stringContaining("3.5.26") }]);

  // The agent does not try, and goes on by itself once 3.5 is back.
  install(first, "3.6");
  await run(first).logged(/must not start on|too many learner/);
  expect(first.process.log).toMatch(/must not start on .* n[23].* n[23].*3\.5\.26/);
  expect(first.process.log).not.toContain("too many learner");
  install(first, "3.5");
  await expectCluster(members);

  const restartOn = async (version, nodes) => {
    for (const node of nodes) {
      install(node, version);
      await node.process.stop();
      run(node);
      await node.ctlEventually("put", "k/1", version);
    }
  };
  await restartOn("3.5", members.slice(1));
  // The last one was not patched yet when the others started, so one round is not enough.
  await expect
    .poll(() => warningsOf("--offline", ...dirsOf(members)), { timeout: 20_000 })
    .toMatchObject([{ message: expect.stringContaining(members[2].dataDir) }]);
  await restartOn("3.5", members);
  await expect
    .poll(() => warningsOf(token.url, ...dirsOf(members)), { timeout: 20_000 })
    .toEqual([]);
  await restartOn("3.6", members.toReversed());
  await expectCluster(members);
  expect(await first.keys("k/")).toEqual(["k/1"]);
}, 240_000);
