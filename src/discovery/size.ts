import { limits } from "./limits.ts";
import { Refusal } from "./refusal.ts";
import type { Token } from "./token.ts";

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

type Sizes = Pick<Token, "size" | "targetSize">;

/**
 * The sizes with which a token starts over. A cluster that was shrunk has no more nodes to found
 * the next, and one that was grown is grown again after it has formed.
 */
export function nextSizes({ size, targetSize = size }: Sizes): Sizes {
  return targetSize > size ? { size, targetSize } : { size: targetSize };
}
