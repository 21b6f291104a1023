import { join } from "node:path";
import { expect } from "vitest";
import { idToDecimal } from "../../src/etcd/ids.ts";
import { at, expectWhole, makeSite, specs, write } from "../doctor/plan/site.ts";
import { call } from "../support/client.ts";
import { etcdNodes } from "../support/etcd.ts";
import { dirsOf, doctor, follow, operatorShell } from "../support/operator.ts";
import { until } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { formStatic, leaderFirst } from "../support/scenes.ts";

const test = testWith("etcd-3.6");
const smallQuota = "--quota-backend-bytes=2000000";
const gateway = (node, path, json) =>
  call(`${node.clientUrl}/v3/${path}`, { method: "POST", json });
const codesOf = ({ findings }) => findings.map(({ code }) => code);

/** Overwrites one key until etcd raises NOSPACE, so a compaction frees nearly all of the db. */
async function fillUp(node) {
  const put = { key: btoa("big"), value: btoa("x".repeat(50_000)) };
  await until(async () => /space exceeded/.test((await gateway(node, "kv/put", put)).text));
  await until(async () => /NOSPACE/.test(await node.ctl("alarm", "list")));
}

async function fullSite(...names) {
  const site = await makeSite("3.6");
  site.etcdFlags.push(smallQuota);
  const nodes = await site.nodes(...names);
  await site.boot(nodes);
  const keys = await write(nodes[0], "a", "b");
  await fillUp(nodes[0]);
  return { site, nodes, keys };
}

test("the doctor reports a full cluster, and its steps make it take writes again", async () => {
  const nodes = await etcdNodes("3.6", 3);
  await formStatic(nodes, smallQuota);
  await fillUp(nodes[0]);

  const report = await doctor(at(nodes[0]));
  expect(codesOf(report)).toContain("alarm-nospace");
  expect(report).toMatchObject({
    code: 1,
    nodes: Array(3).fill({ verdict: "keep", reason: "out-of-space" }),
  });
  const commands = report.nodes[0].steps.flatMap(({ command }) => command ?? []);
  expect(commands.join("\n")).toMatch(/compact.*defrag.*disarm/s);
  const shell = operatorShell("3.6");
  for (const command of commands) await shell.run(command);

  for (const node of nodes) await node.ctl("put", "after", node.name);
  expect(await nodes[0].ctl("alarm", "list")).toBe("");
  expect(await nodes[0].keys()).toEqual(["after", "big", "probe"]);
  expect((await doctor(at(nodes[0]))).code).toBe(0);
});

test("a member of a full cluster can be replaced", async () => {
  const { site, nodes, keys } = await fullSite("n1", "n2", "n3");
  const { memberId } = await nodes[2].cluster();
  await nodes[2].kill();
  await nodes[0].keys();

  await site.follow(await site.plan("replace", at(nodes[0]), "--member=n3"));
  const after = await nodes[2].cluster();
  expect(after.memberId).not.toBe(memberId);
  expect(after.members).toMatchObject(nodes.map(({ name }) => ({ name, isLearner: false })));
  expect(await nodes[2].keys("k/")).toEqual(keys);
});

test("a snapshot of a full cluster is restored to one that takes writes", async () => {
  const { site, nodes, keys } = await fullSite("n1", "n2");
  const file = join(site.home, "full.db");
  await nodes[0].ctl("snapshot", "save", file);
  for (const node of nodes) await node.kill();

  await site.follow(await site.plan("restore", `--snapshot=${file}`, specs(nodes)));
  for (const node of nodes)
    expect(await node.tryCtl("put", "after", "1")).toMatchObject({ code: 0 });
  await expectWhole(nodes, keys);
});

test("the doctor names a corrupt member, and its steps replace it", async () => {
  const nodes = await etcdNodes("3.6", 3);
  await formStatic(nodes);
  const keys = await write(nodes[0], "a");
  const [leader, corrupt] = await leaderFirst(nodes);
  const { memberId } = await corrupt.cluster();
  const alarm = { action: "ACTIVATE", alarm: "CORRUPT", memberID: idToDecimal(memberId) };
  await gateway(leader, "maintenance/alarm", alarm);
  expect((await leader.tryCtl("put", "refused", "1")).stderr).toContain("corrupt cluster");

  const report = await doctor(at(leader), ...dirsOf(nodes));
  expect(codesOf(report)).toContain("alarm-corrupt");
  const judged = report.nodes.find((node) => node.memberId === memberId);
  expect([report.code, judged.verdict, judged.reason]).toEqual([
    1,
    "backup-then-wipe",
    "corrupt-member",
  ]);
  expect(report.nodes.filter((node) => node !== judged)).toMatchObject(
    Array(2).fill({ verdict: "keep" }),
  );

  await follow(operatorShell("3.6"), judged.steps, corrupt);
  await expectWhole(nodes, keys);
  expect((await corrupt.cluster()).memberId).not.toBe(memberId);
});
