import { expect, test } from "vitest";
import { testWith } from "../support/programs.ts";
import { buildWithBug } from "./planted-build.ts";
import { runFaults } from "./run.ts";

/** The kinds of violation found in a copy of the build, with one piece of code replaced. */
async function violationsWith({ file, sound, broken, ...options }) {
  const program = buildWithBug({ file, sound, broken });
  const run = { database: "sqlite", seed: "planted", program, ...options };
  return (await runFaults(run)).violations.map(({ kind }) => kind);
}

test("a store that answers without committing loses writes", async () => {
  const kinds = await violationsWith({
    file: "store/sqlite/commits.js",
    sound: "runAll.immediate(jobs)",
    broken: '(db.inTransaction || db.exec("BEGIN"), runAll(jobs))',
    bootstraps: 20,
  });
  expect(kinds).toContain("lost write");
});

test("a waiter that is not told of a deletion boots with a wrong roster", async () => {
  const kinds = await violationsWith({
    file: "discovery/watch.js",
    sound: "from <= token.editRevision",
    broken: "false",
    bootstraps: 120,
  });
  expect(kinds).toContain("wrong roster");
});

test("a rotation that wakes nobody leaves waiters asleep", async () => {
  const kinds = await violationsWith({
    file: "service/registry.js",
    sound: "this.watchers.notify(id, records?.token)",
    broken: "records?.token.tombstone || this.watchers.notify(id, records?.token)",
    bootstraps: 200,
    wakeWithin: 3000,
  });
  expect(kinds).toContain("sleeping waiter");
});

test("made-up members with a valid URL let a v3 node boot with a wrong roster", async () => {
  const kinds = await violationsWith({
    file: "server/v3/watch-events.js",
    sound: "`muster=",
    broken: '"muster=http://localhost:2380" ?? `',
    bootstraps: 120,
  });
  expect(kinds).toContain("wrong roster");
});

testWith("postgres")(
  "queries with no time-out leave waiters asleep after a partition",
  async () => {
    const kinds = await violationsWith({
      file: "store/postgres/connection.js",
      sound: "query_timeout: patience",
      broken: "query_timeout: 0",
      database: "postgres",
      bootstraps: 1000,
      calm: 40,
      onlyFaults: ["partitions that leave dead connections"],
    });
    expect(kinds).toContain("sleeping waiter");
  },
);
