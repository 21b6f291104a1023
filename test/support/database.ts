import { join } from "node:path";
import { scratchDir } from "./scratch.ts";

/** A value for `--db` that names an empty database. */
export async function emptyDatabase() {
  return join(scratchDir(), "muster.db");
}
