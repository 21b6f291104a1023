import { printable } from "../text/printable.ts";

/** The flag of every command that reports. */
export interface JsonFlag {
  json?: boolean;
}

/** Prints a value as JSON, or else as text. Either way a terminal gets no control character of a user's. */
export function print(
  { json }: JsonFlag,
  value: unknown,
  text: () => string | readonly string[],
): void {
  const lines = json
    ? JSON.stringify(value, null, 2).split("\n")
    : [text()].flat().join("\n").trimEnd().split("\n");
  process.stdout.write(`${lines.map(printable).join("\n")}\n`);
}

/** Prints lines for the person, apart from the output that a script captures. */
export function tell(...lines: readonly string[]): void {
  process.stderr.write(`${lines.join("\n").trimEnd().split("\n").map(printable).join("\n")}\n`);
}
