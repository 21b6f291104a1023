import { expect, test } from "vitest";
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
    file: "store/sqlite.js",
    sound: "runAll.immediate(jobs)",
    broken: '(db.inTransaction || db.exec("BEGIN"), runAll(jobs))',
    bootstraps: 20,
  });
  expect(kinds).toContain("lost write");
});

test("a waiter that is not told of a deletion boots with a wrong roster", async () => {
  const kinds = await violationsWith({
    file: "tokens/watch.js",
    sound: "from <= token.editRevision",
    broken: "false",
    bootstraps: 120,
  });
  expect(kinds).toContain("wrong roster");
});

test("a rotation that wakes nobody leaves waiters asleep", async () => {
  const kinds = await violationsWith({
    file: "tokens/registry.js",
    sound: "this.watchers.notify(name, token ?? undefined)",
    broken: "token?.tombstone || this.watchers.notify(name, token ?? undefined)",
    bootstraps: 200,
    wakeWithin: 3000,
  });
  expect(kinds).toContain("sleeping waiter");
});
