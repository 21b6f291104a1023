import { basename, dirname, resolve } from "node:path";
import { runCommand } from "./command.ts";
import type { Starter } from "./contents.ts";
import { defer, unsettle } from "./deferred.ts";
import { containerCommand, mountOf, shortMountOf } from "./docker-run.ts";
import { loadEnvironment, loadReferences, spareEnvironmentFiles } from "./environment.ts";
import type { ConfigSource } from "./faults.ts";
import type { Launch } from "./launch.ts";
import { splitOnce } from "./text.ts";
import { splitWords } from "./words.ts";
import { at, type Mapping, mappingOf, textOf, textsOf } from "./yaml.ts";

const interpolation = /\$\$|\$(\w+)|\$\{(\w+)(?::?([-?+])([^{}]*))?\}/g;

/** Compose fills in variables from `.env` and from the shell that it runs in. */
function interpolate(launch: Launch, text: string): string {
  return text.replace(
    interpolation,
    (written, bare?: string, braced?: string, operator?: string, fallback = "") => {
      if (written === "$$") return "$";
      const value = operator === "+" ? undefined : launch.expand(bare ?? braced ?? "");
      return value ?? (operator === "-" ? unsettle(fallback) : defer(written));
    },
  );
}

function environmentOf({ environment }: Mapping): [string, string | undefined][] {
  return Array.isArray(environment)
    ? textsOf(environment).map((pair) => splitOnce(pair, "="))
    : Object.entries(mappingOf(environment)).map(([name, value]) => [name, textOf(value)]);
}

function startComposeService(launch: Launch, layers: Mapping[], folder: string): void {
  const dotEnv = spareEnvironmentFiles(launch).find(({ path }) => basename(path) === ".env");
  if (dotEnv) loadEnvironment(launch, dotEnv, "docker");
  const fill = (value: unknown): string => interpolate(launch, textOf(value) ?? "");
  const last = (key: string): unknown => layers.findLast((layer) => key in layer)?.[key];
  const all = (key: string): unknown[] => layers.flatMap((layer) => layer[key] ?? []);
  const wordsOf = (value: unknown): string[] =>
    Array.isArray(value) ? value.map(fill) : splitWords(fill(value), "a service's command");

  const environment = layers
    .flatMap(environmentOf)
    .map(([name, text]) => [name, fill(text ?? `\${${name}}`)] as const);
  const isBuiltEtcd = !last("image") && environment.some(([name]) => name === "ETCD_NAME");
  const image = isBuiltEtcd ? "etcd" : fill(last("image"));
  const command = containerCommand(image, wordsOf(last("entrypoint")), wordsOf(last("command")));
  const references = all("env_file").map((entry) => fill(at(entry, "path") ?? entry));
  launch.workingDirectory = fill(last("working_dir")) || null;
  launch.mounts = all("volumes").map((volume) =>
    typeof volume === "string"
      ? shortMountOf(fill(volume), folder)
      : mountOf(fill(at(volume, "source")), fill(at(volume, "target")), folder),
  );

  launch.variables = new Map();
  const paths = references.map((path) => resolve(folder, path));
  loadReferences(launch, paths, "docker");
  for (const [name, text] of environment) {
    launch.variables.set(name, { text, source: launch.originOf(text) });
  }
  runCommand(launch, command);
}

/** The services of a compose file, which lies at `path`. */
export function composeServices(document: Mapping, path: string, source: ConfigSource): Starter[] {
  return Object.entries(mappingOf(document.services)).map(([name, service]) => ({
    name: `service ${name}`,
    source,
    layers: [mappingOf(service)],
    start: (launch, layers) => startComposeService(launch, layers, dirname(path)),
  }));
}
