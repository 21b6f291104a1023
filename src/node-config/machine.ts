import { posix } from "node:path";
import type { GivenFile } from "./held-file.ts";

/** The machine that files are installed on. */
export interface Machine {
  hostname: string;
  machineId?: string | undefined;
  /** The unit's full name, with its instance: `etcd@a.service`. */
  unit?: string | undefined;
}

/** What is at an absolute path: a file, a folder with its entries' names, or nothing. */
export type FileLookup = (
  path: string,
) => GivenFile | { path: string; names: string[] } | undefined;

const shortName = (hostname: string): string => hostname.replace(/\..*/, "");

function definedOnly(values: Record<string, string | undefined>): Map<string, string> {
  return new Map(
    Object.entries(values).filter((entry): entry is [string, string] => entry[1] !== undefined),
  );
}

/** The values of systemd's specifiers, as far as a unit's name and its machine tell them. */
export function knownSpecifiers(unit: string | null, machine: Machine | null): Map<string, string> {
  const stem = unit?.replace(/\.service$/, "");
  const [prefix, instance] = stem?.split("@") ?? [];
  const isTemplate = instance === "";
  return definedOnly({
    "%p": prefix,
    "%n": isTemplate ? undefined : (unit ?? undefined),
    "%N": isTemplate ? undefined : stem,
    // A given file may be a renamed copy of a template.
    "%i": isTemplate ? undefined : (instance ?? (machine ? "" : undefined)),
    "%H": machine?.hostname,
    "%l": machine ? shortName(machine.hostname) : undefined,
    "%m": machine?.machineId,
  });
}

/** The ways in which a script asks for the machine's name, with their answers. */
export function knownSubstitutions({ hostname }: Machine): Map<string, string> {
  return definedOnly({ "$(hostname)": hostname, "$(hostname -s)": shortName(hostname) });
}

/** The files that match a path, whose last part may hold `*`, `?` and `[...]`, in order. */
export function matchFiles(pattern: string, lookup: FileLookup): GivenFile[] {
  const fileAt = (path: string): GivenFile[] => {
    const found = lookup(path);
    if (!found) return [];
    return ["names" in found ? { path, failure: new Error("is a folder, not a file") } : found];
  };
  const { dir, base } = posix.parse(pattern);
  if (!/[*?[]/.test(base)) return fileAt(pattern);
  const folder = lookup(dir);
  if (!folder || !("names" in folder)) return folder && "failure" in folder ? [folder] : [];
  const expression = base
    .replace(/[.+^${}()|\\]/g, "\\$&")
    .replace(/\*+/g, ".*")
    .replaceAll("?", ".")
    .replaceAll("[!", "[^");
  const matcher = new RegExp(`^${base.startsWith(".") ? "" : "(?!\\.)"}${expression}$`);
  return folder.names
    .filter((name) => matcher.test(name))
    .sort()
    .flatMap((name) => fileAt(posix.join(dir, name)));
}
