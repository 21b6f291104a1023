import { setTimeout as sleep } from "node:timers/promises";
import Database from "better-sqlite3";
import { expect, test } from "vitest";
import { adminKey, apiAs, call, tokenAt } from "../support/client.ts";
import { emptyDatabase } from "../support/database.ts";
import { listOf } from "../support/heavy-tokens.ts";
import { cli, serve } from "../support/muster.ts";
import { oddCluster, sendOddCluster } from "../support/odd-tokens.ts";
import { releasedCli } from "../support/release.ts";

/** `TEST_CLI` is another build, such as the last release's. */
const command = [process.execPath, "--max-old-space-size=256", process.env.TEST_CLI ?? cli];

const strangersToken = async ({ origin }, size) =>
  tokenAt((await call(`${origin}/new?size=${size}`)).text);

/** A database of the last release, with 400 forming tokens of half a megabyte. One is sent, and the others are its copies. */
async function heavyDatabase() {
  const db = await emptyDatabase("sqlite");
  const old = await serve([], { db, command: [process.execPath, await releasedCli()] });
  const token = await strangersToken(old, 255);
  for (const key of [
    ...listOf(78, (place) => `k${place}`),
    ...listOf(60, (place) => `_${place}`),
  ]) {
    // One such character doubles the memory of a text.
    const form = { value: `${`€${key}`.padEnd(4000, "x")}=http://${key}:2380` };
    expect((await call(`${token.url}/${key}`, { method: "PUT", form })).status).toBe(201);
  }
  await old.process.stop();
  const copies = listOf(399, (place) => `${100 + place}`.padEnd(32, "a"));
  const file = new Database(db);
  const copy = file.prepare(
    `INSERT INTO tokens (name, state, pinned, used_at, changed_at, document)
     SELECT :copy, state, pinned, used_at, changed_at, replace(document, name, :copy) FROM tokens WHERE name = :name`,
  );
  for (const each of copies) copy.run({ copy: each, name: token.name });
  file.close();
  return { db, names: [token.name, ...copies].sort() };
}

test("a heap of 256 MB lists 400 heavy tokens, and keeps a client waiting on each", async () => {
  const { db, names } = await heavyDatabase();
  const { origin } = await serve(["--poll-timeout", "20s"], { db, command });
  const listed = [];
  for (let cursor = ""; cursor !== undefined; ) {
    const { tokens, next } = await apiAs(origin, adminKey).get(`/tokens?limit=200${cursor}`);
    listed.push(...tokens.map(({ token }) => token));
    cursor = next ? `&cursor=${next}` : undefined;
  }
  expect(listed.sort()).toEqual(names);

  for (const pathOf of [(name) => `api/v1/tokens/${name}/full`, (name) => `${name}?wait=true`]) {
    const answers = await Promise.all(names.map((name) => call(`${origin}/${pathOf(name)}`)));
    expect(answers.map(({ status }) => status)).toEqual(Array(400).fill(200));
  }
}, 300_000);

test("a token of eight times the nodes takes less than eight times as long to read", async () => {
  const service = await serve([], { command });
  async function readTime(size) {
    const token = await strangersToken(service, size);
    await sendOddCluster(token, oddCluster(size, ["sharedUrls", "noIds"]));
    const times = [];
    for (const _ of Array(15)) {
      // The service rests after a heavy token.
      await sleep(200);
      const start = performance.now();
      expect((await token.show()).health.members).toHaveLength(size);
      times.push(performance.now() - start);
    }
    return Math.min(...times);
  }
  const [large, small] = [await readTime(96), await readTime(12)];
  expect(large / small).toBeLessThan(8);
}, 300_000);
