import { expect } from "vitest";
import { readMigrations } from "../../src/store/migrations.ts";
import { openStore } from "../../src/store/open.ts";
import { migratePostgres } from "../../src/store/postgres/migrate.ts";
import { withClient } from "../../src/store/postgres/pool.ts";
import { call, tokenAt } from "../support/client.ts";
import { emptyDatabase } from "../support/database.ts";
import { grpcClient, keyRange } from "../support/grpc.ts";
import { testWith } from "../support/programs.ts";
import { day, startService } from "../support/service.ts";

const test = testWith("postgres");

/** Replicas that start at the same moment on an empty database, and one token as each of them serves it. */
async function replicas(count = 2, options = {}) {
  const db = await emptyDatabase("postgres");
  const services = await Promise.all(
    Array.from({ length: count }, () => startService({ db, replicaPoll: day, ...options })),
  );
  const { name, key } = await services[0].newToken(3);
  return { db, services, tokens: services.map(({ origin }) => tokenAt(`${origin}/${name}`, key)) };
}

const node = (name) => ({ id: name, value: `${name}=http://${name}:1` });

test("a write on one replica wakes v2 and v3 watchers on another", async () => {
  const { services, tokens } = await replicas();
  const stream = grpcClient(services[1].grpcEndpoint).openStream();
  stream.watch(keyRange(`/_etcd/registry/${tokens[1].name}/members`, true), 2);
  const watch = await fetch(tokens[1].watchUrl(2));
  const { text } = await tokens[0].register(node("a"));
  expect(await watch.text()).toBe(text);
  await expect.poll(() => stream.values()).toEqual(["a=http://a:1"]);
  const second = await fetch(tokens[1].watchUrl(3));
  await call(tokens[0].api, { method: "DELETE", key: tokens[0].key });
  expect(await second.text()).toBe("");
});

test("racing replicas agree on one roster and one successor", async () => {
  const { tokens } = await replicas(4);
  const answers = await Promise.all(
    [..."abcdefghijkl"].map((name, index) => tokens[index % 4].register(node(name))),
  );
  expect(new Set(answers.map(({ body }) => body.node.createdIndex)).size).toBe(12);
  const first = answers
    .filter(({ body }) => body.node.createdIndex <= 4)
    .map(({ body }) => body.node.value[0]);
  for (const token of tokens)
    expect((await token.show()).founders.map(({ name }) => name).sort()).toEqual(first.sort());
  const successors = await Promise.all(tokens.map((token) => token.rotate()));
  expect(new Set(successors.map(({ name }) => name)).size).toBe(1);
});

test("a change with no notification is found by the slow poll", async () => {
  const { db, tokens } = await replicas(1, { replicaPoll: 100 });
  const watch = await fetch(tokens[0].watchUrl(2));
  await withClient(db, (client) => client.query("DELETE FROM muster_tokens"));
  expect(await watch.text()).toBe("");
});

test("a change made while the listener was cut off is found when it reconnects, and no notification holds a token", async () => {
  const db = `${await emptyDatabase("postgres")}&application_name=cut-me`;
  const service = await startService({ db, replicaPoll: day });
  const token = await service.newToken();
  await withClient(db, async (client) => {
    const payloads = [];
    await client
      .on("notification", ({ payload }) => payloads.push(payload))
      .query("LISTEN muster_tokens");
    await token.register("a");
    await expect.poll(() => payloads.join()).toMatch(/^[\d,]+$/);
    const watch = await fetch(token.watchUrl(3));
    await client.query("DELETE FROM muster_tokens");
    await client.query(
      "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'cut-me' AND pid <> pg_backend_pid()",
    );
    expect(await watch.text()).toBe("");
  });
});

test("sweeps may run at once, and spare a token that is watched on another replica", async () => {
  const { services, tokens } = await replicas(3, { replicaPoll: 50 });
  for (let count = 0; count < 120; count++) await services[count % 3].newToken();
  await fetch(tokens[0].watchUrl(2));
  for (const service of services) await service.pass(8 * day);
  await expect
    .poll(async () => (await tokens[1].show()).expiresAt)
    .toBe("2030-01-16T00:00:00.000Z");
  await Promise.all(services.slice(1).map((service) => service.sweep()));
  expect(await services[0].store.countByState()).toMatchObject({ unused: 1, expired: 120 });
});

test("a migration that fails leaves nothing, and a newer database is refused", async () => {
  const db = await emptyDatabase("postgres");
  const shipped = readMigrations("postgres");
  await expect(
    migratePostgres(db, [
      ...shipped,
      { version: 999, sql: "CREATE TABLE half (a int); SELECT 1 / 0" },
    ]),
  ).rejects.toThrow("zero");
  await migratePostgres(db, [...shipped, { version: 999, sql: "CREATE TABLE half (a int)" }]);
  await expect(openStore(db)).rejects.toThrow(/newer Muster \(format 999/);
});
