import { resolve } from "node:path";
import type { Store } from "./store.ts";

/** Whether `--db` names a PostgreSQL database. */
export function isPostgres(location: string): boolean {
  return /^postgres(ql)?:\/\//i.test(location);
}

/** An error that names the database. A URL may hold a password, so it is never quoted. */
export function cannotOpen(location: string, cause: unknown): Error {
  const { message } = cause instanceof AggregateError ? cause.errors[0] : (cause as Error);
  return new Error(
    `cannot open the ${isPostgres(location) ? "PostgreSQL database" : `database ${location}`}: ${message}`,
    { cause },
  );
}

/** Opens the database that `--db` names. Drivers load only here, so the doctor works without them. */
export async function openStore(location: string): Promise<Store> {
  try {
    if (isPostgres(location))
      return await (await import("./postgres/store.ts")).openPostgresStore(location);
    return (await import("./sqlite/store.ts")).openSqliteStore(resolve(location));
  } catch (cause) {
    throw cannotOpen(location, cause);
  }
}
