import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect } from "vitest";
import { call, newToken, tokenAt } from "../support/client.ts";
import { etcdNode, etcdNodes, expectFormed, registered } from "../support/etcd.ts";
import { serve } from "../support/muster.ts";
import { startNginx } from "../support/nginx.ts";
import { output, until } from "../support/processes.ts";
import { alsoWhenWide, pathOf, testWith } from "../support/programs.ts";

const join = (token, nodes, ...flags) =>
  nodes.map((node) => node.start("--discovery", token.url, ...flags));

async function setUp(version, count = 3, flags = []) {
  const service = await serve(flags);
  const waiting = (watches) =>
    until(async () => (await service.openWatches()) === watches, `${watches} waiters`);
  return {
    service,
    waiting,
    token: await service.newToken(3),
    nodes: await etcdNodes(version, count),
  };
}

describe.each(["3.4", "3.5", "3.6"])("etcd %s", (version) => {
  testWith(`etcd-${version}`, "curl").each([1, 3, 5])("forms a cluster of %i", async (size) => {
    const { port } = await serve();
    const token = tokenAt(
      await output(pathOf("curl"), ["-s", `localhost:${port}/new?size=${size}`]),
    );
    const nodes = await etcdNodes(version, size);
    join(token, nodes);
    await expectFormed(token, nodes);
  });
});

describe.each([...alsoWhenWide("3.4"), "3.6"])(
  "the right three members of etcd %s form",
  (version) => {
    const test = testWith(`etcd-${version}`);

    test("after a node restarts while waiting", async () => {
      const { token, nodes, waiting } = await setUp(version);
      join(token, nodes.slice(0, 2));
      await waiting(2);
      await nodes[0].kill();
      await join(token, [nodes[0]])[0].logged(/waiting for/);
      join(token, [nodes[2]]);
      await expectFormed(token, nodes);
    });

    test("after a node comes back just after the others filled the token", async () => {
      const { token, nodes, waiting } = await setUp(version);
      join(token, [nodes[0]]);
      await waiting(1);
      await nodes[0].kill();
      join(token, nodes.slice(1));
      await registered(token, 3);
      join(token, [nodes[0]]);
      await expectFormed(token, nodes);
    });

    test("after a duplicate name", async () => {
      const { token, nodes, waiting } = await setUp(version);
      join(token, [nodes[0]]);
      await waiting(1);
      const [twin] = join(token, [await etcdNode(version, "n1")]);
      expect(await twin.exited).toBe(1);
      expect(twin.log).toContain("give this node its own --name");
      join(token, nodes.slice(1));
      await expectFormed(token, nodes);
    });

    test("after one node adds a slash to the URL", async () => {
      const { token, nodes, waiting } = await setUp(version);
      join(token, nodes.slice(0, 2));
      await waiting(2);
      const misspelt = nodes[2].start("--discovery", `${token.url}/`);
      expect(await misspelt.exited).toBe(1);
      expect(misspelt.log).toContain("use the same spelling");
      join(token, [nodes[2]]);
      await expectFormed(token, nodes);
    });

    test("after a dead entry is deleted while another node waits", async () => {
      const { token, nodes, waiting } = await setUp(version, 4);
      const [dead, ...alive] = nodes;
      join(token, [dead, alive[0]]);
      await waiting(2);
      await dead.kill();
      await token.remove((await token.show()).members.find(({ name }) => name === dead.name));
      join(token, alive.slice(1));
      await expectFormed(token, alive);
    });

    test.each(["SIGKILL", "SIGTERM"])(
      "after the service gets %s while nodes wait",
      async (signal) => {
        const { service, token, nodes, waiting } = await setUp(version);
        join(token, nodes.slice(0, 2));
        await waiting(2);
        await service.process.stop(signal);
        await service.start();
        join(token, [nodes[2]]);
        await expectFormed(token, nodes);
      },
    );

    test("when five nodes race for three slots", async () => {
      const { token, nodes } = await setUp(version, 5);
      join(token, nodes, "--discovery-fallback", "exit");
      await registered(token, 3);
      const winners = (await token.show()).members.map(({ name }) => name);
      await expectFormed(
        token,
        nodes.filter(({ name }) => winners.includes(name)),
      );
      for (const loser of nodes.filter(({ name }) => !winners.includes(name))) {
        expect(await loser.process.exited).toBe(1);
        expect(loser.process.log).toContain("cluster is full");
      }
    });

    testWith(`etcd-${version}`, "nginx").each([
      ["500ms", false],
      ["45s", true],
    ])(
      "behind nginx for longer than its read time-out, with polls of %s",
      async (pollTimeout, isCut) => {
        const { service, nodes, waiting } = await setUp(version, 3, [
          "--poll-timeout",
          pollTimeout,
        ]);
        const nginx = await startNginx([service.port], "proxy_read_timeout 2s;");
        const token = await newToken(nginx.origin);
        join(token, nodes.slice(0, 2));
        await waiting(2);
        await sleep(3000);
        join(token, [nodes[2]]);
        await expectFormed(token, nodes);
        expect(nginx.process.log.includes("timed out")).toBe(isCut);
      },
    );
  },
);

testWith("etcd-3.4")(
  "a token made under /v2/keys boots a cluster that outlives the service",
  async () => {
    const { service, nodes } = await setUp("3.4");
    const token = tokenAt(`${service.origin}/v2/keys/discovery/prod`);
    await call(`${token.url}/_config/size`, { method: "PUT", form: { value: "3" } });
    join(token, nodes);
    await expectFormed(token, nodes);
    await Promise.all([service.process.stop(), ...nodes.map((node) => node.kill())]);
    join(token, nodes);
    expect(await nodes[0].keys()).toEqual(["probe"]);
  },
);

testWith("etcd-3.4")("etcd's own log says that a token has expired", async () => {
  const { token, nodes } = await setUp("3.4", 1, ["--minage", "100ms", "--gcfreq", "50ms"]);
  await until(async () => (await token.show()).state === "expired");
  const [node] = join(token, nodes);
  expect(await node.exited).toBe(1);
  expect(node.log).toContain("this token expired at");
});
