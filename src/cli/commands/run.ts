import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import type { Logger } from "pino";
import {
  Agent,
  type AgentOptions,
  beFrugal,
  leaveBeforeStop,
  type NodeSettings,
  preview,
  stdout,
  systemdNotifier,
  tokenClientOf,
} from "../../agent/index.ts";
import { inspectDataDir } from "../../etcd/data-dir/inspect.ts";
import { findSnapshotTool } from "../../etcd/snapshot-tool.ts";
import { isLocalOnly } from "../../etcd/urls.ts";
import { exitCodes } from "../exit.ts";
import { givenSecrets } from "../flags/secret.ts";
import { createLog } from "../log.ts";
import { print } from "../output.ts";
import { findDataDir } from "../run/data-dir.ts";
import { addNodeOptions, type RunFlags } from "../run/flags.ts";
import { completeIdentity, givenIdentity, requireSameTls, watchAddress } from "../run/identity.ts";
import { NotYet, type PreparedRun, prepareRun } from "../run/prepare.ts";
import { ProbePort } from "../run/probe-port.ts";
import { throwIfRefused, verdictText } from "../run/refusal.ts";
import { readEtcdSettings } from "../run/settings.ts";
import { Stopper } from "../run/stopper.ts";
import { readOperands } from "../run/url.ts";

const toolCheckDelay = 2000;

async function printPreview(node: NodeSettings, flags: RunFlags): Promise<void> {
  const decision = await preview(node);
  const { kind, operations: _, ...details } = { operations: null, ...decision };
  const { name, dataDir, peerUrls, clientUrls } = node;
  print(
    flags,
    { decision: kind, ...details, node: { name, dataDir, peerUrls, clientUrls } },
    () => [
      `${kind}: ${decision.reason}`,
      `as ${name}, in ${dataDir}, at ${peerUrls.join(",")} and ${clientUrls.join(",")}`,
      ...verdictText(decision),
    ],
  );
  if (decision.kind === "refuse" && decision.lacks) throwIfRefused(decision, node.url);
  process.exitCode =
    kind === "refuse" || kind === "no-quorum" ? exitCodes.actionNeeded : exitCodes.fine;
}

/** Resolves to nothing if the agent is stopped meanwhile. */
async function prepareWhenPossible(
  prepare: () => Promise<PreparedRun>,
  log: Logger,
  signal: AbortSignal,
): Promise<PreparedRun | undefined> {
  for (let told = ""; !signal.aborted; await sleep(1000, true, { signal }).catch(() => {})) {
    try {
      return await prepare();
    } catch (error) {
      if (!(error instanceof NotYet)) throw error;
      if (error.message !== told) log.warn({ decision: "wait" }, error.message);
      told = error.message;
    }
  }
  return undefined;
}

function logChoice(
  { name, dataDir, peerUrls, clientUrls }: NodeSettings,
  flags: RunFlags,
  log: Logger,
): void {
  if (flags.name && flags.dataDir && flags.peerUrl && flags.clientUrl) return;
  log.info(
    { name, dataDir, peerUrls, clientUrls },
    "this node's settings, with the defaults filled in",
  );
  if (!flags.peerUrl && peerUrls.every(isLocalOnly))
    log.warn(
      "no other machine can reach this peer URL. Use a token's URL that does not say localhost, or give --peer-url",
    );
}

/** Resolves to the agent if the node's settings must be read again. */
async function superviseNode(
  agent: Agent,
  options: AgentOptions,
  flags: RunFlags,
  stopper: Stopper,
): Promise<Agent | undefined> {
  const { readNode, program, log, signal } = options;
  logChoice(readNode(), flags, log);
  // Better learnt now than on the day that it is needed, but etcd starts first.
  if (readNode().snapshots)
    sleep(toolCheckDelay, undefined, { ref: false })
      .then(() => findSnapshotTool(program.path, readNode().version))
      .catch(({ message }: Error) => log.warn(message));
  stopper.leave = () =>
    flags.leaveOnStop && agent.memberId !== null
      ? leaveBeforeStop(readNode(), agent.memberId, log, signal)
      : undefined;
  const last = await agent.run();
  if (!stopper.leaving) {
    if (last) throwIfRefused(last, readNode().url);
    return last ? undefined : agent;
  }
  if (!signal.aborted) await once(signal, "abort");
  // This agent has ended, so the token need no longer keep this node from joining.
  const node = readNode();
  await tokenClientOf(node)
    .allowBack(node.name)
    .catch(() => {});
  return undefined;
}

async function hasData(flags: RunFlags, settings: ReadonlyMap<string, string>): Promise<boolean> {
  const { name, dataDir } = givenIdentity(flags, settings);
  const path = dataDir ?? (await findDataDir(name, settings));
  return (await inspectDataDir(path, settings.get("wal-dir"))).hasWal;
}

async function runAgent(word: string | undefined, words: string[], flags: RunFlags): Promise<void> {
  const secrets = givenSecrets();
  const request = { ...readOperands(word, words, process.env), flags, secrets, env: process.env };
  if (flags.dryRun) {
    const { identity, readNode } = await prepareRun(request);
    requireSameTls(identity);
    return printPreview(readNode(), flags);
  }
  const settings = readEtcdSettings(request);
  const log = createLog(stdout);
  const onTurn = process.env.NOTIFY_SOCKET ? systemdNotifier(log) : undefined;
  const stopper = new Stopper();
  const { signal } = stopper;
  stopper.listen();
  let agent: Agent | undefined;
  const whyNotReady = async (): Promise<string | undefined> => {
    if (stopper.leaving) return "the member is leaving";
    if (signal.aborted) return "the agent is stopping";
    return agent ? agent.whyNotReady() : "the agent is starting";
  };
  const probes = flags.probeAddr && new ProbePort(flags.probeAddr, whyNotReady);
  try {
    await probes?.open(() => hasData(flags, settings), log);
    // Before its certificates are issued: optimizing code that runs once costs more than it saves.
    beFrugal();
    do {
      const run = await prepareWhenPossible(
        () => prepareRun(request, agent?.secretId),
        log,
        signal,
      );
      if (!run || signal.aborted) return;
      const { identity, readNode, program, dropped, certificates } = run;
      requireSameTls(identity);
      if (dropped.length > 0)
        log.warn({ variables: dropped }, "these are not passed on to etcd: flags take their place");
      const findNewUrls = watchAddress(identity, () =>
        completeIdentity(request.url, flags, settings),
      );
      const renewCertificates = certificates && (() => certificates.keepFresh());
      await renewCertificates?.();
      const options = { readNode, findNewUrls, renewCertificates, program, log, signal, onTurn };
      agent = new Agent(options);
      agent = await superviseNode(agent, options, flags, stopper).finally(() =>
        certificates?.remove(),
      );
    } while (agent);
  } finally {
    probes?.close();
  }
}

/** `muster run` */
export function defineRun(command: Command): void {
  addNodeOptions(command)
    .description("start and supervise etcd: found, join, grow and heal a cluster from one line")
    .option("--dry-run", "print the next decision, and do nothing")
    .option("--json", "print that as JSON")
    .addHelpText(
      "after",
      `
Give every node the same secret, from \`muster secret\`, in MUSTER_SECRET or MUSTER_SECRET_FILE.
Both of etcd's ports then have mutual TLS, with certificates that the agent makes and renews.

Examples:
  MUSTER_SECRET_FILE=/etc/muster/secret muster run "$URL"
  muster run "$URL" --data-dir /data/etcd -- --quota-backend-bytes 8000000000`,
    )
    .action(runAgent);
}
