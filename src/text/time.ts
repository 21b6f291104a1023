/** Milliseconds since 1970, as answers and messages show a time. */
export function iso(at: number): string {
  return new Date(at).toISOString();
}

/** The same, for a time that may be missing. */
export function isoOrNull(at: number | null | undefined): string | null {
  return typeof at === "number" ? iso(at) : null;
}

/** A time for a sentence, such as `2026-01-05 10:00 UTC`. */
export function toMinute(at: number): string {
  return `${iso(at).slice(0, 16).replace("T", " ")} UTC`;
}

const periodUnits = { h: 3_600_000, m: 60_000, s: 1000 };

/** Milliseconds as a flag takes them, in the largest unit that is exact. */
export function formatPeriod(period: number): string {
  const [unit, length] = Object.entries(periodUnits).find(([, each]) => period % each === 0) ?? [
    "ms",
    1,
  ];
  return `${period / length}${unit}`;
}

const spanUnits = { day: 86_400_000, hour: 3_600_000, minute: 60_000, second: 1000 };

/** Milliseconds for a sentence, and never rounded: "36 hours", "7 days", "1 hour 30 minutes". */
export function spokenSpan(span: number): string {
  const parts: string[] = [];
  let rest = span;
  for (const [unit, length] of Object.entries(spanUnits)) {
    if (unit === "day" && span < 2 * length && span !== length) continue;
    const count = unit === "second" ? rest / length : Math.floor(rest / length);
    rest %= length;
    if (count > 0) parts.push(`${count} ${unit}${count === 1 ? "" : "s"}`);
  }
  return parts.join(" ") || "0 seconds";
}
