import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { isAway } from "../../api/client.ts";
import { paragraph } from "../../text/layout.ts";
import { quote } from "../../text/shell.ts";
import { exitCodes } from "../exit.ts";
import { addAccessOptions, type ClusterFlags, endpointsOption } from "../flags/access.ts";
import { periodOption, type TokenArgument } from "../flags/arguments.ts";
import { addTokenArgument, findOwnToken } from "../flags/named-token.ts";
import { print, tell } from "../output.ts";
import { type HealthReading, readHealth } from "../remote/read-health.ts";
import { memberLines, problemLines, snapshotLines, timeOf } from "../text/health.ts";

const pollInterval = 500;

function statusLines({ health, source, view, doubt }: HealthReading, url: string): string[] {
  const isKnown = health.members.some(({ state }) => state !== "unknown");
  const count = isKnown ? `: ${health.votersUp} of ${health.voters} voters up` : "";
  const id = view?.state === "complete" ? view.clusterId : null;
  const label = view?.name && id ? `${view.name} (${id})` : (view?.name ?? id);
  const cluster = label ? `Cluster ${label}` : "The cluster";
  const now = timeOf(health);
  const status = health.status === "unknown" ? "of unknown health" : health.status;
  return [
    `${cluster} is ${health.isStarting ? "starting" : status}${count}${source === "probes" ? ", by probes from here" : ""}.`,
    ...memberLines(health, now),
    ...snapshotLines(health, now),
    ...problemLines(health, view ? url : undefined),
    ...(doubt ? ["", ...paragraph("", `${doubt}.`)] : []),
    ...(view && view.state !== "complete" ? [`  $ muster doctor ${quote(url)}`] : []),
  ];
}

/** Whether every member has been heard since the first reading. A machine that has just lost power has not missed a heartbeat yet. */
function isConfirmed(first: HealthReading, { health, source }: HealthReading): boolean {
  if (source === "probes") return true;
  return !health.members.some(
    ({ id, role, lastSignAt }) =>
      role !== "standby" &&
      first.health.members.some((old) => old.id === id && old.lastSignAt === lastSignAt),
  );
}

/** Why to go on waiting. A token that has ended will not come back. */
function whyWait(first: HealthReading, reading: HealthReading): string | undefined {
  const { health, view, doubt } = reading;
  if (view?.endedAt) return undefined;
  if (health.isStarting) return "The cluster is starting";
  if (health.status !== "healthy") return health.problems[0]?.message ?? doubt ?? health.status;
  return isConfirmed(first, reading)
    ? undefined
    : "It was healthy at the last heartbeats, and the next ones must confirm that";
}

/** Reads until the cluster is healthy or the time is up. A service that is away may come back. */
async function waitForHealth(
  token: TokenArgument,
  flags: ClusterFlags,
  wait: number,
): Promise<HealthReading> {
  const deadline = performance.now() + wait;
  let first: HealthReading | undefined;
  for (let told = ""; ; await sleep(pollInterval)) {
    let reason: string | undefined;
    try {
      const reading = await readHealth(token, flags);
      first ??= reading;
      reason = whyWait(first, reading);
      if (reason === undefined || performance.now() >= deadline) return reading;
    } catch (error) {
      if (!isAway(error) || performance.now() >= deadline) throw error;
      reason = (error as Error).message;
    }
    if (reason !== told) tell(`Waiting: ${reason}`);
    told = reason;
  }
}

async function runStatus(
  given: TokenArgument | undefined,
  flags: ClusterFlags & { wait?: number },
  command: Command,
): Promise<void> {
  const token = given ?? (await findOwnToken(command));
  const reading = await waitForHealth(token, flags, flags.wait ?? 0);
  const { health, source, view, doubt } = reading;
  print(flags, { ...health, clusterId: view?.clusterId ?? null, source, doubt }, () =>
    statusLines(reading, token.url),
  );
  process.exitCode = health.status === "healthy" ? exitCodes.fine : exitCodes.actionNeeded;
}

/** `muster status` */
export function defineStatus(command: Command): void {
  command
    .description("show a cluster's health, and what to do about each problem")
    .addOption(periodOption("--wait", "wait this long for it to be healthy"))
    .addOption(endpointsOption())
    .option("--json", "print JSON")
    .addHelpText(
      "after",
      `
On a node, root needs no URL. The members of a cluster without agents are asked from here.

Example, after each node of a rolling change:
  muster status "$URL" --wait 5m

Exits with 0 only if the cluster is healthy.`,
    )
    .action(runStatus);
  addTokenArgument(addAccessOptions(command), "the cluster's token, or its read URL", "[url]");
}
