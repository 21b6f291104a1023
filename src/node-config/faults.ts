import { asWritten } from "./deferred.ts";
import { limits } from "./limits.ts";
import type { ConfigFault, ConfigKind } from "./node-config.ts";

/** The given file that something was written in, directly or embedded. */
export interface ConfigSource {
  path: string;
  kind: ConfigKind;
}

/** Cuts out all that could be a URL's user and password. */
export function withoutLogin(text: string): string {
  const end = text.lastIndexOf("@");
  return end < 0 ? text : `${/^[a-z]+:\/\//i.exec(text)?.[0] ?? ""}***${text.slice(end)}`;
}

/** A value as a message quotes it. */
export const show = (text: string): string =>
  JSON.stringify(withoutLogin(asWritten(text)).slice(0, 200));

/** A fault whose message starts with the file. */
export function fault(
  severity: ConfigFault["severity"],
  code: ConfigFault["code"],
  { path }: { path: string },
  problem: string,
): ConfigFault {
  return { code, severity, message: `${path}: ${problem}` };
}

/** The fault for whatever stopped a file from being read. */
export function unreadable(file: { path: string }, cause: unknown): ConfigFault {
  const problem = cause instanceof Error ? cause.message : String(cause);
  return fault("error", "config-unreadable", file, problem);
}

/** The fault for a script or template whose settings only a run could tell. */
export function notFollowed(file: { path: string }, reason: string): ConfigFault {
  const problem = `${reason}, so its settings were not read; run muster doctor with no flags on the node, or give the unit or settings that it produces`;
  return fault("warning", "config-not-followed", file, problem);
}

/** Returns the list, or throws if it is longer than any one node needs. */
export function bounded<Item>(items: Item[], what: string): Item[] {
  if (items.length > limits.parts) throw new Error(`has more than ${limits.parts} ${what}`);
  return items;
}

/** Runs a reader of an embedded file, so that its line numbers come with that file's name. */
export function within<Result>(name: string, read: () => Result): Result {
  try {
    return read();
  } catch (cause) {
    throw new Error(`in ${name}: ${cause instanceof Error ? cause.message : cause}`);
  }
}
