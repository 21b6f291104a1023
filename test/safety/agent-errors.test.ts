import { existsSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { agentCluster, decides, etcdPidOf, rosterIs, startAgent } from "../support/agents.ts";
import { etcdNode } from "../support/etcd.ts";
import { serve } from "../support/muster.ts";
import { until } from "../support/processes.ts";
import { pathOf, testWith } from "../support/programs.ts";
import { scratchDir } from "../support/scratch.ts";

const test = testWith("etcd-3.7");

async function loneMember(env, flags?) {
  const service = await serve();
  const token = await service.newToken(1);
  const node = { ...(await etcdNode("3.7", "n1")), env };
  startAgent(node, token.url, flags);
  await decides(node, "supervise");
  await node.ctlEventually("put", "kept", "1");
  return { service, token, node };
}

/** Waits until the agent has logged something, or has ended. */
const loggedOrEnded = ({ process: agent }, pattern) =>
  until(() => agent.hasExited || pattern.test(agent.log), `${pattern}`);

async function etcdPid(node) {
  // Its other children are short-lived.
  return until(() => etcdPidOf(node) > 0 && etcdPidOf(node), "one child");
}

async function expectUnharmed(node, pid) {
  expect(node.process.hasExited).toBe(false);
  expect(await node.keys()).toEqual(["kept"]);
  expect(await etcdPid(node)).toBe(pid);
}

/** An environment in which `systemd-notify` is this script. */
function withNotifier(script) {
  const folder = scratchDir();
  const tool = join(folder, "systemd-notify");
  writeFileSync(tool, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  return {
    tool,
    env: { NOTIFY_SOCKET: join(folder, "socket"), PATH: `${folder}:${process.env.PATH}` },
  };
}

test("etcd runs on when systemd-notify cannot be spawned", async () => {
  const { tool, env } = withNotifier("");
  const { service, node } = await loneMember(env);
  const pid = await etcdPid(node);
  // Node throws ELOOP at once, as it does ENOMEM.
  rmSync(tool);
  symlinkSync(tool, tool);
  await service.process.kill();
  await loggedOrEnded(node, /systemd was not told.*ELOOP/);
  await expectUnharmed(node, pid);
});

test("a readiness notice that systemd drops is sent again", async () => {
  const { tool, env } = withNotifier(`[ "$1" != --ready ] || echo "$2" >> "$0.ready"`);
  await loneMember(env);
  const notices = () =>
    existsSync(`${tool}.ready`) ? readFileSync(`${tool}.ready`, "utf8").match(/supervise/g) : [];
  await expect.poll(() => notices()?.length, { timeout: 20_000 }).toBeGreaterThan(5);
});

// Loaded into the agent. On SIGUSR2 it does what the file `bug` says.
const bugs = `
  const { readFileSync } = require("node:fs");
  const util = require("node:util");
  const { isDeepStrictEqual } = util;
  let bug = "";
  util.isDeepStrictEqual = (...values) => {
    if (bug === "in a turn") throw new TypeError("planted in a turn");
    return isDeepStrictEqual(...values);
  };
  process.on("SIGUSR2", () => {
    bug = readFileSync(__dirname + "/bug", "utf8");
    const error = new Error("planted " + bug);
    if (bug === "in a callback") throw error;
    if (bug === "in a promise") Promise.reject(error);
    if (bug === "as an event") new (require("node:events"))().emit("error", error);
    if (bug === "as no error") throw { text: error.message };
  });`;

test("etcd runs on through bugs in a turn and beside it, and is still supervised", async () => {
  const folder = scratchDir();
  writeFileSync(join(folder, "bugs.cjs"), bugs);
  const { token, node } = await loneMember({ NODE_OPTIONS: `--require ${folder}/bugs.cjs` });
  const pid = await etcdPid(node);
  const plant = async (bug) => {
    writeFileSync(join(folder, "bug"), bug);
    process.kill(node.process.pid, "SIGUSR2");
    await loggedOrEnded(node, new RegExp(`"error".*planted ${bug}`));
    await expectUnharmed(node, pid);
  };
  await plant("in a turn");
  await expect
    .poll(async () => JSON.stringify(await token.show()))
    .toContain("the agent's turns fail: planted in a turn");
  expect(node.process.log.match(/"error".*planted in a turn/g)).toHaveLength(1);
  for (const bug of ["in a callback", "in a promise", "as an event", "as no error"])
    await plant(bug);
  await expect.poll(async () => JSON.stringify(await token.show())).not.toContain("planted");

  process.kill(pid, "SIGKILL");
  await node.process.logged(/etcd ended with SIGKILL/);
  expect(await node.keys()).toEqual(["kept"]);
  expect(await node.process.stop()).toBe(0);
});

test("etcd runs on while its program is missing, and starts again once that is back", async () => {
  const link = join(scratchDir(), "etcd");
  symlinkSync(pathOf("etcd-3.7"), link);
  const { token, node } = await loneMember({}, ["--etcd", link]);
  const pid = await etcdPid(node);
  renameSync(link, `${link}.away`);
  // The agent reads etcd's version every 5 s.
  const seenAt = async () => Date.parse((await token.show()).agents[0].seenAt);
  const before = await seenAt();
  await until(async () => (await seenAt()) > before + 6000, "6 s of heartbeats");
  await expectUnharmed(node, pid);
  process.kill(pid, "SIGKILL");
  await node.process.logged(/etcd keeps crashing.*ENOENT/);
  renameSync(`${link}.away`, link);
  expect(await node.keys()).toEqual(["kept"]);
});

test("--leave-on-stop stays a member if the stop follows a kill of etcd, or a request to restart", async () => {
  const { token, nodes, expectWhole } = await agentCluster("3.7", 3);
  const [node] = nodes;
  const { members } = await nodes[1].cluster();
  await node.process.stop();
  const stops = [
    // As a unit without OOMPolicy does.
    async () => process.kill(await etcdPid(node), "SIGKILL"),
    // As `muster install` does before systemd 244.
    async () => process.kill(node.process.pid, "SIGINT"),
  ];
  for (const first of stops) {
    // With 5 minutes, the agent is in a long pause when the signals come.
    startAgent(node, token.url, ["--leave-on-stop", "--dead-after", "5m"]);
    await decides(node, "supervise");
    await first();
    expect(await node.process.stop()).toBe(0);
    expect((await nodes[1].cluster()).members).toEqual(members);
  }
  startAgent(node, token.url);
  await rosterIs(token, nodes);
  await expectWhole(nodes);
});
