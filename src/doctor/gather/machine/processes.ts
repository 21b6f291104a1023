import { readFile, readlink, stat } from "node:fs/promises";
import { runsNode } from "../../../node-config/launch/programs.ts";
import type { NodeConfig } from "../../../node-config/node-config.ts";
import { readProcessConfig } from "../../../node-config/read.ts";
import { splitOnce } from "../../../node-config/text.ts";
import type { Invocation } from "../../../operations/shell/supervisor.ts";
import { secretVariables } from "../../../secret/secret.ts";
import { type Group, mountsOnHost, parseGroup, parseStatus } from "./proc-text.ts";
import type { MachineReader } from "./reader.ts";

/** An etcd or an agent that runs on this machine. */
export interface RunningNode extends Group {
  pid: number;
  /** Itself and the processes that started it, nearest first. */
  lineage: number[];
  isInContainer: boolean;
  config: NodeConfig;
  invocation: Invocation;
}

/** The variables that etcd, the agent or Go read. */
const mattersToNode =
  /^(?:ETCD(?:CTL)?_|MUSTER_(?:URL|SECRET|SECRET_FILE)$|GO(?:MAXPROCS|GC|MEMLIMIT)$|SSL_CERT_FILE$|NODE_EXTRA_CA_CERTS$)/;

// Other users' processes, and ones that have just ended, are no failure.
const quietly = (path: string): Promise<string> => readFile(path, "utf8").catch(() => "");

/** A process's command line, which is empty once it has ended. */
export async function wordsOf(pid: number): Promise<string[]> {
  return (await quietly(`/proc/${pid}/cmdline`))
    .replace(/\0+$/, "")
    .split("\0")
    .filter((word, index) => word || index > 0);
}

async function lineageOf(pid: number): Promise<number[]> {
  const { parent } = parseStatus(await quietly(`/proc/${pid}/status`));
  // In a container, process 1 may be the agent.
  return parent > 0 ? [pid, ...(await lineageOf(parent))] : [pid];
}

async function hasOwnRoot(folder: string): Promise<boolean> {
  const [theirs, ours] = await Promise.all([stat(`${folder}/root`).catch(() => null), stat("/")]);
  return theirs !== null && (theirs.dev !== ours.dev || theirs.ino !== ours.ino);
}

async function logFileOf(folder: string): Promise<string | null> {
  const isFile = (await stat(`${folder}/fd/2`).catch(() => null))?.isFile();
  const path = isFile ? await readlink(`${folder}/fd/2`).catch(() => null) : null;
  return path?.endsWith(" (deleted)") ? null : path;
}

async function readRunning(
  pid: number,
  words: string[],
  reader: MachineReader,
): Promise<RunningNode[]> {
  const folder = `/proc/${pid}`;
  const environment = await reader.text(`${folder}/environ`);
  const variables = Object.fromEntries(
    (environment ?? "")
      .split("\0")
      .map((pair) => splitOnce(pair, "="))
      .flatMap(([name, value = ""]) => (mattersToNode.test(name) ? [[name, value]] : [])),
  );
  const directory = await readlink(`${folder}/cwd`).catch(() => null);
  const isInContainer = await hasOwnRoot(folder);
  const mounts = isInContainer
    ? mountsOnHost(await quietly(`${folder}/mountinfo`), await quietly("/proc/self/mountinfo"))
    : null;
  const root = isInContainer ? `${folder}/root` : "/";
  const read = await readProcessConfig({
    label: `process ${pid}`,
    words,
    variables,
    workingDirectory: directory,
    mounts,
    root,
  });
  if (!read) return [];
  // Without its variables, the flags alone would give false faults.
  const config = environment === undefined ? { ...read, isOpenEnded: true, faults: [] } : read;
  const { uid, gid } = parseStatus(await quietly(`${folder}/status`));
  // An invocation is printed.
  const { [secretVariables.text]: _, ...shown } = variables;
  const log = isInContainer ? null : await logFileOf(folder);
  return [
    {
      ...parseGroup(await quietly(`${folder}/cgroup`)),
      ...{ pid, lineage: await lineageOf(pid), isInContainer, config },
      invocation: { words, variables: shown, directory, process: { pid, uid, gid }, log },
    },
  ];
}

interface Candidate {
  pid: number;
  words: string[];
  lineage: number[];
  isAgent: boolean;
}

async function findCandidates(reader: MachineReader): Promise<Candidate[]> {
  const candidates: Candidate[] = [];
  for (const pid of (await reader.names("/proc")).map(Number).filter(Number.isInteger)) {
    const words = await wordsOf(pid);
    const kind = runsNode(words);
    if (kind)
      candidates.push({ pid, words, lineage: await lineageOf(pid), isAgent: kind === "agent" });
  }
  return candidates;
}

/** The etcd that an agent runs, whose flags have what the agent has chosen. */
export async function findEtcdOf(agentPid: number, reader: MachineReader): Promise<RunningNode[]> {
  const etcd = (await findCandidates(reader)).find(
    ({ isAgent, lineage }) => !isAgent && lineage.includes(agentPid),
  );
  return etcd ? readRunning(etcd.pid, etcd.words, reader) : [];
}

/** The nodes that run, or the one that `only` is, runs or belongs to. An agent stands for its etcd. */
export async function findRunning(reader: MachineReader, only?: number): Promise<RunningNode[]> {
  const candidates = await findCandidates(reader);
  const agents = candidates.filter(({ isAgent }) => isAgent).map(({ pid }) => pid);
  const asked = only === undefined ? [] : await lineageOf(only);
  // Process 1 is the parent of every orphan, too.
  const starter = only === 1 ? null : only;
  const chosen = candidates
    .filter(({ lineage: [, ...parents] }) => !parents.some((parent) => agents.includes(parent)))
    .filter(
      ({ pid, isAgent, lineage: [, parent] }) =>
        only === undefined || pid === only || parent === starter || (isAgent && asked[1] === pid),
    );
  return (
    await Promise.all(chosen.map(({ pid, words }) => readRunning(pid, words, reader)))
  ).flat();
}
