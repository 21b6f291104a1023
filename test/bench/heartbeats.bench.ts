import { expect, test } from "vitest";
import { released, releasedCli } from "../support/release.ts";
import { quietFleet, reportInBursts } from "./fleet.ts";
import { cpuOf, diskWritesOf, report } from "./meter.ts";
import { muster, musterOnPostgres } from "./servers.ts";

const clusters = 500;

async function costOf(startServer, count, shape, rounds, pace?) {
  const server = await startServer();
  const agents = await quietFleet(server, count, shape);
  await reportInBursts(agents, Math.ceil(5000 / agents.length), 0);
  const [cpu, bytes] = [cpuOf(server.pids), diskWritesOf(server.pids)];
  const sent = await reportInBursts(agents, rounds, pace);
  const cost = {
    "CPU µs": (cpuOf(server.pids) - cpu) / sent,
    "Disk KiB": (diskWritesOf(server.pids) - bytes) / sent / 1024,
  };
  await server.stop();
  expect(cost["CPU µs"]).toBeGreaterThan(0);
  return cost;
}

test.for([
  ["SQLite", (options) => muster([], undefined, options)],
  ["PostgreSQL", (options) => musterOnPostgres(1, options)],
])("a quiet fleet beside the release, on %s", async ([database, start]) => {
  const command = [process.execPath, await releasedCli()];
  const rows = [];
  for (const Service of [released, "This"]) {
    const startService = () => start(Service === "This" ? {} : { command });
    const cost = await costOf(startService, clusters, {}, 3);
    rows.push({ Service, ...cost });
  }
  report(`One heartbeat, of ${clusters} clusters of five on ${database}`, rows);
});

test("by size and history", async () => {
  const rows = [];
  for (const [count, size, resets] of [
    [50, 5, 0],
    [50, 5, 16],
    [5, 51, 0],
    [1, 255, 0],
  ]) {
    const cost = await costOf(muster, count, { size, resets }, 12, 0);
    rows.push({ Members: size, "Earlier lives": resets, "CPU µs": cost["CPU µs"] });
  }
  report("One heartbeat, by its cluster", rows);
});
