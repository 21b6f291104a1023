import type { ConfigSource } from "./faults.ts";
import { limits } from "./limits.ts";
import type { ConfigKind } from "./node-config.ts";
import { toText } from "./text.ts";

/** A file's bytes, or why there are none. */
export type GivenFile = { path: string; bytes: Uint8Array } | { path: string; failure: unknown };

/** A file that a unit, container or flag can refer to. */
export interface HeldFile {
  path: string;
  /** It is a file of its own, not one inside another. */
  isGiven: boolean;
  /** Its kind, if it holds etcd's settings even when nothing refers to it. */
  role: "environment-file" | "etcd-config-file" | "script" | null;
  /** Throws if the contents cannot be read or unpacked. */
  read: () => string;
  source: ConfigSource;
}

/** A file's text. Throws the cause if it has none. */
export function textOfFile(file: GivenFile): string {
  if ("failure" in file) throw file.failure;
  return toText(file.bytes, limits.fileBytes);
}

/** A file whose kind is known from what refers to it. */
export function holdFile(file: GivenFile, role: ConfigKind & HeldFile["role"]): HeldFile {
  const { path } = file;
  return { path, isGiven: true, role, read: () => textOfFile(file), source: { path, kind: role } };
}

/** How a message names the file. */
export function placeOf({ path, isGiven, source }: HeldFile): { path: string } {
  return { path: isGiven ? path : `${source.path}: in ${path}` };
}
