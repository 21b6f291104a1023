import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { findExcess, withinShares } from "../../src/discovery/bounds.ts";
import { putEntry } from "../../src/discovery/entries/put.ts";
import { createToken } from "../../src/discovery/token.ts";
import { termsOf } from "../../src/fleet/search.ts";
import { migratePostgres, withClient } from "../../src/store/postgres/pool.ts";
import { toCrewRow, toRow } from "../../src/store/rows.ts";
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
const nameOf = (number) => createHash("md5").update(String(number)).digest("hex");

/**
 * The rows that a hundred tokens in turn are copies of, with `@name` and `@time` to fill in. A tenth are
 * complete and have had agents, a tenth are stuck, and the rest are unused and due to expire. A tenth of each are a team's.
 */
function patterns() {
  const now = Date.now();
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
      createToken({ name: "@name", minted: true, keyHash: null, size: 3 }, at),
    );
  return Array.from({ length: 100 }, (_, place) => {
    const review = { status: place === 50 ? "degraded" : "healthy", dueAt: null, deadIds: [] };
    const kind = [
      { ...withMembers(["a", "b", "c"], now), crew: { agents: [], left: [], review } },
      withMembers(["a"], now - 10 * minute),
      withMembers([], now - 8 * day),
    ][Math.min(place % 10, 2)];
    const token = { ...kind, readId: "@name", ...(place < 10 && { owner: team }) };
    const [, state, , , , document] = toRow({ ...token, usedAt: "@time", changedAt: "@time" });
    const [health, , crew] = toCrewRow(token);
    return {
      ...{ place, state, health, crew, at: token.usedAt, revision: token.revision },
      document: document.replaceAll('"@time"', "@time"),
      terms: JSON.stringify(termsOf(token)),
    };
  });
}

async function fillSqlite(count) {
  const db = await emptyDatabase("sqlite");
  const file = openSqliteFile(db);
  file.db.pragma("cache_size = -500000");
  const insert = file.db.prepare(
    "INSERT INTO tokens (name, state, pinned, used_at, changed_at, document, terms) VALUES (?, ?, 0, ?, ?, ?, ?)",
  );
  const insertCrew = file.db.prepare("INSERT INTO clusters (name, health, crew) VALUES (?, ?, ?)");
  const rows = patterns();
  file.db.transaction(() => {
    for (let number = 0; number < count; number++) {
      const { state, at, document, terms, health, crew } = rows[number % rows.length];
      const [name, time] = [nameOf(number), at - (count - number)];
      const filled = (text) => text.replaceAll("@name", name).replaceAll("@time", time);
      insert.run(name, state, time, time, filled(document), filled(terms));
      if (crew) insertCrew.run(name, health, crew);
    }
  })();
  file.close();
  return { db, stop() {} };
}

/** Indexes and terms are made afterwards, which is far quicker than row by row. */
async function fillPostgres(count) {
  const { url, stop } = await ownPostgres();
  await migratePostgres(url);
  await withClient(url, async (client) => {
    const { rows: indexes } = await client.query(
      "SELECT indexname, indexdef FROM pg_indexes WHERE indexname LIKE 'muster_tokens_by_%'",
    );
    await client.query(
      `SET session_replication_role = replica; SET work_mem = '256MB'; SET maintenance_work_mem = '256MB';
       DROP INDEX ${indexes.map(({ indexname }) => indexname)}`,
    );
    await client.query(
      `INSERT INTO muster_tokens (name, state, pinned, used_at, changed_at, document, revision, terms, health, crew, derived_version)
       SELECT name, state, 0, time, time, replace(replace(document, '@name', name), '@time', time::text), revision,
         translate(replace(terms, '@name', name), '[]', '{}')::text[], health, crew, 1
       FROM generate_series(0, $1 - 1) AS number
       JOIN json_to_recordset($2) AS pattern (place int, state text, at bigint, revision bigint, document text, terms text, health text, crew text)
         ON place = number % 100,
       LATERAL (SELECT md5(number::text) AS name, at - ($1 - number) AS time) AS own ORDER BY number`,
      [count, JSON.stringify(patterns())],
    );
    for (const statement of [
      "INSERT INTO muster_terms SELECT term, name FROM muster_tokens, unnest(terms) AS term",
      ...indexes.map(({ indexdef }) => indexdef),
      // As autovacuum would have, in the time that so many tokens take to come.
      "VACUUM ANALYZE",
      "CHECKPOINT",
    ])
      await client.query(statement);
  });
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
  const server = await muster(["--gcfreq", isSweeping ? "2s" : "24h"], db);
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
    rows.push(await sample(db, count, false), await sample(db, count, true));
    await stop();
  }
  report(`Stored tokens, on ${database}`, rows);
});

/** As much of a token as writes can build up: the lists that are never shed end where they are refused. */
function cutToShares(token) {
  const cut = (items, tokenWith) => {
    let count = 0;
    while (count < items.length && !findExcess(tokenWith(items.slice(0, count + 1)))) count++;
    return items.slice(0, count);
  };
  const { entries, founding, crew } = token;
  const [founders, notes] = [founding.entries, entries.slice(founding.entries.length)].map((list) =>
    cut(list, (some) => ({ entries: some })),
  );
  const members = cut(crew.roster.members, (some) => ({
    entries: [],
    crew: { roster: { members: some } },
  }));
  return withinShares({
    token: {
      ...{ ...token, entries: [...founders, ...notes] },
      founding: { ...founding, entries: founders },
      crew: { ...crew, roster: { ...crew.roster, members } },
    },
  }).token;
}

test("the heaviest tokens", async () => {
  const blank = createToken({ name: "a", minted: true, keyHash: null, size: 255 }, 0);
  const rows = [];
  for (const [Token, isBounded, make] of [
    ["255 agents", true, () => ({ ...blank, ...largestCluster(blank, "seed").parts })],
    ["Letters", false, () => heaviestToken("x")],
    ["Letters", true, () => cutToShares(heaviestToken("x"))],
    ["Control characters", false, () => heaviestToken("\u0001")],
    ["Control characters", true, () => cutToShares(heaviestToken("\u0001"))],
  ]) {
    const document = Buffer.from(JSON.stringify(make())).toString();
    if (isBounded) expect(document.length).toBeLessThan(3 * 2 ** 20);
    const times = [];
    while (times.length < 3) times.push(await timeOf(() => JSON.parse(document)));
    const cost = { MB: document.length / 1e6, "Parse ms": Math.min(...times) };
    rows.push({ Token, Bound: isBounded ? "shares" : "counts alone", ...cost });
  }
  report("One token's document", rows);
});
