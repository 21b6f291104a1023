const units = ["B", "KiB", "MiB", "GiB", "TiB"];

/** A size for a person, such as `1.6 GiB`. */
export function formatBytes(bytes: number): string {
  const step = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${Number((bytes / 1024 ** step).toFixed(1))} ${units[step]}`;
}

/** A size as a person types it: `0`, `500MB` or `1.5GiB`. */
export function parseBytes(text: string): number | undefined {
  const [, count, prefix = "", binary] =
    /^(\d{1,12}(?:\.\d+)?) ?(?:([kmgt])(i)?b?|b)$/i.exec(text) ?? [];
  if (count === undefined) return text === "0" ? 0 : undefined;
  const step = prefix ? "kmgt".indexOf(prefix.toLowerCase()) + 1 : 0;
  const bytes = Math.round(Number(count) * (binary ? 1024 : 1000) ** step);
  return Number.isSafeInteger(bytes) ? bytes : undefined;
}
