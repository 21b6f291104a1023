import { timeOwed } from "./checker.ts";

function outcomeOf({ status }) {
  if (status === 0 || status >= 500) return "unknown";
  return status < 300 ? "acknowledged" : "refused";
}

/** What the clients saw, in the shape that the checker reads. */
export function createHistory() {
  const tokens = [];
  const outages = [];
  const openWatches = new Set();

  function addToken(name, trial, predecessor?) {
    const token = { name, trial, predecessor, writes: [], boots: [], watches: [], sightings: [] };
    tokens.push(token);
    return token;
  }

  async function outage(work) {
    const span = { start: performance.now(), end: Infinity };
    outages.push(span);
    await work();
    span.end = performance.now();
  }

  async function watch(token, { node, from }, abort, send) {
    const open = { token, abort, span: { node, from, start: performance.now() } };
    openWatches.add(open);
    const answer = await send();
    openWatches.delete(open);
    token.watches.push({ ...open.span, end: performance.now() });
    return answer;
  }

  const watchesOwedFor = (duration) =>
    [...openWatches].filter(
      ({ token, span }) => timeOwed(token, { ...span, end: performance.now() }, outages) > duration,
    );

  return { tokens, outages, addToken, outage, watch, watchesOwedFor };
}

export function noteRevision({ sightings }, revision) {
  if (revision > (sightings.at(-1)?.revision ?? 0))
    sightings.push({ revision, at: performance.now() });
}

export async function recordWrite(token, write, send) {
  const start = performance.now();
  const answer = await send();
  const { node, life } = answer.body ?? {};
  const told = { outcome: outcomeOf(answer), revision: node?.modifiedIndex, life };
  token.writes.push({ ...write, ...told, start, end: performance.now() });
  noteRevision(token, answer.index);
  return answer;
}
