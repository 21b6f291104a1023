import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { etcdPidOf, rosterIs, startAgent, tappedUrl } from "../support/agents.ts";
import { muster } from "../support/muster.ts";
import { output, until } from "../support/processes.ts";
import { versionsOr } from "../support/programs.ts";
import { foldersIn, recoverable } from "../support/recovery.ts";
import { releasedCli } from "../support/release.ts";
import { scratchDir } from "../support/scratch.ts";
import { operatedCluster } from "../support/secret-cluster.ts";

const slow = { timeout: 400_000 };
const stateOf = async ({ token }) => (await token.show()).recovery?.state;

/** A cluster with a key in a snapshot, and another after it. */
async function withMistake(version, options = {}) {
  const scene = await recoverable(version, { spares: 0, ...options });
  const [n1] = scene.nodes;
  await n1.ctlEventually("put", "k/kept", "1");
  const { name } = await scene.snapshot("save");
  await n1.ctlEventually("put", "k/later", "1");
  return { scene, flags: ["--from", name, "--force", "--yes"] };
}

/** Restarts a node's agent behind a tap on its calls to the service. */
async function tapAgent(scene, node, tap) {
  await node.process.stop();
  startAgent(node, await tappedUrl(scene.token, tap), scene.flags);
  await node.ctlEventually("get", "k/kept");
  await scene.heard(node);
}

test.for(versionsOr("3.4", "3.5", "3.6"))(
  "three members of etcd %s go back and forth",
  slow,
  async (version) => {
    const { scene, flags } = await withMistake(version);
    const { presentSnapshot } = JSON.parse(await scene.mustRecover(...flags, "--json"));
    await scene.expectRecovered(scene.nodes, ["k/kept"]);
    await scene.mustRecover("--from", presentSnapshot, "--force", "--yes");
    await scene.expectRecovered(scene.nodes, ["k/kept", "k/later"]);
  },
);

test("a cancelled rollback leaves the cluster with all its data", slow, async () => {
  const { scene, flags } = await withMistake("3.6");
  for (const node of scene.nodes)
    await tapAgent(scene, node, (route, body) => route === "reports" && body.step === "restored");
  const { clusterId } = await scene.token.show();
  const command = scene.startRecover(...flags);
  await until(async () => (await stateOf(scene)) === "restoring");
  await scene.mustRecover("--cancel");
  expect(await command.exited).toBe(1);
  expect(await scene.expectRecovered(scene.nodes, ["k/kept", "k/later"])).toBe(clusterId);
  for (const node of scene.nodes) expect(foldersIn(node, "muster-")).toEqual([]);
});

test(
  "a rollback whose node dies ends by itself, and the next does without that node",
  slow,
  async () => {
    const { scene } = await withMistake("3.6");
    const [n1, n2, n3] = scene.nodes;
    const file = join(scratchDir(), "backup.db");
    await n1.ctlEventually("snapshot", "save", file);
    await n1.ctlEventually("put", "k/last", "1");
    await tapAgent(scene, n3, (route) => route === "reports" && n3.kill().then(() => true));
    const flags = ["--from", file, "--force", "--yes"];
    expect((await scene.recover(...flags)).stderr).toContain("the agent of n3 has fallen silent");
    await n1.ctlEventually("get", "k/last");
    expect(await n1.keys("k/")).toEqual(["k/kept", "k/last", "k/later"]);
    await n2.ctlEventually("get", "k/last");
    expect(await scene.mustRecover(...flags)).toContain("No agent answers for n3");
    await scene.expectRecovered([n1, n2], ["k/kept", "k/later"]);
  },
);

test(
  "no rollback while a quorum has no agent to stop it, or an agent is of the last release",
  slow,
  async () => {
    const [{ scene }, cli] = await Promise.all([withMistake("3.6"), releasedCli()]);
    const [n1, n2, n3] = scene.nodes;
    const file = join(scratchDir(), "backup.db");
    await n1.ctlEventually("snapshot", "save", file);
    const flags = ["--from", file, "--force", "--yes"];
    const order = (id, nodes) =>
      scene.token.order("recovery", {
        ...{ id: id.repeat(16), outside: file, isRollback: true, revisionFloor: 0 },
        nodes: nodes.map(({ name, peerUrl }) => ({ name, peerUrls: [peerUrl] })),
      });
    const failure = async () => {
      await until(async () => (await stateOf(scene)) === "failed");
      return (await scene.token.show()).recovery.failure;
    };
    const pid = etcdPidOf(n1);
    for (const node of [n2, n3]) process.kill(node.process.pid, "SIGSTOP");
    expect((await scene.recover(...flags)).stderr).toMatch(/no agent would stop n[23], n[23]/);
    await order("a", [n1]);
    expect(await failure()).toContain("no agent would stop");
    for (const node of [n2, n3]) process.kill(node.process.pid, "SIGCONT");

    await n3.process.stop();
    n3.cli = cli;
    scene.run(n3);
    await n3.ctlEventually("get", "k/kept");
    await rosterIs(scene.token, scene.nodes);
    expect((await scene.recover(...flags)).stderr).toContain("Upgrade n3");
    expect(etcdPidOf(n1)).toBe(pid);
    await order("b", scene.nodes);
    expect(await failure()).toContain("n3: it reaches a leader");
    await scene.expectRecovered(scene.nodes, ["k/kept", "k/later"]);
  },
);

test("a rollback to another root password says so, and can be undone", slow, async () => {
  const scene = await recoverable("3.5", { spares: 0 });
  const { nodes } = scene;
  const [n1] = nodes;
  const logInBy = async (password) => {
    await Promise.all(nodes.map((node) => node.process.stop()));
    for (const node of nodes) {
      node.env = { ETCDCTL_USER: "root", ETCDCTL_PASSWORD: password };
      node.ctlFlags = ["--user", `root:${password}`];
    }
    scene.run(...nodes);
    for (const node of nodes) await node.ctlEventually("get", "k/");
    await until(async () => (await muster(["status", scene.token.url])).code === 0);
  };
  for (const words of ["user add root:old", "user grant-role root root", "auth enable"])
    await n1.ctlEventually(...words.split(" "));
  await logInBy("old");
  const { name } = await scene.snapshot("save");
  const flags = ["--from", name, "--force"];
  expect(await scene.mustRecover(...flags, "--dry-run")).not.toContain("root password");
  await n1.ctlEventually("put", "k/later", "1");
  const [etcdctl, words, options] = n1.ctlArgs(["user", "passwd", "root", "--interactive=false"]);
  await output(etcdctl, words, { ...options, input: "new\n" });
  await logInBy("new");

  const { code, stdout, stderr } = await scene.recover(...flags, "--yes");
  expect(stdout.replace(/\s+/g, " ")).toContain("you need the root password");
  expect([code, stderr]).toEqual([1, expect.stringContaining("ETCDCTL_PASSWORD")]);
  await scene.mustRecover(.../(--from \S+ --force)$/m.exec(stderr)[1].split(" "), "--yes");
  await scene.expectRecovered(nodes, ["k/later"]);
});

test(
  "an agent with a wrong password is told so before a rollback, and seldom logs in",
  slow,
  async () => {
    const scene = await recoverable("3.6", { spares: 0, size: 1 });
    const [n1] = scene.nodes;
    for (const words of ["user add root:right", "user grant-role root root", "auth enable"])
      await n1.ctlEventually(...words.split(" "));
    n1.ctlFlags = ["--user", "root:right"];
    const file = join(scratchDir(), "backup.db");
    await n1.ctlEventually("snapshot", "save", file);
    await n1.process.stop();
    n1.env = { ETCDCTL_USER: "root", ETCDCTL_PASSWORD: "wrong" };
    startAgent(n1, scene.token.url, ["--dead-after", "5m"]);
    await n1.ctlEventually("get", "k/");
    const logins = async () =>
      Number(
        /grpc_server_started_total\{grpc_method="Authenticate".* (\d+)/.exec(
          await (await fetch(`${n1.clientUrl}/metrics`)).text(),
        )[1],
      );
    await sleep(2000);
    const before = await logins();
    await sleep(10_000);
    expect((await logins()) - before).toBeLessThan(25);
    const plan = await scene.mustRecover("--from", file, "--force", "--dry-run");
    expect(plan.replace(/\s+/g, " ")).toContain("you need the root password");
  },
);

test("a clone with another secret needs no password", slow, async () => {
  const production = await operatedCluster("3.7");
  const [source] = production.nodes;
  for (const words of [
    "put k/real 1",
    "user add root:pw",
    "user grant-role root root",
    "auth enable",
  ])
    await source.ctlEventually(...words.split(" "));
  const folder = scratchDir();
  const file = join(folder, "prod.db");
  await source.ctlEventually("snapshot", "save", file);
  await Promise.all(production.nodes.map((node) => node.kill()));
  const { mtimeMs } = statSync(file);

  const { token, nodes, command } = await operatedCluster("3.7");
  await nodes[0].ctlEventually("put", "k/test", "1");
  const printed = await command(
    "recover",
    token.url,
    "--key",
    token.key,
    "--from",
    file,
    "--force",
    "--yes",
  );
  expect(printed).toContain("with 3 of 3 voters");
  expect(printed).not.toContain("root password");
  for (const node of nodes) expect(await node.keys("k/")).toEqual(["k/real"]);
  expect([readdirSync(folder), statSync(file).mtimeMs]).toEqual([["prod.db"], mtimeMs]);
});
