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

/** 3006010 for `3.6.10`, which grows with the release. 0 for text that is no version. */
export function releaseNumber(version: string): number {
  const [, major = 0, minor = 0, patch = 0] =
    /^(\d{1,3})\.(\d{1,3})(?:\.(\d{1,3}))?/.exec(version) ?? [];
  return Number(major) * 1e6 + Number(minor) * 1e3 + Number(patch);
}

/** Orders versions, the oldest first. `3.7.0-rc.1` comes before `3.7.0`, and a `+build` does not count. */
export function compareVersions(a: string, b: string): number {
  const [preA, preB] = [a, b].map((version) => /^[\d.]+-([^+]*)/.exec(version)?.[1]);
  return (
    releaseNumber(a) - releaseNumber(b) ||
    (preA && preB ? naturalOrder(preA, preB) : Number(!preA) - Number(!preB))
  );
}

/** The oldest of some versions. */
export function oldestOf(versions: readonly string[]): string | undefined {
  return versions.toSorted(compareVersions)[0];
}

const longestVersion = 24;

/** A version that fits a table or a sentence. A node may report any text. */
export function shortVersion(version: string | null | undefined): string | undefined {
  if (!version) return undefined;
  return version.length > longestVersion ? `${version.slice(0, longestVersion - 3)}...` : version;
}
