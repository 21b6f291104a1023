import { defineConfig } from "vitest/config";

const shared = {
  testTimeout: 120_000,
  hookTimeout: 120_000,
  expect: { requireAssertions: true, poll: { timeout: 45_000, interval: 50 } },
};

export default defineConfig({
  test: {
    globalSetup: "test/support/fetch-programs.ts",
    // Most tests wait on other processes, so more workers than cores pays.
    maxWorkers: 3,
    projects: [
      { test: { ...shared, name: "all", include: ["test/**/*.test.ts"] } },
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
