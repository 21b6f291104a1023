import { basename, posix } from "node:path";
import { reveal } from "./deferred.ts";
import { enterDockerRun } from "./docker-run.ts";
import { loadReferences } from "./environment.ts";
import type { Launch } from "./launch.ts";
import { limits } from "./limits.ts";
import { shellCommands } from "./shell.ts";
import { splitOnce } from "./text.ts";

const etcd = /^etcd(?:[23]|-wrapper|-v?\d[\d.]*)?$/;
const shell = /^(?:ba|da|a|z)?sh$/;
const engine = /^(?:docker|podman|nerdctl)$/;
/** Programs and keywords that go on to run another program. */
const prefix = /^(?:exec|env|sudo|nohup|setsid|nice|ionice|chrt|taskset|gosu|tini|then|else|do)$/;
const assignment = /^[A-Za-z_]\w*=/;

const programOf = (word: string): string => basename(reveal(word));

/** Skips assignments, and prefixes such as `sudo -u etcd` or `nice -n 5`. */
function programIndex(words: string[]): number {
  const index = words.findIndex(
    (word, at) =>
      !assignment.test(word) &&
      !prefix.test(programOf(word)) &&
      !(at > 0 && /^(?:-|[\d,-]+$)/.test(word)) &&
      !/^(?:-[ug]|--user|gosu)$/.test(words[at - 1] ?? ""),
  );
  return index < 0 ? words.length : index;
}

function assign(launch: Launch, words: string[], isExported: boolean): void {
  for (const word of words) {
    const [name, text] = splitOnce(word, "=");
    if (isExported) launch.unexported.delete(name);
    if (text === undefined) continue;
    if (!isExported && !launch.variables.has(name)) launch.unexported.add(name);
    launch.variables.set(name, { text, source: launch.originOf(text) });
  }
}

/** Follows a script up to the command that starts etcd, if it has one. */
export function runScript(launch: Launch, script: string, depth = 0): void {
  for (const words of shellCommands(script, (name) => launch.expand(name))) {
    const [program, operand = ""] = words;
    if (program === "export") assign(launch, words, true);
    else if (program === "." || program === "source") loadReferences(launch, [operand], "any");
    else if (program === "cd") {
      launch.workingDirectory = posix.isAbsolute(operand) ? operand : null;
    } else runCommand(launch, words, depth);
    if (launch.arguments) return;
  }
}

function runContainer(launch: Launch, words: string[], depth: number): void {
  const { variables, unexported, mounts, workingDirectory, isIncomplete } = launch;
  const faultCount = launch.faults.length;
  runCommand(launch, enterDockerRun(launch, words), depth);
  if (launch.arguments) return;
  // Some other container: the script goes on outside it.
  Object.assign(launch, { variables, unexported, mounts, workingDirectory, isIncomplete });
  launch.faults.length = faultCount;
}

/** Follows a command through shells, scripts and containers. Sets `arguments` if it runs etcd. */
export function runCommand(launch: Launch, words: string[], depth = 0): void {
  if (depth > limits.wrappers) throw new Error("its command is nested too deeply, or runs itself");
  const start = programIndex(words);
  assign(launch, words.slice(0, start), start < words.length);
  const [path = "", ...rest] = words.slice(start);
  const program = programOf(path);

  if (etcd.test(program)) {
    if (/^(?:gateway|grpc-proxy|--?version|--?help)$/.test(rest[0] ?? "")) return;
    launch.arguments = rest;
    // The wrapper starts a container, with a default data dir of its own.
    if (program === "etcd-wrapper") launch.workingDirectory = null;
  } else if (engine.test(program)) {
    const run = rest.indexOf("run");
    if (run >= 0) runContainer(launch, rest.slice(run + 1), depth + 1);
  } else if (shell.test(program)) {
    const option = rest.findIndex((word) => /^-[a-z]{0,8}c[a-z]{0,8}$/.test(word));
    if (option >= 0) runScript(launch, rest[option + 1] ?? "", depth + 1);
    else if (rest.length > 0)
      runCommand(launch, rest.slice(rest[0]?.startsWith("-") ? 1 : 0), depth + 1);
  } else {
    const script = launch.files.findLast((file) => !file.isGiven && file.path === path);
    if (script && /etcd|\.sh$/.test(program)) runScript(launch, launch.open(script), depth + 1);
  }
}
