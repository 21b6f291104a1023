import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { sharing, whyKeepAway } from "../../src/agent/report/readiness.ts";
import { findListener } from "../../src/etcd/listen.ts";
import { liveCluster, member, tokenView } from "../support/made-up.ts";

const [a, b, c] = ["a", "b", "c"].map((name) => member(name));
const alarmed = (kind) => ({
  survey: { probes: [{ status: { memberId: "a", alarms: [{ kind, memberId: "b" }] } }] },
});
const drained = (name, more = {}) => ({ view: tokenView({ drain: { name }, ...more }) });
const leaving = (...left) => ({ view: tokenView({ left }) });

test.for([
  ["a healthy voter", {}, {}, undefined],
  ["no service", { view: null }, {}, undefined],
  ["NOSPACE", alarmed("NOSPACE"), {}, undefined],
  ["CORRUPT", alarmed("CORRUPT"), {}, "the CORRUPT alarm is raised"],
  ["its drain", drained("a"), {}, "the member is drained"],
  ["another's drain", drained("b"), {}, undefined],
  ["a drain in another cluster", drained("a", { clusterId: "c2" }), {}, undefined],
  ["its leave", leaving(a), {}, "the member is leaving"],
  ["a mark on every voter", leaving(a, b, c), {}, undefined],
  ["the last voter's leave", { ...leaving(a), cluster: liveCluster([a]) }, {}, undefined],
  ["an old copy", { missedMark: {} }, {}, "etcd may run on an old copy of its data"],
  ["a start that no turn has seen", { state: "stopped" }, {}, "etcd is starting"],
  ["a stop", {}, { etcd: "stopping" }, "etcd is stopping"],
  ["a wait for the lease to defragment", {}, { decision: { kind: "defragment" } }, undefined],
  ["defragmenting", {}, { isDefragmenting: true }, "the member is being defragmented"],
  [
    "a reason with the token in it",
    {},
    { etcd: "ended", decision: { kind: "recover", reason: "http://muster/t" } },
    "etcd is not running (recover)",
  ],
])("readiness with %s", ([_, facts, standing, cause]) => {
  const healthy = {
    ...{ state: "running", memberId: "a", clusterId: "c1", record: null, view: tokenView() },
    ...{ cluster: liveCluster([a, b, c]), survey: { probes: [] } },
  };
  const usual = { decision: { kind: "supervise" }, etcd: "running", isDefragmenting: false };
  expect(whyKeepAway({ ...usual, ...standing, facts: { ...healthy, ...facts } })).toBe(cause);
});

test("probes share a slow read, and one that has just ended", async () => {
  let reads = 0;
  const read = sharing(200, () => sleep(400, ++reads));
  expect(await Promise.all([read(), sleep(250).then(read)])).toEqual([1, 1]);
  expect(await read()).toBe(1);
  await sleep(250);
  expect(await read()).toBe(2);
});

test.for([
  [undefined, "http://10.0.0.1:2381", true],
  ["10.0.0.1", "http://0.0.0.0:2381", true],
  ["127.0.0.1", "http://localhost:2381", true],
  ["::1", "http://10.0.0.1:1,https://[::1]:2381", true],
  ["10.0.0.1", "http://127.0.0.1:2381", false],
  [undefined, "http://10.0.0.1:2382", false],
])("port 2381 on %s is in the way of etcd's %s: %s", ([host, urls, clashes]) => {
  const settings = new Map([["listen-metrics-urls", urls]]);
  expect(findListener(settings, { host, port: 2381 }) !== undefined).toBe(clashes);
});
