import { naturalOrder } from "./natural-order.ts";

/** Whether a version such as `3.5.2` is at least 3.`minor`. An unknown one is taken for current. */
export function isAtLeast(version: string | null | undefined, minor: number): boolean {
  const [major = 3, actual = minor] = version?.split(".").map(Number) ?? [];
  return major > 3 || (major === 3 && actual >= minor);
}

/** `3.5` for `3.5.2`. */
export function minorOf(version: string): string {
  return version.split(".").slice(0, 2).join(".");
}

/** 5 for `3.5.2`. */
export function minorNumber(version: string): number {
  return Number(version.split(".")[1]);
}

/** The oldest of some versions. */
export function oldestOf(versions: readonly string[]): string | undefined {
  return versions.toSorted(naturalOrder)[0];
}
