/** Whoever made a token with neither the admin's key nor a team's. */
export interface Stranger {
  /** Its address, or for IPv6 its network. */
  source: string;
  /** Its cluster was monitored in format 2, which left out none. */
  isMonitored?: true | undefined;
}

/** What a fleet knows a token by. */
export interface Tags {
  /** What people call it. No two of one owner's tokens share one. */
  name?: string | undefined;
  labels: Record<string, string>;
  /** The team whose key manages it. */
  owner?: string | undefined;
  /** The secret in its read URL. A rotated token has passed it on. */
  readId?: string | undefined;
  /** It was replaced on this token, so no earlier token has shown it. */
  isReadIdReplaced?: true | undefined;
  /** Who made it, until the admin or a team claims it. */
  stranger?: Stranger | undefined;
}

/** Letter case does not tell names apart, or `Prod` would make a second token beside `prod`. */
export function foldName(name: string): string {
  return name.toLowerCase();
}

/** Whether two names of tokens or of teams are the same. */
export function isSameName(a: string | undefined, b: string | undefined): boolean {
  return foldName(a ?? "") === foldName(b ?? "");
}

/** Labels as `KEY=VALUE`, in order. */
export function labelPairs(labels: Tags["labels"]): string[] {
  return Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .sort();
}
