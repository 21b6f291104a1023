import { createInterface } from "node:readline";
import { printable } from "../text/printable.ts";

/** The flag of every command that reports. */
export interface JsonFlag {
  json?: boolean;
}

/** A terminal gets no control character of a user's. */
function write(stream: NodeJS.WriteStream, lines: readonly string[]): void {
  stream.write(`${lines.join("\n").trimEnd().split("\n").map(printable).join("\n")}\n`);
}

/** Prints lines to standard output. */
export function printLines(...lines: readonly string[]): void {
  write(process.stdout, lines);
}

/** Prints a value as JSON, or else as text. */
export function print(
  { json }: JsonFlag,
  value: unknown,
  text: () => string | readonly string[],
): void {
  write(process.stdout, [json ? JSON.stringify(value, null, 2) : text()].flat());
}

/** Prints lines for the person, apart from the output that a script captures. */
export function tell(...lines: readonly string[]): void {
  write(process.stderr, lines);
}

/** Asks on the terminal. No answer is a no. */
export async function isConfirmed(question: string): Promise<boolean> {
  tell(`${question} [y/N]`);
  if (process.stdin.readableEnded) return false;
  const lines = createInterface({ input: process.stdin });
  const { value = "" } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  return /^\s*y(es)?\s*$/i.test(value);
}
