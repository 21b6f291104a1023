import type { Moment, Stall } from "./policy.ts";

/** When the service could hear. */
export type Hearing = Pick<Moment, "now" | "listeningSince" | "stalls">;

const mostStalls = 64;

/** A time, moved on by the stalls since. From there to now is how long the service has listened. */
export function pastStalls(time: number, { now, stalls = [] }: Hearing): number {
  let moved = time;
  for (const [from, to] of stalls) moved += Math.max(0, Math.min(to, now) - Math.max(from, time));
  return moved;
}

/** From when a silence counts, if it began at this time. */
export function silentSince(time: number, hearing: Hearing): number {
  return pastStalls(Math.max(time, hearing.listeningSince ?? 0), hearing);
}

/** Joins the two that are closest for their age. The earlier moves later, so no silence comes to count for more. */
function joinClosest(stalls: Stall[], now: number): void {
  const joints = stalls.slice(1).map(([nextFrom, nextTo], place) => {
    const [from, to] = stalls[place] as Stall;
    const joined: Stall = [nextFrom - (to - from), nextTo];
    return { place, joined, spread: (nextTo - from) / (now - from) };
  });
  const { place, joined } = joints.reduce((a, b) => (b.spread < a.spread ? b : a));
  stalls.splice(place, 2, joined);
}

/** Stalls in order, apart and few. Those in the future are from a clock that was ahead. */
export function mergeStalls(all: readonly Stall[], now: number): Stall[] {
  const stalls: Stall[] = [];
  for (const [from, to] of all.filter(([from]) => from < now).sort((a, b) => a[0] - b[0])) {
    const last = stalls.at(-1);
    if (last && from <= last[1]) last[1] = Math.max(last[1], to);
    else stalls.push([from, to]);
  }
  while (stalls.length > mostStalls) joinClosest(stalls, now);
  return stalls;
}
