import { once } from "node:events";
import { connect } from "node:net";
import { expect } from "vitest";
import { rosterIs, startAgent } from "../support/agents.ts";
import { etcdNodes } from "../support/etcd.ts";
import { serve } from "../support/muster.ts";
import { start, until } from "../support/processes.ts";
import { pathOf, testWith } from "../support/programs.ts";
import { startProxy } from "../support/proxy.ts";
import { freePort } from "../support/scratch.ts";
import { LightConnection, methodOf } from "./light-grpc.ts";
import { cpuOf, ownMemoryOf, repeatFor, report, seconds } from "./meter.ts";

const [range, put, watch] = [
  methodOf("KV", "Range"),
  methodOf("KV", "Put"),
  methodOf("Watch", "Watch"),
];
const [small, large] = [Buffer.from("small"), Buffer.from("large")];
const value = Buffer.alloc(256, "v");

/** Each of `workers` makes one call after another, and they share the connections. */
const calls = (count, workers, method, request) => (open) => {
  const connections = Array.from({ length: count }, open);
  return { workers, step: (turn) => connections[turn % count].call(method, request) };
};

/** One write after another, each of which has ended when every watch has seen it. */
const watches = (count) => async (open) => {
  const [key, writer] = [Buffer.from(String(Math.random())), open()];
  let [seen, allHaveSeen] = [0, () => {}];
  const afterAll = () =>
    new Promise<void>((resolve) => {
      [seen, allHaveSeen] = [0, resolve];
    });
  const created = afterAll();
  for (let each = 0; each < count; each++)
    open()
      .follow(watch, { createRequest: { key } }, () => void (++seen === count && allHaveSeen()))
      .catch(() => {});
  await created;
  return { workers: 1, step: () => Promise.all([afterAll(), writer.call(put, { key, value })]) };
};

// A leader answers sooner, so each member gets as many connections.
const workloads = {
  "Reads, 64 at once on 6 connections": calls(6, 64, range, { key: small }),
  "Reads, 64 at once on 64 connections": calls(64, 64, range, { key: small }),
  "Reads, one at a time": calls(3, 1, range, { key: small }),
  "Writes, 64 at once on 6 connections": calls(6, 64, put, { key: small, value }),
  "Reads of 100 KB, 3 at once": calls(3, 3, range, { key: large }),
  "Writes that 1,000 watches see, on 1,000 connections": watches(1000),
};

async function startGateway(endpoints) {
  const port = await freePort();
  const flags = ["--endpoints", endpoints.join(), "--listen-addr", `127.0.0.1:${port}`];
  const process = start(pathOf("etcd-3.7"), ["gateway", "start", ...flags]);
  await until(() => once(connect(port, "127.0.0.1").end(), "connect").catch(() => false));
  return { process, address: `127.0.0.1:${port}` };
}

/** The two take turns of half a second, so that a change in the machine's speed falls on both alike. */
async function compare(proxies, prepare) {
  const opened = [];
  const contenders = [];
  for (const { address, process } of proxies) {
    const work = await prepare(
      () => opened[opened.push(new LightConnection(address, 2 ** 24)) - 1],
    );
    await repeatFor(2, work.workers, work.step);
    contenders.push({ ...work, pid: process.pid, cpu: cpuOf([process.pid]), times: [], time: 0 });
  }
  for (let turn = 0; turn < seconds * 2; turn++)
    for (const each of contenders) {
      const startedAt = performance.now();
      await repeatFor(0.5, each.workers, async (count) => {
        const since = performance.now();
        await each.step(count);
        each.times.push(performance.now() - since);
      });
      each.time += (performance.now() - startedAt) / 1000;
    }
  const results = contenders.map(({ pid, cpu, times, time }) => ({
    rate: times.length / time,
    p99: times.sort((a, b) => a - b)[Math.floor(times.length * 0.99)],
    cpu: (cpuOf([pid]) - cpu) / times.length,
    memory: ownMemoryOf(pid) / 1000,
  }));
  for (const connection of opened) connection.close();
  return results;
}

testWith("etcd-3.7")("muster proxy beside etcd gateway", async () => {
  const token = await (await serve()).newToken(3);
  const nodes = await etcdNodes("3.7", 3);
  for (const node of nodes) startAgent(node, token.url, ["--dead-after", "5m"]);
  await rosterIs(token, nodes);
  const endpoints = nodes.map(({ clientUrl }) => new URL(clientUrl).host);
  await nodes[0].ctl("put", small, value);
  await nodes[0].ctl("put", large, "v".repeat(100_000));
  const proxy = await startProxy((await token.show()).readUrl);
  await expect.poll(proxy.members).toEqual(nodes.map(({ name }) => name));
  const gateway = await startGateway(endpoints);
  const rows = [];
  for (const [work, prepare] of Object.entries(workloads)) {
    const [ours, theirs] = await compare([proxy, gateway], prepare);
    const both = (name) =>
      [ours, theirs].map((each) => Number(each[name].toPrecision(3))).join(" / ");
    rows.push({
      ...{ Work: work, "A second": both("rate"), Ratio: ours.rate / theirs.rate },
      ...{ "p99 ms": both("p99"), "CPU µs": both("cpu"), "Memory MB": both("memory") },
    });
  }
  report("muster proxy / etcd gateway", rows);
});
