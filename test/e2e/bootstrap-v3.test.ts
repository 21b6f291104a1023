import { writeFileSync } from "node:fs";
import { join as joinPath } from "node:path";
import { describe, expect } from "vitest";
import { makeCertificates } from "../support/certificates.ts";
import { tokenAt } from "../support/client.ts";
import {
  etcdNode,
  etcdNodes,
  expectCluster,
  expectFormed,
  registered,
  toolOf,
} from "../support/etcd.ts";
import { muster, serve } from "../support/muster.ts";
import { doctor } from "../support/operator.ts";
import { output, start, until } from "../support/processes.ts";
import { alsoWhenWide, pathOf, testWith } from "../support/programs.ts";
import { scratchDir } from "../support/scratch.ts";

async function setUp(count = 3, version = "3.7", size = 3) {
  const service = await serve();
  const token = await service.newToken(size);
  const flags = ["--discovery-token", token.name, "--discovery-endpoints", service.grpcEndpoint];
  return {
    ...{ service, token, nodes: await etcdNodes(version, count) },
    join: (...nodes) => nodes.map((node) => node.start(...flags)),
    waiting: (watches) =>
      until(async () => (await service.openWatches()) === watches, `${watches} waiters`),
  };
}

describe.each([...alsoWhenWide("3.6"), "3.7"])("etcd %s", (version) => {
  const test = testWith(`etcd-${version}`, "openssl");

  test.each([1, 3, 5])("forms a cluster of %i", async (size) => {
    const { token, nodes, join } = await setUp(size, version, size);
    join(...nodes);
    await expectFormed(token, nodes);
  });

  test.each([1, 3, 5])("forms a cluster of %i over TLS", async (size) => {
    const { ca, cert, key } = await makeCertificates();
    const { port } = await serve(["--tls-cert", cert, "--tls-key", key]);
    const ask = async (...args) =>
      JSON.parse((await muster(["token", ...args, "--cacert", ca, "--json"])).stdout);
    const { url, setup } = await ask("new", `https://127.0.0.1:${port}`, "--size", size);
    const nodes = await etcdNodes(version, size);
    for (const node of nodes) node.start(...setup.v3.flags.split(" "), "--discovery-cacert", ca);
    await expectFormed({ show: () => ask("show", url) }, nodes);
  });

  test("boots from the flags, variables and YAML that are handed out, on a token from etcdctl", async () => {
    const { service, nodes } = await setUp(3, version);
    await output(toolOf(version, "etcdctl"), [
      "--endpoints",
      service.grpcEndpoint,
      "put",
      "/_etcd/registry/0123/_config/size",
      "3",
    ]);
    const token = tokenAt(`${service.origin}/0123`);
    const { flags, env, yaml } = (await token.show()).setup.v3;
    expect((await muster(["token", "show", token.url])).stdout).toEqual(
      expect.stringContaining(`${flags}\n`),
    );
    const file = joinPath(scratchDir(), "etcd.yaml");
    const own = nodes[2]
      .flags()
      .join("\n")
      .replace(/^--(.*)\n/gm, "$1: ");
    writeFileSync(file, `${own}\n${yaml}\n`);
    const etcd = pathOf(`etcd-${version}`);
    nodes[0].start(...flags.split(" "));
    start(etcd, nodes[1].flags(), {
      env: Object.fromEntries(env.split("\n").map((line) => line.split("="))),
    });
    start(etcd, ["--config-file", file]);
    await expectFormed(token, nodes);
    const report = await doctor("--config", file);
    expect([report.code, report.nodes[0].reason, report.config.discoveryToken]).toEqual([
      0,
      "live-member",
      "0123",
    ]);
  });
});

describe("the right members of etcd 3.7 form", () => {
  const test = testWith("etcd-3.7");

  test("after a restart while waiting", async () => {
    const { token, nodes, join, waiting } = await setUp();
    join(nodes[0], nodes[1]);
    await waiting(2);
    await nodes[0].kill();
    await join(nodes[0])[0].logged(/waiting for peers/);
    join(nodes[2]);
    await expectFormed(token, nodes);
  });

  test("after a duplicate name", async () => {
    const { token, nodes, join, waiting } = await setUp();
    join(nodes[0]);
    await waiting(1);
    const [twin] = join(await etcdNode("3.7", "n1"));
    await twin.logged(/give this node its own --name/);
    join(nodes[1], nodes[2]);
    await expectFormed(token, nodes);
    expect([await twin.exited, twin.log]).toEqual([1, expect.stringContaining("cluster is full")]);
  });

  test.each(["SIGKILL", "SIGTERM"])("after the service gets %s", async (signal) => {
    const { service, token, nodes, join, waiting } = await setUp();
    join(nodes[0], nodes[1]);
    await waiting(2);
    expect(await service.process.stop(signal)).toBe(signal === "SIGTERM" ? 0 : signal);
    await service.start();
    join(nodes[2]);
    await expectFormed(token, nodes);
    expect(nodes[0].process.log.match(/waiting for peers/g)).toHaveLength(1);
  });

  test("when five nodes race for three slots", async () => {
    const { token, nodes, join } = await setUp(5);
    join(...nodes);
    await registered(token, 3);
    const winners = (await token.show()).members.map(({ name }) => name);
    await expectFormed(
      token,
      nodes.filter(({ name }) => winners.includes(name)),
    );
    for (const { process } of nodes.filter(({ name }) => !winners.includes(name))) {
      expect([await process.exited, process.log]).toEqual([
        1,
        expect.stringContaining("cluster is full"),
      ]);
    }
  });

  test.each([
    ["a reset", (token) => token.command("reset"), "was reset"],
    ["a rotation", (token) => token.rotate(), "was rotated"],
    [
      "the removal of an entry",
      async (token) => token.remove((await token.show()).members[0]),
      "was deleted or changed",
    ],
  ])("since a node that waits through %s exits once, and says why", async (_, act, cause) => {
    const { token, nodes, join, waiting } = await setUp(4);
    const [dead, ...alive] = nodes;
    join(dead);
    await waiting(1);
    await dead.kill();
    const [waiter] = join(alive[0]);
    await waiter.logged(/waiting for peers/);
    const result = await act(token);
    expect([await waiter.exited, waiter.log]).toEqual([1, expect.stringContaining(cause)]);
    expect(waiter.log.match(/waiting for peers/g)).toHaveLength(1);
    const next = result.show ? result : token;
    const { flags } = (await next.show()).setup.v3;
    for (const node of alive) node.start(...flags.split(" "));
    await expectFormed(next, alive);
  });

  test("since a node that was cut off during a reset does not mix the two lives", async () => {
    const { service, token, nodes, join, waiting } = await setUp(4);
    const [waiter] = join(nodes[0]);
    await waiting(1);
    process.kill(waiter.pid, "SIGSTOP");
    await service.process.kill();
    await service.start();
    await token.command("reset");
    join(...nodes.slice(1));
    await expectFormed(token, nodes.slice(1));
    process.kill(waiter.pid, "SIGCONT");
    expect([await waiter.exited, waiter.log]).toEqual([1, expect.stringContaining("was reset")]);
  });
});

testWith("etcd-3.6").each(["v2", "v3"])(
  "once a %s node has registered, the other kind is refused and told why",
  async (first) => {
    const { token, nodes, waiting } = await setUp(2, "3.6", 2);
    const { setup } = await token.show();
    const boot = (node, protocol) => node.start(...setup[protocol].flags.split(" "));
    boot(nodes[0], first);
    await waiting(1);
    await boot(nodes[1], first === "v2" ? "v3" : "v2").logged(/would split the cluster/);
    await nodes[1].kill();
    boot(nodes[1], first);
    await expectCluster(nodes);
  },
);
