import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { adminKey } from "../support/client.ts";
import { until } from "../support/processes.ts";
import { interval, proxyTo, quietFleet, reportSteadily } from "./fleet.ts";
import { cpuOf, diskWritesOf, memoryOf, repeatFor, report } from "./meter.ts";
import { muster } from "./servers.ts";
import { bootstrap, clientOf } from "./workloads.ts";

const clusters = Number(process.env.BENCH_CLUSTERS ?? 10_000);

/** Twenty bootstraps a second, one at a time, for as long as it takes to save every pulse. */
async function sample(server, tally = { answered: 0 }) {
  const client = clientOf(server);
  const times = [];
  let megabytes = 0;
  const { answered } = tally;
  const [cpu, bytes, start] = [cpuOf(server.pids), diskWritesOf(server.pids), performance.now()];
  while (performance.now() - start < 3 * interval) {
    const [begin, pause] = [performance.now(), sleep(50)];
    await bootstrap(client);
    times.push(performance.now() - begin);
    megabytes = Math.max(megabytes, memoryOf(server.pids) / 1024);
    await pause;
  }
  const took = performance.now() - start;
  times.sort((a, b) => a - b);
  return {
    "Heartbeats /s": ((tally.answered - answered) / took) * 1000,
    Cores: (cpuOf(server.pids) - cpu) / took / 1000,
    "Peak MB": megabytes,
    "Disk KiB/s": (diskWritesOf(server.pids) - bytes) / took / 1.024,
    "Bootstrap p50 ms": times[Math.floor(times.length / 2)],
    "p99 ms": times[Math.floor(times.length * 0.99)],
  };
}

test("a whole fleet at the default interval", async () => {
  // The end of a grace period is news to the agents, and must not fall into the run.
  const flags = ["--grace", "1s"];
  const server = await muster(flags);
  const client = clientOf(server);
  const healthy = async () =>
    (await client.send("/api/v1/tokens?limit=1", { key: adminKey })).body.clusters.healthy;
  await repeatFor(4, 4, () => bootstrap(client));
  const rows = [{ Agents: "None", ...(await sample(server)) }];

  const agents = await quietFleet(server, clusters, { proxy: proxyTo(server.origin) });
  const { tally, stop } = reportSteadily(agents);
  const settle = () =>
    until(
      async () => {
        const before = { ...tally };
        await sleep(2000);
        const isQuiet = tally.quiet - before.quiet > 0.19 * agents.length;
        return isQuiet && tally.skipped === before.skipped && (await healthy()) === clusters;
      },
      "a quiet fleet",
      400_000,
    );
  await settle();
  await sleep(interval);
  const { failed, skipped } = tally;
  rows.push({ Agents: "Through a proxy", ...(await sample(server, tally)) });
  expect(tally).toMatchObject({ failed, skipped });
  expect(await healthy()).toBe(clusters);

  const proxy = agents[0].proxy;
  for (const agent of agents) agent.proxy = undefined;
  await sleep(2 * interval);
  rows.push({ Agents: "Direct", ...(await sample(server, tally)) });
  report(`${clusters} clusters of five, on SQLite`, rows);
  expect(tally).toMatchObject({ failed, skipped });
  expect(await healthy()).toBe(clusters);

  for (const agent of agents) agent.proxy = proxy;
  await server.process.kill();
  await sleep(6 * interval);
  const start = performance.now();
  await server.start();
  await settle();
  stop();
  report("After a kill of the service, and a minute without it", [
    { "Seconds until all are healthy and quiet": (performance.now() - start) / 1000 },
  ]);
});
