import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { decides, rosterIs, startAgent } from "../support/agents.ts";
import { openPage, pageOf } from "../support/browser.ts";
import { adminKey, call, tokenAt } from "../support/client.ts";
import { etcdNodes, expectCluster, expectFormed } from "../support/etcd.ts";
import { muster, serve } from "../support/muster.ts";
import { testWith, versionsOr } from "../support/programs.ts";

// Each dialog is read in Chromium and confirmed, and then real nodes must do what it said.

async function setUp(version, size, count) {
  const service = await serve();
  const token = await service.newToken(size);
  const browser = await openPage(`${service.origin}/#/tokens`);
  const { page, press, sees } = browser;
  await browser.enterKey();
  await sees("With the admin key");
  await page.goto(pageOf(service, token));
  const dialog = page.getByRole("dialog");
  async function read(button, statements, { size = "", isRisky = false } = {}) {
    await press(button);
    if (size) await dialog.getByLabel("Size", { exact: true }).fill(size);
    for (const statement of statements)
      await expect.poll(() => dialog.textContent()).toMatch(statement);
    expect(await dialog.getByLabel("I understand the risk").count(), button).toBe(Number(isRisky));
  }
  return {
    ...{ ...browser, service, token, dialog, read },
    nodes: await etcdNodes(version, count),
    /** Resolves to the token that the page shows afterwards. */
    async order(button, statements, options = {}) {
      await read(button, statements, options);
      if (options.isRisky) await dialog.getByLabel("I understand the risk").check();
      await dialog.locator("[type=submit]").click();
      await dialog.waitFor({ state: "detached" });
      return tokenAt(`${service.origin}/${page.url().split("/").at(-1)}`, adminKey);
    },
  };
}

const lists = (token, ...names) =>
  expect
    .poll(async () => (await token.show()).members.map(({ name }) => name).sort())
    .toEqual(names);
const exit = (...nodes) =>
  expect
    .poll(() => nodes.filter(({ process }) => !process.hasExited).map(({ name }) => name))
    .toEqual([]);
const run = (...nodes) => expect(nodes.filter(({ process }) => process.hasExited)).toEqual([]);
const wipe = (node) => muster(["wipe", "--data-dir", node.dataDir, "--yes"]);
const value = (node) => node.ctlEventually("get", "kept", "--print-value-only");

function starterOf(protocol, service) {
  return (node, { url, name }) =>
    protocol === "v2"
      ? node.start("--discovery", url)
      : node.start("--discovery-token", name, "--discovery-endpoints", service.grpcEndpoint);
}

const protocolsOf = (version) => ({ 3.6: ["v2", "v3"], 3.7: ["v3"] })[version] ?? ["v2"];

for (const version of versionsOr("3.4", "3.7"))
  for (const protocol of protocolsOf(version)) {
    const test = testWith("chromium", `etcd-${version}`);

    test(`plain etcd ${version} that waits in ${protocol} does what each dialog says`, async () => {
      const { page, service, token, nodes, order, read, press, dialog } = await setUp(
        version,
        5,
        3,
      );
      const [n1, n2, n3] = nodes;
      const start = starterOf(protocol, service);
      async function gather(on) {
        start(n1, on);
        await lists(on, "n1");
        start(n2, on);
        await lists(on, "n1", "n2");
        await expect.poll(service.openWatches).toBe(2);
      }
      await order("Resize", ["The first 3 to register will found", "No node is affected"], {
        size: "3",
      });
      await gather(token);
      await read("Resize", ["would not learn of another"], { size: "2" });
      expect(await dialog.getByRole("button").allTextContents()).toEqual(["Close"]);
      await press("Close");

      if (protocol === "v2") {
        await order(
          "Remove entry of n1",
          [/n1 is still waiting.*does not register again/, "n2 will go on waiting"],
          { isRisky: true },
        );
        await n1.process.logged(
          /found 1 peer.*found 2 peer.*found 1 peer|"found-peers":2.*"found-peers":1/s,
        );
        run(n1, n2);
        await lists(token, "n2");
        await n1.kill();
      } else {
        await order("Remove entry of n1", [
          "n1 and n2 will stop waiting and exit",
          "started again with no wipe",
        ]);
        await exit(n1, n2);
        await lists(token, "n2");
        start(n2, token);
      }
      start(n1, token);
      await lists(token, "n1", "n2");
      await expect.poll(service.openWatches).toBe(2);

      await order("Reset", [
        "keeps its URL",
        "n1 and n2 will stop waiting and exit, and must be started again, with no wipe",
      ]);
      await exit(n1, n2);
      await gather(token);
      await n2.kill();
      const next = await order("Rotate", [
        "This URL stops working",
        "If still waiting, n1 and n2 will stop waiting and exit, and must be started again with the new URL, with no wipe",
      ]);
      await exit(n1, n2);
      start(n3, token);
      await exit(n3);
      await gather(next);
      await order("Delete", [".n1 and n2 will stop waiting and exit"]);
      await exit(n1, n2);

      const fresh = await service.newToken(3);
      await page.goto(pageOf(service, fresh));
      await gather(fresh);
      await Promise.all([n1.kill(), n2.kill()]);
      await order("Reset", [
        "n1 and n2 registered but never booted, and can be started again, with no wipe",
      ]);
      for (const node of nodes) start(node, fresh);
      await expectFormed(fresh, nodes);
    });

    test(`a plain cluster of etcd ${version}, formed by ${protocol}, does what each dialog says`, async () => {
      const { service, token, nodes, order } = await setUp(version, 1, 1);
      const [n1] = nodes;
      const start = starterOf(protocol, service);
      const restart = async (on, between?) => {
        await n1.stop();
        await between?.(n1);
        start(n1, on);
      };
      start(n1, token);
      const first = await expectCluster(nodes);
      const statements = [
        "n1 will run on in the old cluster",
        "n1 must first be stopped, backed up and wiped",
      ];
      let current = token;
      for (const [button, isRisky] of [
        ["Reset", true],
        ["Rotate", false],
      ]) {
        await n1.ctl("put", "kept", "yes");
        current = await order(
          button,
          [...statements, ...(isRisky ? ["cluster ids come back"] : [])],
          { isRisky },
        );
        expect(await value(n1)).toBe("yes\n");
        await restart(current);
        expect([await value(n1), (await current.show()).state]).toEqual(["yes\n", "unused"]);
        await restart(current, wipe);
        await expectFormed(current, nodes);
        expect([await value(n1), (await n1.cluster()).clusterId === first.clusterId]).toEqual([
          "",
          isRisky,
        ]);
      }
      await n1.ctl("put", "kept", "yes");
      await order("Delete", ["n1 will run on, and can restart without the token"]);
      await restart(current);
      expect([await value(n1), (await call(current.api)).status]).toEqual(["yes\n", 404]);
    });
  }

// The console offers neither removal, which scripts can still ask about.
testWith("etcd-3.4")(
  "removing a founder's entry, and then the last, does what the preview says",
  async () => {
    const service = await serve();
    const token = await service.newToken(3);
    const [late, ...nodes] = await etcdNodes("3.4", 4);
    const startAll = (...some) => some.map((node) => node.start("--discovery", token.url));
    startAll(...nodes);
    const first = await expectCluster(nodes);
    async function remove({ id: key }) {
      const json = { order: "remove-entry", key };
      const { dangers } = (await call(`${token.api}/preview`, { method: "POST", json })).body;
      await call(`${token.api}/entries/${key}`, { method: "DELETE" });
      return dangers.map(({ text }) => text).join();
    }
    const [one, two, last] = first.members;
    expect(await remove(one)).toContain("not take n2 out of the cluster, and frees no slot");
    startAll(late);
    await late.process.logged(/cluster is full|cluster full/);
    await late.kill();
    expect(await expectCluster(nodes)).toEqual(first);

    await remove(two);
    for (const { key } of (await token.show()).overflow) await remove({ id: key });
    expect(await remove(last)).toMatch(/resets the token.* same member and cluster ids come back/);
    expect(await token.show()).toMatchObject({ state: "unused", life: 2 });
    await Promise.all(nodes.map((node) => node.kill().then(() => wipe(node))));
    startAll(...nodes);
    expect(await expectCluster(nodes)).toEqual(first);
  },
);

for (const version of versionsOr("3.5")) {
  const test = testWith("chromium", `etcd-${version}`);

  test(`agents of etcd ${version} that wait do what each dialog says`, async () => {
    const { token, nodes, order } = await setUp(version, 3, 2);
    const [n1, n2] = nodes;
    startAgent(n1, token.url);
    await lists(token, "n1");
    await order("Remove entry of n1", ["On n1, the agent will register by itself within seconds"]);
    await lists(token, "n1");
    const kinds = (await token.timeline()).map(({ kind }) => kind);
    expect(kinds.slice(kinds.indexOf("removed"))).toContain("registered");

    startAgent(n2, token.url);
    await lists(token, "n1", "n2");
    await order("Reset", [
      "On n1 and n2, the agent will register by itself within seconds, as a founder",
    ]);
    await lists(token, "n1", "n2");
    run(n1, n2);
    expect((await token.show()).life).toBe(2);

    const next = await order("Rotate", [
      "On n1 and n2, the agent will exit, and must be started again with the new URL, with no wipe",
    ]);
    await exit(n1, n2);
    startAgent(n1, next.url);
    await lists(next, "n1");
    await order("Delete", ["On n1, the agent will exit"]);
    await exit(n1);
  });

  // An agent registers with the URL as its spelling of the token, which only v2 shares.
  if (protocolsOf(version).includes("v2"))
    test(`an agent beside plain etcd ${version} founds the cluster after a reset, as the dialog says`, async () => {
      const { service, token, nodes, order } = await setUp(version, 3, 3);
      const [n1, n2, n3] = nodes;
      const start = starterOf("v2", service);
      startAgent(n1, token.url);
      start(n2, token);
      await lists(token, "n1", "n2");
      await order("Reset", [
        "On n1, the agent will register by itself",
        "n2 will stop waiting and exit",
      ]);
      await exit(n2);
      await lists(token, "n1");
      for (const node of [n2, n3]) start(node, token);
      await expectFormed(token, nodes);
    });

  /** A cluster of one under its agent, and another that stands by. */
  async function withStandby() {
    const scene = await setUp(version, 1, 2);
    const { token, nodes } = scene;
    startAgent(nodes[0], token.url);
    await rosterIs(token, [nodes[0]]);
    await nodes[0].ctlEventually("put", "kept", "yes");
    startAgent(nodes[1], token.url);
    await decides(nodes[1], "stand-by");
    return scene;
  }
  const restartAgent = async (node, url) => {
    await node.process.stop();
    startAgent(node, url);
  };

  test(`a reset makes a standby of etcd ${version} found a second cluster, as the dialog says`, async () => {
    const { token, nodes, order } = await withStandby();
    const [n1, n2] = nodes;
    await order(
      "Reset",
      [
        /On n2, the agent will register by itself.* a second, empty cluster forms at once/,
        "n1 will run on in the old cluster",
        "or start a member again once it has stopped",
        "silently corrupt",
      ],
      { isRisky: true },
    );
    await rosterIs(token, [n2]);
    expect([await value(n1), await value(n2)]).toEqual(["yes\n", ""]);
    await restartAgent(n1, token.url);
    await decides(n1, "refuse");
    await exit(n1);
  });

  test(`a standby of etcd ${version} that was just stopped is in no list and no dialog`, async () => {
    const { token, nodes, read, dialog } = await withStandby();
    const [, n2] = nodes;
    // With the default --dead-after, it would count as heard for 25 s.
    await n2.process.stop();
    startAgent(n2, token.url, ["--dead-after", "5m"]);
    await decides(n2, "stand-by");
    const listed = async () => (await token.show()).health.members.map(({ name }) => name);
    expect(await listed()).toEqual(["n1", "n2"]);
    await n2.process.stop();
    await expect.poll(listed, { timeout: 5000 }).toEqual(["n1"]);
    await read("Reset", ["n1 will run on in the old cluster"], { isRisky: true });
    expect(await dialog.textContent()).not.toMatch(/n2|forms at once/);
  });

  test(`a standby of etcd ${version} whose cluster is down founds another after a reset`, async () => {
    const { token, nodes, order } = await withStandby();
    const [n1, n2] = nodes;
    await n1.kill();
    await decides(n2, "no-quorum");
    await order(
      "Reset",
      [/be down.*muster recover.*On n2, the agent will register.* forms at once/],
      {
        isRisky: true,
      },
    );
    await rosterIs(token, [n2]);
    expect(await value(n2)).toBe("");
  });

  test(`a cluster of etcd ${version} under agents does what Rotate says`, async () => {
    const { nodes, order } = await withStandby();
    const [n1, n2] = nodes;
    const next = await order(
      "Rotate",
      [
        "On n2, the agent will exit",
        "n1 will run on in the old cluster",
        "n1 must first be stopped, backed up and wiped",
        "will no longer grow or heal it",
        "would found a second one",
      ],
      { isRisky: true },
    );
    await exit(n2);
    await n1.process.logged(/no longer stands for it/);
    expect(await value(n1)).toBe("yes\n");
    await restartAgent(n1, next.url);
    await exit(n1);
    await lists(next);
    await wipe(n1);
    startAgent(n1, next.url);
    await rosterIs(next, [n1]);
    expect(await value(n1)).toBe("");
  });

  test(`a cluster of etcd ${version} under agents does what the other dialogs say`, async () => {
    const { page, token, nodes, order, copy, service } = await withStandby();
    const [n1, n2] = nodes;
    const { readUrl } = await token.show();
    await order("Pin", ["will never expire", "No node is affected"]);
    expect((await token.show()).expiresAt).toBeNull();
    await order("Unpin", [/will expire after \d+ days without use/]);
    await order("Replace the read URL", ["read URL stops working at once"]);
    await order("Edit name and labels", ["Nothing is changed"]);
    await order("Replace the key", ["own key stops working at once", "No node is affected"]);
    const statusWith = async (key) => (await tokenAt(token.url, key).order("unpin")).status;
    expect([
      (await call(`${readUrl}/health`)).status,
      await statusWith(token.key),
      await statusWith(await copy("the key")),
    ]).toEqual([404, 401, 200]);
    await page.goto(pageOf(service, token));
    run(n1, n2);

    await order("Resize", ["Up to 1 more will join"], { size: "2" });
    await rosterIs(token, nodes);
    await order("Resize", ["Nobody is removed"], { size: "1" });
    // Several of the agents' turns.
    await sleep(2000);
    await expectCluster(nodes);

    await order(
      "Delete",
      ["will run on, and can restart without the token", "a node with an empty disk cannot start"],
      { isRisky: true },
    );
    await restartAgent(n2, token.url);
    expect(await value(n2)).toBe("yes\n");
    await n2.process.stop();
    await wipe(n2);
    startAgent(n2, token.url);
    await n2.process.logged(/the token does not exist/);
    await exit(n2);
  });
}
