import { expect, test } from "vitest";
import { compareVersions } from "../../src/etcd/version.ts";
import { adminKey, call } from "../support/client.ts";
import { allMetrics, deadAfter, madeUpCluster, tick } from "../support/fleet.ts";
import { muster } from "../support/muster.ts";
import { freePort } from "../support/scratch.ts";
import { startService } from "../support/service.ts";

const current = { agentVersion: "0.10.0", vitals: { version: "3.6.10" } };

/** A cluster that is up to date, but for these changes to its nodes. */
async function clusterOn(service, changes = {}) {
  const cluster = await madeUpCluster(await service.newToken(3));
  const beat = (name) => cluster.beat(name, { ...current, ...changes[name] });
  for (const name of ["a", "b", "c"]) await beat(name);
  return { ...cluster, beat };
}

const cellsOf = (text, start) =>
  text
    .split("\n")
    .findLast((line) => line.startsWith(start))
    .split(/ {2,}/);
const list = (service, ...flags) =>
  muster(["token", "list", service.origin, "--key", adminKey, ...flags]);

test("versions are ordered by their numbers, and a candidate comes before its release", () => {
  const ordered = [
    "<0.2.0",
    "0.9.0",
    "3.6.9",
    "3.6.10",
    "3.7.0-rc.2",
    "3.7.0-rc.10",
    "3.7.0",
    "3.10.0",
  ];
  expect(ordered.toReversed().sort(compareVersions)).toEqual(ordered);
  expect(compareVersions("3.7.0+a-b", "3.7.0")).toBe(0);
});

test("each node's zone and versions are in the health, the tables and the targets", async () => {
  const service = await startService();
  const { token, standBy, health } = await clusterOn(service, {
    a: { zone: "eu-west-1a", etcdVersion: "3.7.0" },
    b: { agentVersion: undefined, vitals: { version: "3.6.9" } },
  });
  await standBy("s", { zone: "eu-west-1b", agentVersion: "0.9.0", etcdVersion: "3.7.0" });
  const { members, versions } = await health();
  expect(members.map(({ zone, version, agentVersion }) => [zone, version, agentVersion])).toEqual([
    ["eu-west-1a", "3.6.10", "0.10.0"],
    [undefined, "3.6.9", "<0.2.0"],
    [undefined, "3.6.10", "0.10.0"],
    ["eu-west-1b", "3.7.0", "0.9.0"],
  ]);
  expect(versions).toEqual({
    etcd: ["3.6.9", "3.6.10", "3.7.0"],
    agent: ["<0.2.0", "0.9.0", "0.10.0"],
  });

  const status = (await muster(["status", token.url])).stdout;
  expect(status).toMatch(/^NAME +ZONE +ROLE +STATE +ETCD +AGENT +DB +LAST SIGN +URL$/m);
  expect(cellsOf(status, "b ").slice(0, 6)).toEqual([
    "b",
    "-",
    "follower",
    "up",
    "3.6.9",
    "<0.2.0",
  ]);
  expect(status).toMatch(/^s +eu-west-1b +standby +up +3.7.0 +0.9.0 /m);
  const shown = (await muster(["token", "show", token.url])).stdout;
  expect(shown).toMatch(/^MEMBER NOW +ZONE.*\na +eu-west-1a /m);
  expect(cellsOf(shown, "a ").slice(0, 4)).toEqual(["a", "eu-west-1a", "0.10.0", "3.6.10"]);
  expect(cellsOf(shown, "s ").slice(0, 4)).toEqual(["s", "eu-west-1b", "0.9.0", "3.7.0"]);
  const targets = await call(`${(await token.show()).readUrl}/prometheus`);
  expect(targets.body.map(({ labels }) => labels.zone)).toEqual([
    "eu-west-1a",
    undefined,
    undefined,
  ]);
});

test("a column that no row fills is left out", async () => {
  const service = await startService();
  await service.newToken(3);
  expect((await list(service)).stdout).toMatch(/^URL +STATE +MEMBERS +SINCE +HEALTH\n/);
  const { token } = await clusterOn(service);
  for (const command of [["status"], ["token", "show"]])
    expect((await muster([...command, token.url])).stdout).not.toContain("ZONE");
  expect(await list(service)).toMatchObject({
    stdout: expect.not.stringContaining("*"),
    stderr: "",
  });
});

test("a list marks the clusters that are behind, also in the middle of an upgrade", async () => {
  const service = await startService();
  const old = { agentVersion: undefined, vitals: { version: "3.6.9" } };
  const clusters = [
    await clusterOn(service),
    await clusterOn(service, { a: old, b: old, c: old }),
    await clusterOn(service, { c: { vitals: { version: "3.6.9" } } }),
    await clusterOn(service, { a: old, b: { agentVersion: "0.9.0" } }),
  ];
  const { stdout, stderr } = await list(service);
  expect(clusters.map(({ token }) => cellsOf(stdout, token.url).slice(-2))).toEqual([
    ["3.6.10", "0.10.0"],
    ["3.6.9*", "<0.2.0*"],
    ["3.6.9,3.6.10*", "0.10.0"],
    ["3.6.9,3.6.10*", "<0.2.0..0.10.0*"],
  ]);
  expect(stderr).toContain("* Behind");
  const { tokens } = JSON.parse((await list(service, "--json")).stdout);
  expect(tokens.find(({ url }) => url === clusters[2].token.url).health.versions).toEqual({
    etcd: ["3.6.9", "3.6.10"],
    agent: ["0.10.0"],
  });
});

test("a dead member and a standby that has gone do not hold a cluster back", async () => {
  const service = await startService();
  const old = { agentVersion: "0.3.0", vitals: { version: "3.6.1" } };
  const { beat, standBy, health } = await clusterOn(service, { c: old });
  await standBy("s", { agentVersion: "0.2.0", etcdVersion: "3.5.0" });
  expect((await health()).versions.agent).toEqual(["0.2.0", "0.3.0", "0.10.0"]);
  for (let time = 0; time <= deadAfter; time += 2 * tick) {
    await service.pass(2 * tick);
    await Promise.all(["a", "b"].map(beat));
  }
  expect(await health()).toMatchObject({
    versions: { etcd: ["3.6.10"], agent: ["0.10.0"] },
    members: [{}, {}, { state: "dead", agentVersion: "0.3.0" }],
  });
  const metrics = await allMetrics(service.origin);
  expect(metrics.match(/(?<=^muster_node_info.*member=")\w/gm)).toEqual(["a", "b"]);
  expect(metrics).toMatch(/^muster_cluster_oldest_version\{.*program="etcd"\} 3006010$/m);
});

test("a version is only text, and cannot stretch a table", async () => {
  const service = await startService();
  const version = `\u001b[2J"\n\\${"9".repeat(200)}`;
  const { token, standBy } = await clusterOn(service, { a: { vitals: { version } } });
  await standBy("s", { etcdVersion: version });
  await expect(standBy("s", { etcdVersion: "9".repeat(2000) })).rejects.toThrow("etcdVersion");
  const commands = [
    muster(["status", token.url]),
    muster(["token", "show", token.url]),
    list(service),
  ];
  for (const { stdout } of await Promise.all(commands)) {
    expect(stdout).toContain('\\u001b[2J"\\u000a\\999');
    expect(stdout).not.toContain("9".repeat(30));
  }
  expect(await allMetrics(service.origin)).toContain('[2J\\"\\n\\\\999');
});

test("the doctor's tables have zones and versions, within 100 columns", async () => {
  const service = await startService();
  const token = await service.newToken(1);
  const { beat } = await madeUpCluster(token, ["a"], await freePort());
  const report = async (zone) => {
    await beat("a", { ...current, zone });
    return (await muster(["doctor", token.url])).stdout;
  };
  expect(await report("b")).toMatch(
    /^NODE +VERDICT .* ZONE +ETCD +AGENT\na .* b +3.6.10 +0.10.0$/m,
  );
  expect(await report("northamerica-northeast1-a")).toMatch(
    /^NODE +VERDICT .* RUNNING\n.*\n\nNODE +ZONE +ETCD +AGENT\na +northamerica-northeast1-a +3.6.10 /m,
  );
});

test("a host without etcd is told the members' release, also when they are all gone", async () => {
  const service = await startService();
  const { token, standBy } = await clusterOn(service, { a: { vitals: { version: "3.6.9" } } });
  await standBy("s", { etcdVersion: "3.7.0" });
  const shown = async () => (await muster(["token", "show", token.url])).stdout;
  expect(await shown()).toContain("--etcd-version 3.6.10 ");
  await service.pass(2 * deadAfter);
  expect(await shown()).toContain("--etcd-version 3.6.10 ");
});
