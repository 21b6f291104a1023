import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { noCluster } from "../../src/cluster/cluster.ts";
import { settle } from "../../src/cluster/settle.ts";
import { putEntry } from "../../src/discovery/entries/put.ts";
import { createToken, stateOf } from "../../src/discovery/token.ts";
import { readMigrations } from "../../src/store/migrations.ts";
import { openStore } from "../../src/store/open.ts";
import { migratePostgres } from "../../src/store/postgres/migrate.ts";
import { withClient } from "../../src/store/postgres/pool.ts";
import { openSqliteFile } from "../../src/store/sqlite/file.ts";
import { adminKey, apiAs, newTeam, peer } from "../support/client.ts";
import { emptyDatabase, ownPostgres } from "../support/database.ts";
import { heaviestToken, largestCluster } from "../support/heavy-tokens.ts";
import { until } from "../support/processes.ts";
import { day, minute, policy } from "../support/service.ts";
import { memoryOf, repeatFor, report, seconds } from "./meter.ts";
import { muster } from "./servers.ts";
import { bootstrap, clientOf } from "./workloads.ts";

const sizes = (process.env.BENCH_TOKENS ?? "100000,1000000").split(",").map(Number);
const team = "team";
const now = Date.now();
const nameOf = (number) => createHash("md5").update(String(number)).digest("hex");

/**
 * The rows of format 2 that a hundred tokens in turn are copies of, with `@name` and `@time` to fill in. A tenth are
 * complete and have had agents, a tenth are stuck, and the rest are unused and due to expire. A tenth of each are a team's.
 */
function patterns() {
  const withMembers = (names, at) =>
    names.reduce(
      (token, name) => {
        const { id, value } = peer(name, "seed");
        return putEntry(
          token,
          { key: id, value, prevExist: false, source: "127.0.0.1", protocol: "v2", spellings: [] },
          { now: at, policy },
        ).token;
      },
      createToken({ id: "@name", minted: true, keyHash: null, size: 3 }, at),
    );
  return Array.from({ length: 100 }, (_, place) => {
    const review = { status: place === 50 ? "degraded" : "healthy", dueAt: null, deadIds: [] };
    const kind = [
      { ...withMembers(["a", "b", "c"], now), crew: { agents: [], left: [], review } },
      withMembers(["a"], now - 10 * minute),
      withMembers([], now - 8 * day),
    ][Math.min(place % 10, 2)];
    const { id, ...token } = {
      ...kind,
      name: "@name",
      readId: "@name",
      ...(place < 10 && { owner: team }),
    };
    const document = JSON.stringify({ ...token, usedAt: "@time", changedAt: "@time" });
    return {
      place,
      state: stateOf(token),
      at: token.usedAt,
      document: document.replaceAll('"@time"', "@time"),
    };
  });
}

async function fillSqlite(count) {
  const db = await emptyDatabase("sqlite");
  const file = openSqliteFile(db, readMigrations("sqlite").slice(0, 2));
  file.db.pragma("cache_size = -500000");
  const insert = file.db.prepare(
    "INSERT INTO tokens (name, state, pinned, used_at, changed_at, document) VALUES (?, ?, 0, ?, ?, ?)",
  );
  const rows = patterns();
  file.db.transaction(() => {
    for (let number = 0; number < count; number++) {
      const { state, at, document } = rows[number % rows.length];
      const [name, time] = [nameOf(number), at - Math.floor((count - number) / 1000)];
      const filled = (text) => text.replaceAll("@name", name).replaceAll("@time", time);
      insert.run(name, state, time, time, filled(document));
    }
  })();
  file.close();
  return { db, stop() {} };
}

async function fillPostgres(count) {
  const { url, stop } = await ownPostgres();
  await migratePostgres(url, readMigrations("postgres").slice(0, 2));
  await withClient(url, (client) =>
    client.query(
      `INSERT INTO muster_tokens (name, state, pinned, used_at, changed_at, document, revision)
       SELECT name, state, 0, time, time, replace(replace(document, '@name', name), '@time', time::text), 1
       FROM generate_series(0, $1 - 1) AS number
       JOIN json_to_recordset($2) AS pattern (place int, state text, at bigint, document text) ON place = number % 100,
       LATERAL (SELECT md5(number::text) AS name, at - ($1 - number) / 1000 AS time) AS own ORDER BY number`,
      [count, JSON.stringify(patterns())],
    ),
  );
  return { db: url, stop };
}

async function timeOf(task) {
  const start = performance.now();
  await task();
  return performance.now() - start;
}

const percentile = (times, share) =>
  times.toSorted((a, b) => a - b)[Math.floor(times.length * share)];

const listQueries = [
  "",
  "state=complete",
  "search=a",
  "search=b&state=forming",
  "search=f&state=rotated",
  "search=b.example",
  "search=nobody",
  "stuck=true",
  "health=degraded",
];

async function sample(db, count, isSweeping) {
  // They must fall due once the service runs, or they would get their lifetime again.
  const minAge = `${Math.round((Date.now() - now + 8 * day) / 1000) + 6}s`;
  const server = await muster(["--gcfreq", isSweeping ? "2s" : "24h", "--minage", minAge], db);
  const client = clientOf(server);
  const list = async (query = "", key = adminKey) => {
    const { body } = await client.send(`/api/v1/tokens?${query}`, { key });
    expect(body.tokens).toBeDefined();
    return body;
  };
  // The first, as a slow count is used again.
  const metrics = await timeOf(async () =>
    expect(await (await fetch(`${server.origin}/metrics`)).text()).toContain(
      `muster_stuck_tokens ${count / 10}\n`,
    ),
  );
  const [bootstraps, reads] = [[], []];
  const load = (duration) =>
    repeatFor(duration, 4, async (turn) => {
      bootstraps.push(await timeOf(() => bootstrap(client)));
      const name = nameOf(((turn * 7919) % (count / 10)) * 10);
      reads.push(await timeOf(() => client.send(`/${name}`)));
    });
  await load(2);
  if (isSweeping) await until(async () => (await list()).counts.expired > 0);
  for (const times of [bootstraps, reads]) times.length = 0;
  await load(Math.min(seconds, 4));
  const { counts } = await list();
  // The sweep must have been running the whole time.
  if (isSweeping) expect(counts.expired).toBeLessThan(count * 0.8);
  const megabytes = memoryOf(server.pids) / 1024;
  const timeList = async (query, key?) => {
    const times = [];
    while (times.length < 3) times.push(await timeOf(() => list(query, key)));
    return percentile(times, 0.5);
  };
  const lists = [];
  for (const query of listQueries) lists.push(await timeList(query));
  const teamList = await timeList("", (await newTeam(server.origin, team)).key);
  await apiAs(server.origin, adminKey).send("DELETE", `/keys/${team}`);
  await server.stop();
  return {
    Tokens: count,
    Sweep: isSweeping ? "running" : "idle",
    "Bootstrap p50 ms": percentile(bootstraps, 0.5),
    "p99 ms": percentile(bootstraps, 0.99),
    "Old token's read p50 ms": percentile(reads, 0.5),
    "Counts ms": metrics,
    "First page ms": lists[0],
    "Slowest list ms": Math.max(...lists),
    "Its query": listQueries[lists.indexOf(Math.max(...lists))],
    "A team's list ms": teamList,
    MB: megabytes,
  };
}

test.for([
  ["SQLite", fillSqlite],
  ["PostgreSQL", fillPostgres],
])("many stored tokens on %s", async ([database, fill]) => {
  const rows = [];
  for (const count of sizes) {
    const { db, stop } = await fill(count);
    const migration = await timeOf(async () => (await openStore(db)).close());
    // As autovacuum would have, in the time that so many tokens take to come.
    if (database === "PostgreSQL")
      for (const statement of ["VACUUM ANALYZE", "CHECKPOINT"])
        await withClient(db, (client) => client.query(statement));
    for (const isSweeping of [false, true])
      rows.push({ ...(await sample(db, count, isSweeping)), "Migration s": migration / 1000 });
    await stop();
  }
  report(`Stored tokens, on ${database}`, rows);
});

/** As much as writes can build up: the lists of which nothing is evicted end where they are refused. */
function cutToLimits({ token, cluster }) {
  const fits = (records) => {
    try {
      return settle(records, undefined, { now: 0, policy });
    } catch {}
  };
  const cut = (items, recordsWith) => {
    let count = 0;
    while (count < items.length && fits(recordsWith(items.slice(0, count + 1)))) count++;
    return items.slice(0, count);
  };
  const bare = {
    ...token,
    entries: [],
    founding: undefined,
    past: [],
    ancestors: [],
    timeline: [],
  };
  const { entries, founding } = token;
  const [founders, notes] = [founding.entries, entries.slice(founding.entries.length)].map((list) =>
    cut(list, (some) => ({ token: { ...bare, entries: some }, cluster: noCluster })),
  );
  const members = cut(cluster.roster.members, (some) => ({
    token: bare,
    cluster: { ...noCluster, roster: { members: some } },
  }));
  const roster = { ...cluster.roster, members };
  const ofMembers = cut(cluster.agents.slice(0, members.length), (agents) => ({
    token: bare,
    cluster: { ...noCluster, roster, agents },
  }));
  const [last, ...earlier] = token.ancestors;
  return fits({
    token: {
      ...{ ...token, entries: [...founders, ...notes] },
      founding: { ...founding, entries: founders },
      ancestors: [{ ...last, members: last.members.slice(0, founders.length) }, ...earlier],
    },
    cluster: {
      ...cluster,
      roster,
      agents: [...ofMembers, ...cluster.agents.slice(members.length)],
    },
  });
}

test("the heaviest tokens", async () => {
  const blank = createToken({ id: "a", minted: true, keyHash: null, size: 255 }, 0);
  const { token, cluster } = largestCluster(blank, "seed");
  const rows = [];
  for (const [Token, records] of [
    ["255 agents", { token, cluster }],
    ["Letters", cutToLimits(heaviestToken("x"))],
    ["Control characters", cutToLimits(heaviestToken("\u0001"))],
  ]) {
    const document = Buffer.from(JSON.stringify(records)).toString();
    expect(document.length).toBeLessThan(3 * 2 ** 20);
    const times = [];
    while (times.length < 3) times.push(await timeOf(() => JSON.parse(document)));
    rows.push({ Token, MB: document.length / 1e6, "Parse ms": Math.min(...times) });
  }
  report("One token's documents", rows);
});
