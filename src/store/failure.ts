import { Refusal } from "../discovery/refusal.ts";
import { nameTaken } from "../fleet/retag.ts";

/** What clients are told when the database fails. The cause is for the log only. */
export function storeFailure(cause: unknown): Refusal {
  // Both databases name the index that a write has offended.
  const message = cause instanceof Error ? cause.message : "";
  if (message.includes("tokens_by_name")) return nameTaken();
  const why = /full|no space/i.test(message)
    ? "the service's disk is full"
    : "the service cannot use its database";
  return new Refusal("unavailable", `${why}: try again later`, { cause });
}
