import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    globalSetup: "test/support/fetch-programs.ts",
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // Most tests wait on other processes, so more workers than cores pays.
    maxWorkers: 3,
    expect: { requireAssertions: true, poll: { timeout: 45_000, interval: 50 } },
  },
});
