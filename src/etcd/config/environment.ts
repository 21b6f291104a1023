import { reveal, unsettle } from "./deferred.ts";
import { parseEnvironmentFile } from "./environment-file.ts";
import { bounded, fault, within } from "./faults.ts";
import type { HeldFile } from "./held-file.ts";
import type { Launch } from "./launch.ts";

/** Who reads an environment file. Only a shell understands `export`. */
type Reader = "systemd" | "docker" | "any";

// The platform writes only addresses and host names here.
const isMetadata = (path: string): boolean => path.startsWith("/run/metadata/");

/** Sets the variables of one environment file. */
export function loadEnvironment(launch: Launch, file: HeldFile, reader: Reader): void {
  const { source } = file;
  const text = launch.open(file);
  const { assignments, strayLines } = within(file.path, () => parseEnvironmentFile(text));
  const warn = (line: number, problem: string): void => {
    const place = `${file.isGiven ? "" : `in ${file.path}: `}line ${line}`;
    launch.faults.push(fault("warning", "config-ambiguous", source, `${place}: ${problem}`));
  };
  for (const line of strayLines) warn(line, "this is not NAME=value, so it was skipped");
  for (const { name, value, line, isExported, hasComment } of assignments) {
    const isSkipped = isExported && reader === "systemd";
    const keepsComment = hasComment && reader !== "docker";
    if (isSkipped) warn(line, `systemd skips ${name} because of "export"; remove that word`);
    if (keepsComment) {
      warn(line, `systemd takes the comment as part of ${name}; move it to a line of its own`);
    }
    const isInDoubt = isSkipped || (hasComment && reader === "systemd");
    launch.variables.set(name, { text: isInDoubt ? unsettle(value) : value, source });
  }
}

/** The given environment files that nothing has referred to yet. */
export function spareEnvironmentFiles(launch: Launch): HeldFile[] {
  return launch.files.filter(
    (file) => file.isGiven && file.role === "environment-file" && !launch.usedFiles.has(file),
  );
}

/** Loads the files that a unit or container names. Returns whether all were at hand. */
export function loadReferences(launch: Launch, paths: string[], reader: Reader): boolean {
  const found = bounded(paths, "environment files").map((path) => launch.findFile(path));
  const missing = paths.filter((path, index) => !found[index] && !isMetadata(path));
  const spare = spareEnvironmentFiles(launch).filter((file) => !found.includes(file));
  // With one file missing and one to spare, that one is a renamed copy.
  const copy = missing.length === 1 && spare.length === 1 ? spare[0] : undefined;
  let hasAll = true;
  for (const [index, path] of paths.entries()) {
    const file = found[index] ?? (isMetadata(path) ? undefined : copy);
    hasAll &&= file !== undefined;
    if (file) loadEnvironment(launch, file, reader);
    else if (!isMetadata(path)) {
      const problem = `reads variables from ${reveal(path)}, which was not given; add it with --config if it exists`;
      launch.faults.push(fault("info", "config-not-given", launch.source, problem));
      launch.isIncomplete = true;
      for (const value of launch.variables.values()) value.text = unsettle(value.text);
    }
  }
  return hasAll;
}
