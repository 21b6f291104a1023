import { limits } from "../../discovery/limits.ts";

/** As much of a text as the service takes from an agent. */
export function short(text: string): string {
  return text.slice(0, limits.sentenceLength);
}
