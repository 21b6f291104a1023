import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { agentCluster, etcdPidOf, rosterIs } from "../support/agents.ts";
import { call, tokenAt } from "../support/client.ts";
import { listOf } from "../support/heavy-tokens.ts";
import { serve } from "../support/muster.ts";
import { oddCluster, oddities, sendOddCluster } from "../support/odd-tokens.ts";
import { until } from "../support/processes.ts";

const seed = Number(process.env.TEST_SEED ?? Math.floor(Math.random() * 2 ** 31));
/** 255 is the most that the limits allow, and takes minutes. */
const size = Number(process.env.TEST_TOKEN_SIZE ?? 24);
/** Another build, such as the last release's. */
const cli = process.env.TEST_CLI;

/** Runs a step over and over, until the function that it returns is called. */
function keep(step) {
  let isOver = false;
  const done = (async () => {
    while (!isOver) await step();
  })();
  const stop = () => {
    isOver = true;
    return done;
  };
  onTestFinished(stop);
  return stop;
}

function loseMachine(node) {
  const pid = etcdPidOf(node);
  for (const each of [node.process.pid, pid]) process.kill(each, "SIGKILL");
}

const deathsOn = async (token) =>
  (await token.timeline()).map(({ message }) => message).filter((text) => /is dead/.test(text));

test("a cluster heals while its service is stopped for 4 s again and again, and nobody else is called dead", async () => {
  const { service, token, nodes, run, expectWhole } = await agentCluster("3.6", 3, 4, { cli });
  const [lost, ...rest] = nodes;
  const replicas = [service];
  if (process.env.TEST_DATABASE === "postgres") replicas.push(await serve([], { db: service.db }));
  const views = replicas.map(({ origin }) => tokenAt(`${origin}/${token.name}`));
  const signal = (name) => replicas.map((each) => process.kill(each.process.pid, name));
  run(nodes[3]);
  await until(async () => (await token.show()).agents.length === 4, "the standby");
  const calledDead = new Set();
  let stalls = 0;
  const stopStalling = keep(async () => {
    signal("SIGSTOP");
    if (stalls++ === 0) loseMachine(lost);
    // These wait in the queue with the heartbeats, and may be served first.
    const shown = Promise.all(views.map((view) => view.show()));
    await sleep(4000);
    signal("SIGCONT");
    for (const { health } of await shown)
      for (const { name, state } of health.members)
        if (state === "dead" && name) calledDead.add(name);
    await sleep(2000);
  });
  await rosterIs(token, rest);
  await stopStalling();
  expect(stalls).toBeGreaterThan(1);
  expect([...calledDead].filter((name) => name !== lost.name)).toEqual([]);
  expect(await deathsOn(token)).toEqual([`${lost.name} is dead`]);
  await expectWhole(rest);
}, 240_000);

test(`a bystander's bootstraps and healing keep their pace beside odd tokens (TEST_SEED=${seed})`, async () => {
  let state = seed;
  const random = () => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return state / 2 ** 32;
  };
  const { service, token, nodes, run, expectWhole } = await agentCluster("3.6", 3, 4, { cli });
  const requests = [];
  for (const _ of [1, 2]) {
    const odd = oddities.filter(() => random() < 0.4);
    // Few agents make up for their number by their length.
    const cluster = oddCluster(size, odd, Math.min(1024, Math.floor(24_000 / size)));
    const stranger = tokenAt((await call(`${service.origin}/new?size=${size}`)).text);
    await sendOddCluster(stranger, cluster);
    const { readUrl } = await stranger.show();
    requests.push(
      ...[stranger.api, `${stranger.api}/diagnosis`, `${readUrl}/health`, stranger.url].map(
        (url) => [url],
      ),
      [`${stranger.api}/heartbeat`, { method: "POST", json: cluster.beats[0] }],
    );
  }

  async function bootstrapTime() {
    const times = [];
    for (const _ of Array(9)) {
      const start = performance.now();
      const own = await service.newToken(3);
      await own.fill("a", "b", "c");
      expect(await own.names()).toEqual(["a", "b", "c"]);
      times.push(performance.now() - start);
    }
    return times.sort((a, b) => a - b)[4];
  }
  async function floodTime(clients) {
    const statuses = new Set();
    const stops = listOf(clients, () =>
      keep(async () => {
        const [url, { method, json } = {}] = requests[Math.floor(random() * requests.length)];
        const headers = { "Content-Type": "application/json" };
        const answer = await fetch(url, { method, headers, body: JSON.stringify(json) });
        await answer.arrayBuffer();
        statuses.add(answer.status);
      }),
    );
    await until(() => statuses.size > 0, "the flood");
    const stop = () => Promise.all(stops.map((each) => each()));
    return { time: await bootstrapTime(), statuses, stop };
  }

  // One client takes what CPU it can too, so the two differ only in how many wait ahead.
  const one = await floodTime(1);
  await one.stop();
  const many = await floodTime(100);
  expect(many.time).toBeLessThan(5 * one.time + 100);

  const [lost, ...rest] = nodes;
  run(nodes[3]);
  await until(async () => (await token.show()).agents.length === 4, "the standby");
  loseMachine(lost);
  const lostAt = performance.now();
  await until(async () => (await deathsOn(token)).length > 0, "the death");
  // It is due after 3 s, and the watchdog looks each second.
  expect(performance.now() - lostAt).toBeLessThan(8000 + 10 * one.time);
  await rosterIs(token, rest);
  await many.stop();
  expect([...many.statuses].filter((status) => status >= 500)).toEqual([]);
  expect(await deathsOn(token)).toEqual([`${lost.name} is dead`]);
  await expectWhole(rest);
}, 900_000);
