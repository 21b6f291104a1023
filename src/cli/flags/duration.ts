const unitLengths: Record<string, number> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
  d: 86_400_000,
};

const term = /(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h|d)/g;

/** Milliseconds in one of Go's durations (`1h30m`), with `d` for days. Only 0 needs no unit. */
export function parseDuration(text: string): number | undefined {
  if (text === "0") return 0;
  if (text === "" || text.replace(term, "") !== "") return undefined;
  let sum = 0;
  for (const [, amount, unit = ""] of text.matchAll(term))
    sum += Number(amount) * (unitLengths[unit] ?? 0);
  return Math.ceil(sum);
}
