import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

// No test is retried, as a second try can hide a lost write.
const shared = {
  testTimeout: 120_000,
  hookTimeout: 120_000,
  expect: { requireAssertions: true, poll: { timeout: 45_000, interval: 50 } },
};

// The exceptions: these depend on timing and guard no data. The report marks each second try.
const retried = { ...shared, retry: process.env.CI === "true" ? 1 : 0 };
const browser = "test/e2e/console*.test.ts";
// It takes all the CPU there is, so it runs after the rest.
const flood = "test/e2e/overload.test.ts";

// `npm run test:safety`: real clusters that are broken, healed, judged and restored.
const safety = [
  "test/safety/**/*.test.ts",
  "test/faults/**/faults.test.ts",
  "test/doctor/{live-verdicts,machine,secret-node}.test.ts",
  "test/e2e/{agent-,plan-,recover}*.test.ts",
  "test/e2e/{alarms,archive-guards,durability,one-line,replicas,retoken}.test.ts",
  "test/e2e/{snapshot-checks,snapshots,snippets,token-loss,url-holder}.test.ts",
  "test/e2e/console-orders.test.ts",
  "test/release/rolling-upgrade.test.ts",
];

// Its clusters must heal within a bound, which a starved machine misses. So it runs after the rest.
const agentFaults = "test/faults/agents/faults.test.ts";

// `npm run test:long`, which CI has no time for.
const long = [
  "test/faults/**/planted-bugs.test.ts",
  "test/doctor/{restores,secret}-matrix.test.ts",
  "test/e2e/agent-{at-rest,maintenance,moves,paused,scale}.test.ts",
  "test/e2e/{applications,balancer,containers,health-problems,install,moves,rollbacks}.test.ts",
  "test/e2e/{console-dialogs,console-health,console-teams,one-judge,plan-environment}.test.ts",
  "test/e2e/console-wipe-matrix.test.ts",
  "test/e2e/rewind-{kubernetes,matrix}.test.ts",
  "test/cli/teams.test.ts",
  "test/e2e/heavy-{fleet,strangers}.test.ts",
  "test/e2e/{ansible,strangers,walled-standby,zones-rounds}.test.ts",
  "test/e2e/{first-snapshots,snapshot-trials,starts-matrix,upkeep-cases}.test.ts",
  "test/safety/agent-output.test.ts",
];

// The service's suites run on both databases. CI runs these on SQLite only.
const longOnPostgres = [
  "test/server/{clock-steps,health,pulse-model,who-may}.test.ts",
  "test/e2e/{heavy-fleet,stalls}.test.ts",
];
const onPostgres = {
  ...shared,
  env: { TEST_DATABASE: "postgres" },
  setupFiles: "test/support/needs-postgres.ts",
};

// The executable runs a short form of the end-to-end tests. `npm run test:executable` runs them all on it.
const onExecutable = [
  "test/cli/{backup,token}.test.ts",
  "test/e2e/{agent-certificates,learners}.test.ts",
];

// Parts of paths. These start first, so that no worker is left alone with a long file at the end.
const longest = [
  "e2e/recover-faults",
  "test/safety/",
  "e2e/agent-",
  "e2e/bootstrap-",
  "test/doctor/",
  "data-dir/real-",
  "test/e2e/",
];

class LongestFirst extends BaseSequencer {
  override async sort(files) {
    const rank = ({ moduleId }) => [...longest, ""].findIndex((part) => moduleId.includes(part));
    return (await super.sort(files)).toSorted((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig({
  test: {
    globalSetup: "test/support/fetch-programs.ts",
    // Most tests wait on other processes, so more workers than cores pays.
    maxWorkers: 3,
    sequence: { sequencer: LongestFirst },
    projects: [
      {
        test: {
          ...shared,
          name: "all",
          include: ["test/**/*.test.ts"],
          exclude: [browser, flood, ...safety, ...long, ...onExecutable],
        },
      },
      {
        test: {
          ...shared,
          name: "executable",
          include: onExecutable,
          env: { TEST_EXECUTABLE: "1" },
        },
      },
      { test: { ...retried, name: "browser", include: [browser], exclude: [...safety, ...long] } },
      { test: { ...retried, name: "flood", include: [flood], sequence: { groupOrder: 1 } } },
      {
        test: {
          ...shared,
          name: "safety",
          include: safety,
          exclude: [agentFaults, ...long, ...onExecutable],
        },
      },
      {
        test: {
          ...shared,
          name: "safety-alone",
          include: [agentFaults],
          sequence: { groupOrder: 1 },
        },
      },
      { test: { ...shared, name: "long", include: long } },
      {
        test: {
          ...onPostgres,
          name: "postgres",
          include: ["test/store/store.test.ts", "test/server/*.test.ts"],
          exclude: longOnPostgres,
        },
      },
      { test: { ...onPostgres, name: "long-postgres", include: longOnPostgres } },
    ],
  },
});
