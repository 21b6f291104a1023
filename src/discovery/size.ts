import { limits } from "./limits.ts";
import { Refusal } from "./refusal.ts";

/** The size of a token made without one. */
export const defaultSize = 3;

/** Reads a cluster size as a person or a script writes it. */
export function parseSize(text: string): number {
  const size = /^\s*\+?\d+\s*$/.test(text) ? Number(text) : 0;
  if (size >= 1 && size <= limits.maxSize) return size;
  throw new Refusal(
    "invalid-request",
    `size must be a whole number from 1 to ${limits.maxSize}, not ${JSON.stringify(text.slice(0, 40))}`,
  );
}
