import { resolve } from "node:path";
import type { Store } from "../tokens/store.ts";

/** Opens the database that `--db` names. Drivers load only here, so the doctor works without them. */
export async function openStore(location: string): Promise<Store> {
  try {
    const { openSqliteStore } = await import("./sqlite.ts");
    return openSqliteStore(resolve(location));
  } catch (cause) {
    throw new Error(`cannot open the database ${location}: ${(cause as Error).message}`, { cause });
  }
}
