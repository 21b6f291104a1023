import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { randomKey } from "../tokens/keys.ts";

/** The admin key in a file that only its owner can read, made on first use. */
export function loadAdminKey(path: string): string {
  if (!existsSync(path)) {
    // A crash or a full disk must not leave half a key behind.
    writeFileSync(`${path}.new`, `${randomKey()}\n`, { mode: 0o600, flush: true });
    renameSync(`${path}.new`, path);
  }
  const key = readFileSync(path, "utf8").trim();
  if (key === "") throw new Error(`${path} is empty: delete it to get a new admin key`);
  return key;
}
