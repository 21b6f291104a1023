import { expect } from "vitest";
import { newSecret } from "../../src/secret/secret.ts";
import { openPage, pageOf } from "./browser.ts";
import { tokenAt } from "./client.ts";
import { etcdNodes, expectFormed } from "./etcd.ts";
import { bootMachine, debianMachine } from "./machine.ts";
import { muster, serve } from "./muster.ts";
import { until } from "./processes.ts";

/** A node's machine: `agent` as `muster install` sets it up, and `v2` or `v3` as Debian's package does. */
async function setUp(node, kind, token, secret) {
  const { v3 } = (await token.show()).setup;
  const v3Settings = { DISCOVERY_TOKEN: v3.token, DISCOVERY_ENDPOINTS: v3.endpoint };
  if (kind !== "agent")
    return debianMachine(node, kind === "v2" ? { DISCOVERY: token.url } : v3Settings);
  const machine = await bootMachine(node.version, node.name);
  const urls = `--peer-url ${node.peerUrl} --client-url ${node.clientUrl}`;
  await machine.sh(`muster install ${token.url} ${urls}`, { env: { MUSTER_SECRET: secret } });
  return machine;
}

/** The commands that a token's page shows for each node, by its name. */
async function commandsOnPage(service, token) {
  const { page } = await openPage(pageOf(service, token));
  const lists = page.locator(".verdicts > .stack");
  await lists.first().waitFor();
  const commands = {};
  for (const list of await lists.all()) {
    for (const summary of await list.locator("summary").all()) await summary.click();
    const own = await list.locator(".steps pre").allInnerTexts();
    for (const name of await list.locator(".names li").allInnerTexts()) commands[name] = own;
  }
  return { commands, html: await page.content() };
}

/** Forms a cluster, rotates or resets its token, and runs on each machine what the page then shows. */
export async function followWipeSteps(version, kinds, verb, { size = kinds.length } = {}) {
  const service = await serve();
  const token = await service.newToken(size);
  const nodes = await etcdNodes(version, kinds.length);
  const secret = kinds.every((kind) => kind === "agent") ? newSecret() : undefined;
  const machines = [];
  for (const [place, node] of nodes.entries()) {
    machines.push(await setUp(node, kinds[place], token, secret));
    await until(async () => (await token.show()).members.length > place, "its registration");
  }
  const keys = (...words) =>
    secret ? machines[0].sh(`muster etcdctl ${words.join(" ")}`) : nodes[0].ctlEventually(...words);
  const isHealthy = async ({ url }) =>
    expect((await muster(["status", url, "--wait", "60s"])).code).toBe(0);
  const hasFormed = size === kinds.length;
  if (hasFormed) {
    await until(async () => (await muster(["status", token.url])).code === 0, "the first cluster");
    await keys("put", "old", "1");
  }

  const resize = hasFormed ? [] : ["--size", String(kinds.length)];
  const order = await muster(["token", verb, token.url, "--force", "--key", token.key, ...resize]);
  const next = tokenAt(order.stdout.trim());
  const { commands } = await commandsOnPage(service, next);
  for (const command of Object.values(commands).flat()) expect(order.stderr).toContain(command);
  if (verb === "rotate") {
    const old = [(await commandsOnPage(service, token)).html, await token.diagnosis()];
    expect(JSON.stringify([old, await token.show(), await token.timeline()])).not.toContain(
      next.name,
    );
  }

  // The last node goes first, so that the order of the first founding does not help.
  const follow = async (pick) => {
    for (const [place, { name }] of [...nodes.entries()].reverse()) {
      const env = {
        DATA_DIR: kinds[place] === "agent" ? "/var/lib/etcd" : "/var/lib/etcd/default",
      };
      const rest = commands[name].findIndex((command) => command.startsWith("systemctl stop")) + 1;
      for (const command of pick(commands[name], rest))
        if (command.includes("check.sh"))
          expect((await machines[place].trySh(command, { env })).stdout).toContain("then-wipe");
        else await machines[place].sh(command, { env });
      if (pick === afterStop)
        await until(
          async () => (await next.show()).members.some((each) => each.name === name),
          name,
        );
    }
  };
  const afterStop = (all, rest) => all.slice(rest);
  await follow((all, rest) => all.slice(0, rest));
  await follow(afterStop);
  if (secret) await isHealthy(next);
  else await expectFormed(next, nodes);
  expect(await keys("get", "old")).toBe("");
}

/** Rotates the token of two agents to one of size 1, and runs each node's steps as the page has them by then. */
export async function followLateSteps(version) {
  const service = await serve();
  const token = await service.newToken(2);
  const nodes = await etcdNodes(version, 2);
  const secret = newSecret();
  const machines = await Promise.all(nodes.map((node) => setUp(node, "agent", token, secret)));
  const isHealthy = async ({ url }) =>
    expect((await muster(["status", url, "--wait", "60s"])).code).toBe(0);
  await isHealthy(token);
  const next = await token.rotate("?force=true&size=1");
  for (const [place, { name }] of nodes.entries()) {
    if (place > 0) await next.order("resize", { size: 2 });
    const { commands } = await commandsOnPage(service, next);
    for (const command of commands[name].filter((each) => !each.includes("check.sh")))
      await machines[place].sh(command, { env: { DATA_DIR: "/var/lib/etcd" } });
    await isHealthy(next);
  }
  expect((await next.show()).health.votersUp).toBe(2);
}
