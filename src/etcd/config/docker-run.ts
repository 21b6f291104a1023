import { resolve } from "node:path";
import { isSettled } from "./deferred.ts";
import { loadReferences } from "./environment.ts";
import type { Launch, Mount } from "./launch.ts";
import { splitOnce } from "./text.ts";

const switches =
  /^(?:-[ditPq]+|--(?:rm|detach|interactive|tty|init|privileged|read-only|replace|publish-all|quiet|no-healthcheck|oom-kill-disable|sig-proxy))$/;

/** Whether a container image is one of etcd itself. */
function isEtcdImage(image: string): boolean {
  return /(?:^|\/)etcd(?:-(?:amd64|arm64))?(?::[^/]*|@[^/]*)?$/.test(image.slice(0, 300));
}

/** A mount. A relative path counts from `folder`; a bare name is a volume, which has no known path. */
export function mountOf(host: string, target: string, folder: string | null): Mount {
  if (host.startsWith("/")) return { target, host };
  return { target, host: host.startsWith(".") && folder !== null ? resolve(folder, host) : null };
}

/** A mount written as `HOST:TARGET[:OPTIONS]`, or as a target alone. */
export function shortMountOf(text: string, folder: string | null): Mount {
  const [first = "", target] = text.split(":");
  return target === undefined ? { target: first, host: null } : mountOf(first, target, folder);
}

function longMountOf(text: string): Mount {
  const { source, src, target, destination, dst } = Object.fromEntries(
    text.split(",").map((field) => splitOnce(field, "=")),
  );
  return mountOf(source ?? src ?? "", target ?? destination ?? dst ?? "", null);
}

/** The whole command of a container. Arguments without a program go to an etcd image's etcd. */
export function containerCommand(image: string, entrypoint: string[], rest: string[]): string[] {
  const words = [...entrypoint, ...rest];
  const [program = "-"] = words;
  const needsProgram = isEtcdImage(image) && (program.startsWith("-") || !isSettled(program));
  return needsProgram ? ["etcd", ...words] : words;
}

/** Moves the launch into the container of a `docker run`, and returns the command inside. */
export function enterDockerRun(launch: Launch, words: string[]): string[] {
  const options: [string, string][] = [];
  let index = 0;
  for (let word = words[0]; word?.startsWith("-"); word = words[++index]) {
    const [name, value] = splitOnce(word, "=");
    if (!switches.test(name)) options.push([name, value ?? words[++index] ?? ""]);
  }
  const valuesOf = (...names: string[]): string[] =>
    options.filter(([name]) => names.includes(name)).map(([, value]) => value);

  const outside = launch.variables;
  launch.variables = new Map();
  launch.unexported = new Set();
  loadReferences(launch, valuesOf("--env-file"), "docker");
  for (const [name, text] of valuesOf("-e", "--env").map((pair) => splitOnce(pair, "="))) {
    const value = text === undefined ? outside.get(name) : { text, source: launch.originOf(text) };
    if (value) launch.variables.set(name, value);
  }
  launch.mounts = [
    ...valuesOf("-v", "--volume").map((text) => shortMountOf(text, launch.workingDirectory)),
    ...valuesOf("--mount").map(longMountOf),
  ];
  launch.workingDirectory = valuesOf("-w", "--workdir").at(-1) ?? null;
  const [image = "", ...rest] = words.slice(index);
  const isNamedByVariable = !isSettled(image) && /^(?:-|$)/.test(rest[0] ?? "x");
  return containerCommand(isNamedByVariable ? "etcd" : image, valuesOf("--entrypoint"), rest);
}
