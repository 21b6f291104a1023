import { once } from "node:events";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { memoryOf, report } from "./meter.ts";
import { muster, original } from "./servers.ts";
import { clientOf } from "./workloads.ts";

async function inBatches(items, task) {
  const results = [];
  for (let start = 0; start < items.length; start += 50)
    results.push(...(await Promise.all(items.slice(start, start + 50).map(task))));
  return results;
}

/** Two nodes wait on each token, each on its own connection, until the third comes. */
async function holdAndWake(label, startServer, count) {
  const server = await startServer();
  const client = clientOf(server);
  const tokens = await inBatches(Array.from({ length: count / 2 }), async () => {
    const token = await client.mint();
    await client.register(token, "a");
    return { ...token, index: (await client.register(token, "b")).body.node.createdIndex };
  });
  // The original forgets old indexes, so its watches start from its newest.
  const newest = Math.max(...tokens.map(({ index }) => index));
  const before = memoryOf(server.pids);
  const waiters = await inBatches([...tokens, ...tokens], async ({ path }) => {
    const socket = connect(new URL(server.origins[0]).port, "127.0.0.1").setEncoding("utf8");
    socket.write(
      `GET ${path}?wait=true&recursive=true&waitIndex=${newest + 1} HTTP/1.1\r\nHost: localhost\r\n\r\n`,
    );
    await once(socket, "connect");
    return {
      socket,
      woken: new Promise((resolve) =>
        socket.on("data", (text) => text.includes("c=http") && resolve(true)),
      ),
    };
  });
  await sleep(3000);
  const held = memoryOf(server.pids);
  const start = performance.now();
  await inBatches(tokens, (token) => client.register(token, "c"));
  expect(await Promise.all(waiters.map(({ woken }) => woken))).toHaveLength(count);
  const took = (performance.now() - start) / 1000;
  for (const { socket } of waiters) socket.destroy();
  await server.stop();
  return {
    Server: label,
    Waiters: count,
    "KB each": (held - before) / count,
    "MB in all": held / 1024,
    "Seconds to wake all": took,
  };
}

test("waiting nodes", async () => {
  const patient = () => muster(["--poll-timeout", "10m"]);
  report("Waiting nodes", [
    await holdAndWake("Original", original, 5000),
    await holdAndWake("Muster", patient, 5000),
    await holdAndWake("Muster", patient, 15_000),
  ]);
});
