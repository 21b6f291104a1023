import { Refusal } from "../refusal.ts";
import type { Entry } from "../token.ts";

/** What must hold of a key for a write or a deletion to go ahead. */
export interface Conditions {
  prevExist?: boolean | undefined;
  prevValue?: string | undefined;
  prevIndex?: number | undefined;
}

/** Whether the conditions compare a value or an index. */
export function compares({ prevValue, prevIndex }: Conditions): boolean {
  return prevValue !== undefined || prevIndex !== undefined;
}

/** The entry, if it exists and is as the conditions say. */
export function requireMatch<Found extends Pick<Entry, "value" | "revision">>(
  entry: Found | undefined,
  { prevValue, prevIndex }: Conditions = {},
): Found {
  if (!entry) throw new Refusal("key-not-found", "the token has no such entry");
  const failures = [
    prevValue !== undefined && prevValue !== entry.value && `[${prevValue} != ${entry.value}]`,
    prevIndex !== undefined &&
      prevIndex !== entry.revision &&
      `[${prevIndex} != ${entry.revision}]`,
  ].filter(Boolean);
  if (failures.length > 0) throw new Refusal("compare-failed", failures.join(" "));
  return entry;
}
