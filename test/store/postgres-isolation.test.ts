import { expect } from "vitest";
import { withClient } from "../../src/store/postgres/pool.ts";
import { peer, tokenAt } from "../support/client.ts";
import { emptyDatabase } from "../support/database.ts";
import { startPgBouncer } from "../support/pgbouncer.ts";
import { until } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { startService } from "../support/service.ts";

const test = testWith("postgres", "pgbouncer").each([
  ["repeatable read", "directly"],
  ["serializable", "directly"],
  ["serializable", "through PgBouncer"],
]);

async function databaseAt(isolation, way) {
  const db = await emptyDatabase("postgres");
  if (way !== "directly") return startPgBouncer(db, { isolation, size: 6 });
  return (
    db + encodeURIComponent(` -cdefault_transaction_isolation=${isolation.replace(" ", "\\ ")}`)
  );
}

test("with %s as the default, reached %s, no registration that races another is refused", async (level, way) => {
  const db = await databaseAt(level, way);
  const services = await Promise.all([1, 2, 3].map(() => startService({ db })));
  const { name, url } = await services[0].newToken(60);
  const answers = await Promise.all(
    Array.from({ length: 60 }, (_, index) =>
      tokenAt(`${services[index % 3].origin}/${name}`).register(peer(`node${index}`, url)),
    ),
  );
  expect(answers.map(({ status }) => status)).toEqual(Array(60).fill(201));
});

test("with %s as the default, reached %s, each kind of write outlasts a rival that it waited for", async (level, way) => {
  const db = await databaseAt(level, way);
  const { store, newToken } = await startService({ db });
  const token = await newToken();
  await store.check();
  const races = [
    [
      "UPDATE muster_tokens SET version = version + 1",
      async () => (await token.register("a")).status,
      201,
    ],
    ["UPDATE muster_settings SET value = ''", () => store.check(), undefined],
    [
      "INSERT INTO muster_settings VALUES ('x', 'first')",
      () => store.replicas.agree("x", () => "second"),
      "first",
    ],
    ["UPDATE muster_listening SET since = 7", () => store.replicas.confirmListening(9, 60_000), 7],
  ];
  await withClient(db, async (rival) => {
    const isInTheWay = async () =>
      (
        await rival.query(
          "SELECT 1 FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))",
        )
      ).rowCount;
    for (const [statement, write, expected] of races) {
      await rival.query(`BEGIN ISOLATION LEVEL READ COMMITTED; ${statement}`);
      const written = write().catch((error) => error.cause);
      await until(isInTheWay);
      await rival.query("COMMIT");
      expect.soft(await written, statement).toBe(expected);
    }
  });
});
