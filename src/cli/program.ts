import { constants } from "node:os";
import { setFlagsFromString } from "node:v8";
import { Command, CommanderError } from "commander";
import { ownVersion } from "../program/own-files.ts";
import { maskClusterSecrets } from "../text/mask.ts";
import { exitCodes, UsageError } from "./exit.ts";
import { tell } from "./output.ts";

/** Each command loads only when it is asked for, so that a node loads nothing of the server. */
const commands: Record<string, () => Promise<(command: Command) => void>> = {
  serve: async () => (await import("./commands/serve.ts")).defineServe,
  token: async () => (await import("./commands/token.ts")).defineToken,
  key: async () => (await import("./commands/key.ts")).defineKey,
  audit: async () => (await import("./commands/audit.ts")).defineAudit,
  status: async () => (await import("./commands/status.ts")).defineStatus,
  endpoints: async () => (await import("./commands/endpoints.ts")).defineEndpoints,
  doctor: async () => (await import("./commands/doctor.ts")).defineDoctor,
  stop: async () => (await import("./commands/stop.ts")).defineStop,
  wipe: async () => (await import("./commands/wipe.ts")).defineWipe,
  mend: async () => (await import("./commands/mend.ts")).defineMend,
  rebuild: async () => (await import("./commands/rebuild.ts")).defineRebuild,
  readdress: async () => (await import("./commands/readdress.ts")).defineReaddress,
  data: async () => (await import("./commands/data.ts")).defineData,
  member: async () => (await import("./commands/member.ts")).defineMember,
  upkeep: async () => (await import("./commands/upkeep.ts")).defineUpkeep,
  configure: async () => (await import("./commands/configure.ts")).defineConfigure,
  run: async () => (await import("./commands/run.ts")).defineRun,
  install: async () => (await import("./commands/install.ts")).defineInstall,
  secret: async () => (await import("./commands/secret.ts")).defineSecret,
  cert: async () => (await import("./commands/cert.ts")).defineCert,
  proxy: async () => (await import("./commands/proxy.ts")).defineProxy,
  etcdctl: async () => (await import("./commands/etcdctl.ts")).defineEtcdctl,
  secure: async () => (await import("./commands/secure.ts")).defineSecure,
  drain: async () => (await import("./commands/drain.ts")).defineDrain,
  leave: async () => (await import("./commands/leave.ts")).defineLeave,
  snapshot: async () => (await import("./commands/snapshot.ts")).defineSnapshot,
  rewind: async () => (await import("./commands/rewind.ts")).defineRewind,
  recover: async () => (await import("./commands/recover.ts")).defineRecover,
  backup: async () => (await import("./commands/backup.ts")).defineBackup,
  restore: async () => (await import("./commands/backup.ts")).defineRestore,
  plan: async () => (await import("./commands/plan.ts")).definePlan,
};

async function makeProgram(name: string): Promise<Command> {
  const program = new Command("muster")
    .description("Start an etcd cluster, and keep it whole.")
    .version(ownVersion())
    .showHelpAfterError("(--help shows the usage)")
    .configureOutput({ outputError: (text, write) => write(maskClusterSecrets(text)) })
    .exitOverride();
  const asked = Object.entries(commands).filter(([known]) => known === name);
  const needed = asked.length > 0 || name === "--version" ? asked : Object.entries(commands);
  for (const [known, load] of needed) (await load())(program.command(known));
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
