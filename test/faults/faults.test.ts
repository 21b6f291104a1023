import { expect, test } from "vitest";
import { testWith } from "../support/programs.ts";
import { runFaults } from "./run.ts";

const bootstraps = Number(process.env.FAULT_BOOTSTRAPS ?? 150);
const seed = process.env.FAULT_SEED ?? "1";
const timeout = 120_000 + bootstraps * 200;

const everywhere = [
  "replica kills",
  "replica stops",
  "cuts before a request",
  "cuts during a request",
  "cuts after a request",
  "deletions",
  "resets",
  "rotations",
  "sweeps",
  "node restarts",
  "writes with a lost answer",
  "watches",
];

async function expectNoViolation(database, expected) {
  const start = performance.now();
  const { violations, counts } = await runFaults({ database, seed, bootstraps });
  const seconds = Math.round((performance.now() - start) / 1000);
  const lines = Object.entries(counts).map(([what, count]) => `  ${what}: ${count}\n`);
  process.stdout.write(
    `${database}, seed ${seed}: ${violations.length} violations in ${seconds} s\n${lines.sort().join("")}`,
  );
  expect(violations.slice(0, 20)).toEqual([]);
  expect(counts.bootstraps).toBeGreaterThanOrEqual(bootstraps);
  for (const what of expected) expect(counts[what], what).toBeGreaterThan(0);
}

test("fleets bootstrap under faults on SQLite", { timeout }, () =>
  expectNoViolation("sqlite", everywhere),
);

testWith("postgres")("fleets bootstrap under faults on PostgreSQL replicas", { timeout }, () =>
  expectNoViolation("postgres", [...everywhere, "database crashes", "database restarts"]),
);
