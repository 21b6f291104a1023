import { once } from "node:events";
import { type Command, Option } from "commander";
import type { Decision } from "../agent/facts.ts";
import { tokenClientOf } from "../agent/node.ts";
import { harmlessOffers, renderReport } from "../doctor/index.ts";
import { credentialOptions, splitList } from "./access.ts";
import {
  pathArgument,
  periodOption,
  repeated,
  type TokenArgument,
  tokenArgument,
} from "./arguments.ts";
import { exitCodes } from "./exit.ts";
import { createLog } from "./log.ts";
import { type JsonFlag, print, tell } from "./output.ts";
import { type NodeFlags, readRunSettings } from "./run-settings.ts";

interface RunFlags extends NodeFlags, JsonFlag {
  dryRun?: boolean;
  leaveOnStop?: boolean;
}

function verdictText(decision: Decision): string[] {
  return "verdict" in decision && decision.verdict
    ? [renderReport({ nodes: [decision.verdict], findings: [] })]
    : [];
}

async function runAgent(
  { url }: TokenArgument,
  etcdFlags: string[],
  flags: RunFlags,
): Promise<void> {
  const { readNode, program, dropped } = readRunSettings(url, etcdFlags, flags, process.env);
  const { Agent, preview } = await import("../agent/agent.ts");
  const { leaveBeforeStop } = await import("../agent/leave.ts");
  if (flags.dryRun) {
    const decision = await preview(readNode());
    const { kind, operations: _, ...details } = { operations: null, ...decision };
    print(flags, { decision: kind, ...details }, () => [
      `${kind}: ${decision.reason}`,
      ...verdictText(decision),
    ]);
    process.exitCode =
      kind === "refuse" || kind === "no-quorum" ? exitCodes.actionNeeded : exitCodes.fine;
    return;
  }
  const log = createLog(process.stdout);
  if (dropped.length > 0)
    log.warn({ variables: dropped }, "these are not passed on to etcd: flags take their place");
  const stopper = new AbortController();
  const agent = new Agent({ readNode, program, log, signal: stopper.signal });
  let leaving: Promise<void> | undefined;
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT"] as const)
    process.on(signal, () => {
      const stop = (): void => stopper.abort(signal);
      // SIGHUP asks for a restart, and a second signal for haste.
      if (!flags.leaveOnStop || signal !== "SIGTERM" || leaving || agent.memberId === null)
        return stop();
      leaving = leaveBeforeStop(readNode(), agent.memberId, log).finally(stop);
    });
  const last = await agent.run();
  if (leaving) {
    if (!stopper.signal.aborted) await once(stopper.signal, "abort");
    // This agent has ended, so the mark has nobody left to keep away.
    const node = readNode();
    return tokenClientOf(node)
      .allowBack(node.name)
      .catch(() => {});
  }
  if (last.kind !== "refuse") return;
  tell(...verdictText(last));
  if (!last.verdict || last.verdict.verdict === "unknown") throw new Error(last.reason);
  throw new Error(
    last.verdict.reason === "blocks-token"
      ? `the data dir is another cluster's. To keep that, ${harmlessOffers}. For an empty one, run \`muster wipe\` and start the agent again`
      : "the data dir is stale. Run `muster wipe` and start the agent again, or give it --on-stale archive",
  );
}

/** `muster run` */
export function addRunCommand(program: Command): void {
  const command = program
    .command("run")
    .description("start and supervise etcd: found, join, grow and heal a cluster from one line")
    .argument("<url>", "the cluster's token", tokenArgument)
    .argument("[etcd flags...]", "after --, passed on to etcd")
    .requiredOption("--name <name>", "this node's own name")
    .requiredOption("--data-dir <dir>", "etcd's data dir", pathArgument)
    .requiredOption("--peer-url <url>", "where other members reach this node", repeated(splitList))
    .requiredOption(
      "--client-url <url>",
      "where clients and other agents reach it",
      repeated(splitList),
    )
    .option("--etcd <path>", "the etcd program, 3.4 or later", pathArgument, "etcd")
    .addOption(periodOption("--dead-after", "when a silent member is replaced", "5m"))
    .addOption(
      new Option("--on-stale <action>", "for a data dir that does not belong")
        .choices(["refuse", "archive"])
        .default("refuse"),
    )
    .option(
      "--leave-on-stop",
      "leave the cluster on SIGTERM, for a machine that its group terminates",
    )
    .option("--dry-run", "print the next decision, and do nothing")
    .option("--json", "print that as JSON")
    .addHelpText(
      "after",
      `
Without --cacert, --cert and --key, the agent uses the certificates that etcd is given.

Example:
  muster run "$URL" --name "$(hostname)" --data-dir /var/lib/etcd \\
    --peer-url "http://$IP:2380" --client-url "http://$IP:2379" -- --quota-backend-bytes 8000000000`,
    )
    .action(runAgent);
  for (const option of credentialOptions()) command.addOption(option);
}
