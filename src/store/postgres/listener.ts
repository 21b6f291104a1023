import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type pg from "pg";
import { connect, isPooled } from "./connection.ts";

/** Any database user can read this channel, so it carries row ids and never tokens. */
export const channel = "muster_tokens";

/** Told of a row that has changed, or with no id that any may have. It never rejects. */
type OnChange = (id?: string) => Promise<void>;

const reconnectDelay = 250;
const pingInterval = 10_000;
const pollInterval = 200;

function pause(time: number, signal: AbortSignal): Promise<void> {
  return sleep(time, undefined, { signal }).catch(() => {});
}

/** Passes notifications on until the connection is lost. Some may have been missed before it was made. */
async function listen(client: pg.Client, onChange: OnChange, signal: AbortSignal): Promise<void> {
  const lost = new AbortController();
  const lose = (): void => lost.abort();
  signal.addEventListener("abort", lose);
  client
    .on("error", lose)
    .on("end", lose)
    .on("notification", ({ payload }) => onChange(payload));
  // A connection that dies silently is only found by using it.
  const ping = setInterval(() => client.query("SELECT 1").catch(lose), pingInterval);
  try {
    await client.query(`LISTEN ${channel}`);
    void onChange();
    if (!lost.signal.aborted && !signal.aborted) await once(lost.signal, "abort");
  } finally {
    clearInterval(ping);
    signal.removeEventListener("abort", lose);
  }
}

/** Takes at most a fifth of the time, however many tokens are watched. */
async function poll(onChange: OnChange, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    const start = performance.now();
    await onChange();
    await pause(Math.max(pollInterval, 4 * (performance.now() - start)), signal);
  }
}

/** Reports changes until it is aborted. Behind a pooler it polls, as there LISTEN would subscribe other clients. */
export async function listenForChanges(
  url: string,
  onChange: OnChange,
  signal: AbortSignal,
): Promise<void> {
  while (!signal.aborted) {
    let client: pg.Client | undefined;
    try {
      client = await connect(url);
      if (await isPooled(client)) break;
      await listen(client, onChange, signal);
    } catch {
      // Requests report the outage, and the slow poll stands in meanwhile.
    } finally {
      void client?.end();
    }
    await pause(reconnectDelay, signal);
  }
  await poll(onChange, signal);
}
