import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { admissionTo } from "../../src/api/install-line.ts";
import { readSharedSettings } from "../../src/cli/run/shared-settings.ts";
import { call } from "../support/client.ts";
import { madeUpCluster } from "../support/fleet.ts";
import { startService } from "../support/service.ts";

async function scene() {
  const service = await startService();
  const cluster = await madeUpCluster(await service.newToken(3));
  const tell = (name, shared, more = {}) =>
    cluster.beat(name, { shared, mark: { term: 2, index: 5, secret: name.repeat(16) }, ...more });
  const notices = async () =>
    (await cluster.health()).notices.filter(({ code }) => code !== "unprotected");
  const codes = async () => (await notices()).map(({ code }) => code);
  return { service, cluster, tell, notices, codes };
}

const wordsOf = (command) =>
  execFileSync("sh", ["-c", `muster() { printf '%s\\n' "$@"; }; ${command}`], {
    env: { URL: "u", STORE: "/given" },
    encoding: "utf8",
  })
    .trimEnd()
    .split("\n");

test("commands for a new node have the members' flags as text, also when all are gone", async () => {
  const { service, cluster, tell } = await scene();
  const snapshotTo = `/mnt/it's $(here) "$URL" $&`;
  const shared = {
    ...{ snapshotTo, snapshotEvery: 90_000, snapshotKeep: 5, keepHistory: 7_200_000 },
    ...{ deadAfter: 1500, "quota-backend-bytes": "8000000000" },
  };
  for (const name of ["a", "b"]) await tell(name, shared);
  await tell("c", { ...shared, snapshotKeep: 9, "max-txn-ops": "1" });
  await service.pass(3_600_000);
  await cluster.standBy("a", { shared: {} });
  const flags = [
    ...["--snapshot-to", snapshotTo, "--snapshot-every", "90s", "--snapshot-keep", "5"],
    ...["--keep-history", "2h", "--dead-after", "1500ms", "--", "--quota-backend-bytes"],
    "8000000000",
  ];
  const nextIn = ({ problems }) => problems.find(({ member }) => member === "b").next;
  const view = await cluster.token.show();
  expect(wordsOf(nextIn(view.health))).toEqual(["run", "u", ...flags]);
  expect(admissionTo(view).flags).toEqual(flags);

  const { body } = await call(`${view.readUrl.replace(/^.*?(?=\/api)/, service.origin)}/health`);
  expect(JSON.stringify(body)).not.toContain("/mnt");
  expect(wordsOf(nextIn(body))).toEqual(["run", "u", ...flags.with(1, "/given")]);
});

test.for([
  ["its own address", (n) => ({ host: `10.0.0.${n}`, port: 2390 }), ["--probe-addr", ":2390"]],
  ["loopback", () => ({ host: "::1", port: 2390 }), ["--probe-addr", "[::1]:2390"]],
  ["its own port", (n) => ({ port: 2390 + n }), []],
])("a new node gets the balancer's names, if each probes at %s", async ([, addressOf, probe]) => {
  const { cluster, tell } = await scene();
  for (const [n, name] of ["a", "b", "c"].entries()) {
    const san = [`${name}.example`, "*.etcd.example", "fd00::1"];
    await tell(name, readSharedSettings({ probeAddr: addressOf(n), san }, new Map()));
  }
  const { nodeFlags } = await cluster.health();
  expect(nodeFlags).toEqual([...probe, "--san", "*.etcd.example,fd00::1"]);
});

test("the read URL tells that snapshots fail, and nothing of the store", async () => {
  const { service, cluster, tell } = await scene();
  const failure = "s3://hidden/etcd: getaddrinfo ENOTFOUND hidden.example.com";
  await tell("a", { snapshotTo: "s3://hidden/etcd" }, { snapshots: { failure } });
  await tell("b", {}, { snapshots: { isLocal: true, failure: "/hidden: there is no room" } });
  const { readUrl, health } = await cluster.token.show();
  expect(health.problems[0].message).toContain(failure);
  const { body } = await call(`${readUrl.replace(/^.*?(?=\/api)/, service.origin)}/health`);
  expect(JSON.stringify(body)).not.toContain("hidden");
  expect([...body.problems, ...body.notices]).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ code: "snapshot-failing", member: "a" }),
      expect.objectContaining({ code: "snapshots-skipped", member: "b" }),
    ]),
  );
});

test("only a member's own agent has a say in them", async () => {
  const { cluster, tell } = await scene();
  for (const name of ["a", "b", "c"]) await tell(name, {});
  const shared = { snapshotTo: "s3://elsewhere" };
  const mark = { term: 2, index: 5, secret: "another secret than its own" };
  await cluster.standBy("d", { shared, mark });
  await cluster.beat("a", { shared });
  await cluster.beat("b", { shared, mark });
  await cluster.beat("e", { shared, mark, memberId: cluster.memberOf("c").id });
  cluster.members.push(cluster.memberOf("f"));
  for (let count = 0; count < 2; count++) await tell("f", shared);
  expect((await cluster.token.show()).roster.members).toHaveLength(4);
  expect(JSON.stringify(await cluster.health())).not.toContain("elsewhere");
  // Once a member has listed it, it is one.
  await tell("a", {});
  await tell("f", shared);
  expect((await cluster.health()).nodeFlags).toEqual(["--snapshot-to", "s3://elsewhere"]);
  for (const odd of [{ snapshotTo: "--etcd=x" }, { snapshotTo: "/a\nb" }, { "max-txn-ops": "1;" }])
    await expect(tell("a", odd)).rejects.toThrow();
});

test("members that disagree about their store are named, and the cluster stays healthy", async () => {
  const { cluster, tell, notices, codes } = await scene();
  const local = { snapshots: { isLocal: true } };
  for (const name of ["a", "b"]) await tell(name, {}, local);
  expect(await codes()).toEqual(["snapshots-local-only"]);
  expect(wordsOf((await notices())[0].next)).toEqual(["run", "u", "--snapshot-to", "/given"]);
  // An agent of the first release has a store, and does not tell which.
  await cluster.beat("c", { snapshots: {} });
  expect(await codes()).toEqual([]);

  await tell("b", { snapshotTo: "off" });
  await tell("c", { snapshotTo: "s3://backups" }, { snapshots: {} });
  const [notice] = await notices();
  expect(notice.message).toContain("Unlike c, a has no --snapshot-to and b has them off");
  expect(wordsOf(notice.next)).toEqual(["run", "u", "--snapshot-to", "s3://backups"]);
  expect((await cluster.health()).status).toBe("healthy");
  for (const name of ["a", "b", "c"]) await tell(name, { snapshotTo: "off" });
  expect(await codes()).toEqual([]);
});

test("a default folder that fails is a notice, until that has ended the cluster's backups", async () => {
  const { cluster, codes } = await scene();
  const failing = { snapshots: { isLocal: true, failure: "no room" } };
  for (const name of ["a", "b", "c"]) await cluster.beat(name, failing);
  expect(await codes()).toEqual(Array(3).fill("snapshots-skipped"));
  expect(await cluster.codes()).toEqual([]);
  await cluster.beat("a", { snapshots: { isLocal: true, last: { at: 1, revision: 2 } } });
  expect(await cluster.codes()).toEqual([]);
  await cluster.beat("a", failing);
  expect(await cluster.codes()).toEqual(Array(3).fill("snapshot-failing"));
  expect(await codes()).toEqual([]);
});
