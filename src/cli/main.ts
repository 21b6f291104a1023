#!/usr/bin/env node
import { createRequire } from "node:module";
import { Command, CommanderError } from "commander";
import { exitCodes, UsageError } from "./exit.ts";
import { addServeCommand } from "./serve.ts";

const { version } = createRequire(import.meta.url)("../../package.json") as { version: string };

const program = new Command("muster")
  .description("Start an etcd cluster, and keep it whole.")
  .version(version)
  .showHelpAfterError("(--help shows the usage)")
  .exitOverride();
addServeCommand(program);

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? exitCodes.fine : exitCodes.wrongUsage;
  } else {
    process.stderr.write(`muster: ${(error as Error).message}\n`);
    process.exitCode = error instanceof UsageError ? exitCodes.wrongUsage : exitCodes.actionNeeded;
  }
}
