import { parseFlags, variableOf } from "../../etcd/command-line.ts";
import { asWritten, startsDeferred } from "../../node-config/deferred.ts";
import { parseEnvironmentFile } from "../../node-config/formats/environment-file.ts";
import { lineKind } from "../../node-config/formats/line-kind.ts";
import { scriptSteps } from "../../node-config/formats/script-steps.ts";
import { parseUnit } from "../../node-config/formats/unit-file.ts";
import { splitWords } from "../../node-config/text.ts";

/** What gives a node its token: a discovery URL, or the token of v3 discovery. */
export interface Setting {
  kind: "url" | "token";
  value: string;
  /** Why it may not be in force. */
  doubt?: string | undefined;
}

/** A process's environment. */
export type Variables = ReadonlyMap<string, string>;

/** Reads a file that another holds. */
export type ReadInner = (text: string) => Setting[];

const agentUrl = "MUSTER_URL";
const nodeVariable = /^(?:ETCD_DISCOVERY(?:_TOKEN)?|MUSTER_URL)$/;
/** Its program or its image. */
const etcd = /^(?:[^=]*\/)?etcd[23]?(?:-wrapper|-v?\d[\d.]*|[:@][^/]*)?$/;
const mostBranches = 30;

/** The `NAME=value` words, also those behind Docker's flag. */
export function assignmentsIn(words: readonly string[]): [string, string][] {
  return words.flatMap((word): [string, string][] => {
    const [, name, value = ""] = /^(?:--env=|-e=?)?([A-Za-z_]\w*)=(.*)$/s.exec(word) ?? [];
    return name ? [[name, value]] : [];
  });
}

/** Fills in the variables that are known, as systemd, Compose and Kubernetes write them. */
export function filled(word: string, variables: Variables): string {
  return word.replace(/\$\$|\$\{\w+\}|\$\(\w+\)|\$\w+/g, (written) =>
    written === "$$" ? "$" : (variables.get(written.replace(/\W/g, "")) ?? written),
  );
}

function ofEtcd(words: readonly string[], variables: Variables): Setting[] {
  const flags = parseFlags(words);
  const get = (flag: string): string => flags.get(flag) ?? variables.get(variableOf(flag)) ?? "";
  const file = asWritten(get("config-file"));
  const doubt = file
    ? `etcd ignores flags and variables here, and reads only ${file}: paste that file.`
    : undefined;
  const settings: Setting[] = [
    { kind: "url", value: get("discovery"), doubt },
    { kind: "token", value: get("discovery-token"), doubt },
  ];
  // That is what a flag with no value gives.
  return settings.filter(({ value }) => value !== "true");
}

function ofAgent(words: readonly string[], variables: Variables): Setting[] {
  const own = words.includes("--") ? words.slice(0, words.indexOf("--")) : words;
  const operand = own.find((word, index) => {
    const before = own[index - 1] ?? "";
    const isUrl = /^https?:\/\/[^/]+\/./.test(word) && !/^--[\w-]+-(?:mirror|to|url)$/.test(before);
    return isUrl || (startsDeferred(word) && !/^--[^=]+$/.test(before));
  });
  return [{ kind: "url", value: operand ?? variables.get(agentUrl) ?? "" }];
}

/** What variables set where their command is out of sight, so that either etcd or the agent may read them. */
export function ofVariables(variables: Variables): Setting[] {
  const options = ["ETCD_OPTS", "DAEMON_ARGS"].map((name) => variables.get(name) ?? "").join(" ");
  return [...ofEtcd(splitWords(options, "ETCD_OPTS"), variables), ...ofAgent([], variables)];
}

/** What a command gives the node that it starts. Nothing if it starts none, as other programs have a `--discovery-token` too. */
export function ofCommand(
  words: readonly string[],
  given: Variables,
  readInner: ReadInner,
): Setting[] | undefined {
  const own = assignmentsIn(words);
  const variables = new Map([...given, ...own]);
  const after = (before: RegExp, word: RegExp): number =>
    words.findIndex((each, at) => word.test(each) && before.test(words[at - 1] ?? "")) + 1;
  const script = after(/(?:^|\/)(?:ba|da|a|z)?sh$|^-[a-z]$/, /^-[a-z]*c[a-z]*$/);
  if (script > 0) return ofScript(words[script] ?? "", variables, readInner);
  const agent = after(/muster[^/]*$|main\.js$|^$/, /^(?:run|install)$/) || after(/^-s$/, /^--$/);
  if (agent > 0) return ofAgent(words.slice(agent), variables);
  const program = words.find((word) => !/^(?:exec|sudo|nohup|env)$|^\w+=/.test(word)) ?? "";
  const isEtcd =
    program.startsWith("-") ||
    etcd.test(program) ||
    after(etcd, /^-/) > 0 ||
    words.some((word) => /^--?discovery(?:-endpoints)?(?:=|$)/.test(word));
  if (isEtcd) return ofEtcd(words, variables);
  return own.some(([name]) => nodeVariable.test(name)) ? ofVariables(variables) : undefined;
}

/** Follows a script. Of its assignments under a condition, only the chosen one is made. */
function runBranch(
  script: string,
  given: Variables,
  readInner: ReadInner,
  chosen: number,
): { settings: Setting[]; branches: number } {
  const variables = new Map(given);
  const [started, written]: [Setting[], Setting[]] = [[], []];
  let branches = 0;
  for (const { words, input, isConditional } of scriptSteps(script, (name) =>
    variables.get(name),
  )) {
    const operands = words.slice(/^(?:export|local|readonly)$/.test(words[0] ?? "") ? 1 : 0);
    const assignments = assignmentsIn(operands);
    if (assignments.length > 0 && assignments.length === operands.length) {
      if (!isConditional || branches++ === chosen)
        for (const [name, value] of assignments) variables.set(name, value);
    } else if (words[0] === "unset") for (const name of words) variables.delete(name);
    else if (input !== undefined) written.push(...readInner(input));
    else if (/^(?:echo|printf)$/.test(words[0] ?? ""))
      written.push(...ofVariables(new Map(assignments)));
    else started.push(...(ofCommand(words, variables, readInner) ?? []));
  }
  const isSet = started.some(({ value }) => value);
  return { settings: [...written, ...(isSet ? started : ofVariables(variables))], branches };
}

/** What a script or a typed command sets, whichever way its conditions go. */
export function ofScript(script: string, variables: Variables, readInner: ReadInner): Setting[] {
  const { settings, branches } = runBranch(script, variables, readInner, -1);
  for (let chosen = 0; chosen < Math.min(branches, mostBranches); chosen++)
    settings.push(...runBranch(script, variables, readInner, chosen).settings);
  return settings;
}

function loadVariables(text: string, variables: Map<string, string>): Variables {
  for (const { name, value, isLiteral } of parseEnvironmentFile(text).assignments)
    variables.set(name, isLiteral ? value : filled(value, variables));
  return variables;
}

/** A unit with its drop-ins, as `systemctl cat` prints them, and maybe with its environment file. */
function ofUnit(text: string, readInner: ReadInner): Setting[] {
  const { directives } = parseUnit(`[Service]\n${text}`, { path: "", kind: "systemd-unit" });
  const inForce = (key: string): string[][] => {
    const lines = directives.filter((line) => line.key === key).map(({ words }) => words);
    return lines.slice(lines.findLastIndex((words) => words.length === 0) + 1);
  };
  const commands = inForce("ExecStart");
  const units = text.split(/^\[Service\]/m);
  // A second command with no reset before it is another unit's.
  if (commands.length > 1 && units.length > 2)
    return units.flatMap((unit) => ofUnit(unit, readInner));
  const variables = new Map(assignmentsIn(inForce("Environment").flat()));
  if (inForce("EnvironmentFile").length > 0)
    loadVariables(text.match(/^[A-Z][A-Z\d_]*=.*/gm)?.join("\n") ?? "", variables);
  const expand = (word: string): string[] =>
    /^\$\w+$/.test(word) ? splitWords(filled(word, variables), word) : [filled(word, variables)];
  const run = ([program = "", ...rest]: string[]): Setting[] =>
    ofCommand([program.replace(/^[-@:+!]+/, ""), ...rest.flatMap(expand)], variables, readInner) ??
    [];
  // The container may be made beforehand.
  const settings = [...inForce("ExecStartPre"), ...commands].flatMap(run);
  return settings.some(({ value }) => value) ? settings : ofVariables(variables);
}

/** What a file of lines sets: a unit, an environment file, flags or a script. Throws if it is broken. */
export function ofLines(text: string, readInner: ReadInner): Setting[] {
  const kind = lineKind(text);
  if (kind === "systemd-unit") return ofUnit(text, readInner);
  // Only a shell takes several assignments on one line, or a quote that is written '\''.
  if (kind === "environment-file" && text.trim().includes("\n") && !text.includes("'\\''"))
    return ofVariables(loadVariables(text, new Map()));
  const script = kind === "flags-file" ? text.replace(/(?:^|\s)#.*|\\$|\n/gm, " ") : text;
  return ofScript(script, new Map(), readInner);
}
