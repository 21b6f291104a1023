/** Milliseconds since 1970, as answers and messages show a time. */
export function iso(at: number): string {
  return new Date(at).toISOString();
}

/** The same, for a time that may be missing. */
export function isoOrNull(at: number | null | undefined): string | null {
  return typeof at === "number" ? iso(at) : null;
}
