import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { connectionOptions } from "./postgres-pool.ts";

/** Any database user can read this channel, so it carries row ids and never tokens. */
export const channel = "muster_tokens";

const reconnectDelay = 250;
const pingInterval = 10_000;

/** Passes notifications on until it is aborted. After each connect it calls with no id, as some may have been lost. */
export async function listenForChanges(
  url: string,
  onChange: (id?: string) => void,
  signal: AbortSignal,
): Promise<void> {
  while (!signal.aborted) {
    const client = new pg.Client(connectionOptions(url));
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
      await client.connect();
      await client.query(`LISTEN ${channel}`);
      onChange();
      if (!lost.signal.aborted) await once(lost.signal, "abort");
    } catch {
      // Requests report the outage, and the slow poll stands in meanwhile.
    }
    clearInterval(ping);
    signal.removeEventListener("abort", lose);
    void client.end();
    await sleep(reconnectDelay, undefined, { signal }).catch(() => {});
  }
}
