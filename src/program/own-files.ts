import { readdirSync, readFileSync } from "node:fs";
import { getAsset, isSea } from "node:sea";
import { fileURLToPath } from "node:url";

/** The folders of the package that the program reads as it runs. The executable holds them all. */
export const ownFolders = [
  "public",
  "dist/console",
  "proto",
  "migrations/sqlite",
  "migrations/postgres",
] as const;

/** The executable's list of its files, since Node 20 cannot list them. */
export const indexName = "index.json";

/** The name of SQLite's native addon, in the executable. */
export const addonName = "better_sqlite3.node";

/** Where a file of the package is. The bundle lies as deep in it as this module. */
export function ownPath(path: string): string {
  return fileURLToPath(new URL(`../../${path}`, import.meta.url));
}

/** The text of a file that ships with the program, by its path in the package. */
export function readOwnFile(path: string): string {
  return isSea() ? getAsset(path, "utf8") : readFileSync(ownPath(path), "utf8");
}

let version: string | undefined;

/** Muster's version. It is read once, as an upgrade replaces the file under a running program. */
export function ownVersion(): string {
  version ??= String(JSON.parse(readOwnFile("package.json")).version);
  return version;
}

/** The names in a folder that ships with the program. */
export function listOwnFiles(folder: (typeof ownFolders)[number]): string[] {
  return isSea() ? JSON.parse(readOwnFile(indexName))[folder] : readdirSync(ownPath(folder));
}
