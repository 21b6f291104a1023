import { defineConfig } from "vitest/config";

// Vitest is here for the test harness, which starts and stops the servers. Nothing is timed against a limit.
export default defineConfig({
  test: {
    include: ["test/bench/*.bench.ts"],
    globalSetup: "test/support/fetch-programs.ts",
    fileParallelism: false,
    disableConsoleIntercept: true,
    testTimeout: 1_800_000,
    hookTimeout: 120_000,
  },
});
