import { constants } from "node:os";
import { setFlagsFromString } from "node:v8";
import { Command, CommanderError } from "commander";
import { ownVersion } from "../program/own-files.ts";
import { maskClusterSecrets } from "../text/mask.ts";
import { commandGroups } from "./command-groups.ts";
import { exitCodes, UsageError } from "./exit.ts";
import { tell } from "./output.ts";

const examples = `
Examples:
  muster serve
  URL=$(muster token new --size 3)
  etcd --name n1 --discovery "$URL" ...
  muster doctor

\`muster COMMAND --help\` has a command's flags.`;

async function makeProgram(name: string): Promise<Command> {
  const program = new Command("muster")
    .description("Start an etcd cluster, and keep it whole.")
    .version(ownVersion())
    .showHelpAfterError("(--help shows the usage)")
    .configureOutput({ outputError: (text, write) => write(maskClusterSecrets(text)) })
    .exitOverride();
  const commands = Object.entries(commandGroups).flatMap(([heading, group]) =>
    Object.entries(group).map(([known, load]) => ({ heading, known, load })),
  );
  const asked = commands.filter(({ known }) => known === name);
  for (const { heading, known, load } of asked.length > 0 || name === "--version"
    ? asked
    : commands)
    (await load())(program.command(known).helpGroup(heading));
  // Last, as commands would inherit it.
  program.configureHelp({ subcommandTerm: (command) => command.name() });
  program.commandsGroup("Help:").helpCommand(true).addHelpText("after", examples);
  return program;
}

/** The kernel drops a signal for which process 1 has no handler, so a container would not stop. */
function endOnUnhandledSignals(): void {
  for (const name of ["SIGTERM", "SIGINT"] as const)
    process.on(name, () => {
      if (process.listenerCount(name) === 1) process.exit(128 + constants.signals[name]);
    });
}

async function main(name = ""): Promise<void> {
  // A reader that has gone, as with `| head`, or a full disk under a log, is no reason to crash.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
  if (process.pid === 1) endOnUnhandledSignals();
  try {
    const program = await makeProgram(name);
    // Optimizing undici's parser, which is WebAssembly, would take 35 MB and gain nothing here.
    setFlagsFromString("--liftoff-only");
    await program.parseAsync();
  } catch (error) {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? exitCodes.fine : exitCodes.wrongUsage;
    } else {
      const { message } = error as Error;
      const isUsage = error instanceof UsageError;
      tell(`muster: ${isUsage ? maskClusterSecrets(message) : message}`);
      process.exitCode = isUsage ? exitCodes.wrongUsage : exitCodes.actionNeeded;
    }
  }
  // Output that nobody reads must not keep a stopped service, agent or proxy alive.
  if (["serve", "run", "proxy"].includes(name)) setTimeout(() => process.exit(), 500).unref();
}

void main(process.argv[2]);
