import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { etcdNode, expectCluster } from "../support/etcd.ts";
import { muster } from "../support/muster.ts";
import { start } from "../support/processes.ts";
import { pathOf, testWith } from "../support/programs.ts";
import { scratchDir } from "../support/scratch.ts";

testWith("etcd-3.6")("real etcd starts on a script that was edited", async () => {
  const node = await etcdNode("3.6", "a");
  const folder = scratchDir();
  const script = join(folder, "start.sh");
  const command = `exec ${pathOf("etcd-3.6")} ${node.flags().join(" ")}`;
  writeFileSync(script, `#!/bin/sh\nexport ETCD_DISCOVERY_SRV=example.invalid\n${command}\n`);
  node.name = `it's "$HOME" \`id\` 100%`;
  const cluster = `initial-cluster=${node.name}=${node.peerUrl}`;
  const changes = ["--unset", "discovery-srv", "--set", `name=${node.name}`, "--set", cluster];
  const { code, stdout } = await muster([
    "configure",
    "--config",
    script,
    ...changes,
    "--unset",
    "discovery",
  ]);
  expect({ code, stdout }).toEqual({
    code: 0,
    stdout: `Changed ${script}:
  set name=${node.name}
  set ${cluster}
  removed discovery-srv
  The old file is ${join(folder, readdirSync(folder).sort()[0])}
Already so: discovery
`,
  });
  start("sh", [script]);
  await expectCluster([node]);
});

test("a dry run and wrong usage write nothing", async () => {
  const folder = scratchDir();
  const path = join(folder, "etcd.env");
  writeFileSync(path, "ETCD_NAME=a\n");
  const configure = (...args) => muster(["configure", "--config", path, ...args]);
  const [dry, empty] = await Promise.all([
    configure("--set", "discovery-password=secret", "--dry-run", "--json"),
    configure("--set", "name="),
  ]);
  expect(JSON.parse(dry.stdout)).toEqual({
    dryRun: true,
    files: [{ path, backup: null, changes: [{ name: "discovery-password", to: "***" }] }],
    unchanged: [],
    warnings: [],
  });
  expect(empty).toMatchObject({ code: 2, stderr: expect.stringContaining("use --unset") });
  expect(readdirSync(folder)).toEqual(["etcd.env"]);
  expect(readFileSync(path, "utf8")).toBe("ETCD_NAME=a\n");
});

test("--move replaces one address in the node's own URLs, and no other", async () => {
  const file = join(scratchDir(), "etcd.env");
  const text = (own) =>
    `ETCD_LISTEN_CLIENT_URLS=http://${own}:2379,http://10.0.1.10:2379\nETCD_ADVERTISE_CLIENT_URLS=http://${own}:2379\n`;
  writeFileSync(file, text("10.0.1.1"));
  const move = async (pair) => (await muster(["configure", "--config", file, "--move", pair])).code;
  expect([await move("10.0.1.1=10.0.2.1"), await move("10.0.1.1=10.0.2.1")]).toEqual([0, 0]);
  expect([await move("10.0.9.9=10.0.8.8"), await move("10.0.2.1")]).toEqual([1, 2]);
  expect(readFileSync(file, "utf8")).toBe(text("10.0.2.1"));
});

test("--discover replaces every other way to find a cluster, and a v3 token needs its endpoint", async () => {
  const path = join(scratchDir(), "etcd.env");
  writeFileSync(
    path,
    "ETCD_NAME=a\nETCD_INITIAL_CLUSTER=a=http://a:2380\nETCD_DISCOVERY=http://d/old\n",
  );
  const configure = (...words) => muster(["configure", "--config", path, "--discover", ...words]);
  expect((await configure("abc")).code).toBe(2);
  expect((await configure("abc", "--endpoint", "d:2379")).code).toBe(0);
  expect(readFileSync(path, "utf8").trim().split("\n").sort()).toEqual([
    "ETCD_DISCOVERY_ENDPOINTS=d:2379",
    "ETCD_DISCOVERY_TOKEN=abc",
    "ETCD_NAME=a",
  ]);
});
