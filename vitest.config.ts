import { defineConfig } from "vitest/config";

const shared = {
  testTimeout: 120_000,
  hookTimeout: 120_000,
  // Real clusters share two cores in CI. The report marks each test that needed its second try.
  retry: process.env.CI === "true" ? 1 : 0,
  expect: { requireAssertions: true, poll: { timeout: 45_000, interval: 50 } },
};

// These would take `npm test` past 25 minutes on two cores.
const long = [
  "test/faults/**/planted-bugs.test.ts",
  "test/e2e/agent-{faults,maintenance,paused,scale}.test.ts",
  "test/e2e/{health-problems,install,recover-faults}.test.ts",
];
const safety = ["test/safety/**/*.test.ts"];
// It takes all the CPU there is, so it runs after the rest.
const flood = "test/e2e/overload.test.ts";

// The executable runs a short form of the end-to-end tests. `npm run test:executable` runs them all on it.
const onExecutable = [
  "test/cli/{backup,token}.test.ts",
  "test/e2e/{agent-certificates,learners}.test.ts",
];

export default defineConfig({
  test: {
    globalSetup: "test/support/fetch-programs.ts",
    // Most tests wait on other processes, so more workers than cores pays.
    maxWorkers: 3,
    projects: [
      {
        test: {
          ...shared,
          name: "all",
          include: ["test/**/*.test.ts"],
          exclude: [...long, ...safety, flood, ...onExecutable],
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
      { test: { ...shared, name: "flood", include: [flood], sequence: { groupOrder: 1 } } },
      { test: { ...shared, name: "safety", include: safety } },
      { test: { ...shared, name: "long", include: long } },
      {
        test: {
          ...shared,
          name: "postgres",
          include: [
            "test/store/store.test.ts",
            "test/server/*.test.ts",
            "test/tokens/one-roster.test.ts",
          ],
          env: { TEST_DATABASE: "postgres" },
          setupFiles: "test/support/needs-postgres.ts",
        },
      },
    ],
  },
});
