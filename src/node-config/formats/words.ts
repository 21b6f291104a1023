import { split } from "shlex";

/** Splits at blanks outside quotes, and expands nothing. Throws, naming the place. */
export function splitWords(text: string, place: string): string[] {
  try {
    return split(text);
  } catch {
    throw new Error(`${place} has a quote that is not closed`);
  }
}
