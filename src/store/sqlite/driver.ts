import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { getRawAsset, isSea } from "node:sea";
import Database from "better-sqlite3";
import { addonName } from "../../program/own-files.ts";

let addon: unknown;

/** Native code can be loaded only from a file, which need not outlast that. */
function loadEmbeddedAddon(): unknown {
  const folder = mkdtempSync(join(tmpdir(), "muster-"));
  try {
    const path = join(folder, addonName);
    writeFileSync(path, Buffer.from(getRawAsset(addonName) as ArrayBuffer));
    return createRequire(import.meta.url)(path);
  } catch (cause) {
    throw new Error(
      `SQLite cannot be loaded (${(cause as Error).message}). It must be in this executable, and TMPDIR must allow programs to run`,
    );
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Opens a SQLite file. The driver cannot find its own addon from inside a bundle. */
export function openDatabase(path: string, options: Database.Options = {}): Database.Database {
  addon ??= isSea()
    ? loadEmbeddedAddon()
    : createRequire(import.meta.url)(`better-sqlite3/build/Release/${addonName}`);
  // Its types know only a path here, and it takes the loaded addon too.
  return new Database(path, { ...options, nativeBinding: addon as string });
}
