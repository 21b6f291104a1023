import { posix } from "node:path";
import type { ConfigSource } from "./faults.ts";
import { limits } from "./limits.ts";
import { toText } from "./text.ts";

/** A file's bytes, or why there are none. */
export type GivenFile = { path: string; bytes: Uint8Array } | { path: string; failure: unknown };

/** What is at an absolute path: a file, a folder with its entries' names, or nothing. */
export type FileLookup = (
  path: string,
) => GivenFile | { path: string; names: string[] } | undefined;

/** What a file is read as. */
export type FileRole = "environment-file" | "etcd-config-file" | "script";

/** A file that a unit, container or flag can refer to. */
export interface KnownFile {
  path: string;
  /** It is a file of its own, not one inside another. */
  isGiven: boolean;
  /** Set if it holds etcd's settings even when nothing refers to it. */
  role: FileRole | null;
  /** Throws if the contents cannot be read or unpacked. */
  read: () => string;
  source: ConfigSource;
}

/** A file's text. Throws the cause if it has none. */
export function textOfFile(file: GivenFile): string {
  if ("failure" in file) throw file.failure;
  return toText(file.bytes, limits.fileBytes);
}

/** A file of its own, whose role is known. */
export function knownFile(
  file: GivenFile | { path: string; text: string },
  role: FileRole,
): KnownFile {
  const { path } = file;
  const read = (): string => ("text" in file ? file.text : textOfFile(file));
  return { path, isGiven: true, role, read, source: { path, kind: role } };
}

/** How a message names the file. */
export function placeOf({ path, isGiven, source }: KnownFile): { path: string } {
  return { path: isGiven ? path : `${source.path}: in ${path}` };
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
