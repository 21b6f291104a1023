/**
 * A place in a file that looks as if a setting is written there. Each edit gives guesses at the
 * file's new text, best first. Only the config reader can tell which of them is right.
 */
export interface Spot {
  /** The flag's name. It is empty for the word `etcd`, which flags can follow. */
  name: string;
  isVariable: boolean;
  set(value: string): string[];
  remove(): string[];
  /** Writes another setting after this one, in the same form. */
  add(name: string, value: string): string[];
}

/** The text with one part replaced. */
export function splice(text: string, start: number, end: number, part = ""): string {
  return text.slice(0, start) + part + text.slice(end);
}

/** What stands on the same line before `start`, and after `end`. */
export function around(text: string, start: number, end: number): [string, string] {
  const before = text.slice(0, start);
  return [before.slice(before.lastIndexOf("\n") + 1), /^[^\n]*/.exec(text.slice(end))?.[0] ?? ""];
}

/** Removes the lines that a part has to itself. A comment after it stays. */
export function withoutLines(text: string, start: number, end: number): string {
  const [before, after] = around(text, start, end);
  const comment = after.indexOf("#");
  return comment < 0
    ? splice(text, start - before.length, end + after.length + 1)
    : splice(text, start - before.trimStart().length, end + comment);
}
