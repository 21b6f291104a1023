import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { backUp, restore } from "../../src/store/backup.ts";
import { withClient } from "../../src/store/postgres/pool.ts";
import { call, tokenAt } from "../support/client.ts";
import { emptyDatabase } from "../support/database.ts";
import { startPgBouncer } from "../support/pgbouncer.ts";
import { testWith } from "../support/programs.ts";
import { scratchDir } from "../support/scratch.ts";
import { day, startService } from "../support/service.ts";

const test = testWith("postgres", "pgbouncer");

async function pooledDatabase(options?) {
  const direct = await emptyDatabase("postgres");
  return { direct, db: await startPgBouncer(direct, options) };
}

test.each([
  { mode: "transaction", size: 2 },
  { mode: "session", size: 40 },
])(
  "in $mode mode, a write on one replica promptly wakes a node that waits on another",
  async (options) => {
    const { db } = await pooledDatabase(options);
    const [one, other] = await Promise.all(
      [1, 2].map(() => startService({ db, replicaPoll: day })),
    );
    const token = await one.newToken(5);
    for (const [index, name] of [..."abc"].entries()) {
      const watch = await fetch(tokenAt(`${other.origin}/${token.name}`).watchUrl(index + 2));
      const { text } = await token.register(name);
      expect(await Promise.race([watch.text(), sleep(2500, "still waiting")])).toBe(text);
    }
  },
);

test("the pooler's other clients find their session as it was", async () => {
  const { db } = await pooledDatabase({ size: 1 });
  const session = () =>
    withClient(db, async (client) => {
      const { rows } = await client.query(
        `SELECT pg_backend_pid(), ARRAY(SELECT pg_listening_channels()) AS channels,
           ARRAY(SELECT name || '=' || setting FROM pg_settings WHERE source <> 'default' ORDER BY name) AS settings,
           (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()) AS locks,
           (SELECT count(*) FROM pg_prepared_statements) AS statements`,
      );
      return rows[0];
    });
  const before = await session();
  const token = await (await startService({ db })).newToken();
  await token.fill("a", "b", "c");
  expect(await session()).toEqual(before);
});

test("a statement is ended on the server, whatever other clients have set", async () => {
  const { db, direct } = await pooledDatabase({ size: 1 });
  const { store, newToken } = await startService({ db });
  const token = await newToken();
  await withClient(db, (client) => client.query("SET statement_timeout = 0"));
  await withClient(direct, async (client) => {
    await client.query("BEGIN; LOCK muster_settings");
    await expect(store.check()).rejects.toMatchObject({ cause: { code: "57014" } });
    expect((await call(token.url)).status).toBe(200);
  });
});

test("a backup and a restore go through it", async () => {
  const [source, target] = [await pooledDatabase(), await pooledDatabase()];
  const token = await (await startService({ db: source.db })).newToken();
  await token.fill("a", "b");
  const file = join(scratchDir(), "backup.db");
  await backUp(source.db, file);
  await restore(file, target.db);
  const { origin } = await startService({ db: target.db });
  expect(await tokenAt(`${origin}/${token.name}`).names()).toEqual(["a", "b"]);
});
