import { stat } from "node:fs/promises";
import { join } from "node:path";
import { listNames } from "./files.ts";
import { findHolder } from "./holder.ts";
import { inspectDataDir } from "./inspect.ts";
import type { DataDirReport } from "./report.ts";

/** Differs whenever a file in these folders is written, replaced or given other rights. */
async function fingerprintOf(folders: readonly string[]): Promise<string> {
  const stamps = folders.map(async (folder) => {
    const names = (await listNames(folder).catch(() => null)) ?? [];
    const files = await Promise.all(
      names.map((name) => stat(join(folder, name)).catch(() => null)),
    );
    return [names, files.map((file) => file?.isFile() && [file.ino, file.size, file.ctimeMs])];
  });
  return JSON.stringify(await Promise.all(stamps));
}

/** `inspectDataDir` for one dir, which reads the WAL again only after the dir has changed. */
export function cachedInspection(dataDir: string, walDir?: string): () => Promise<DataDirReport> {
  const member = join(dataDir, "member");
  const folders = [dataDir, member, join(member, "snap"), walDir ?? join(member, "wal")];
  let last: { fingerprint: string; report: DataDirReport } | undefined;
  return async () => {
    const fingerprint = await fingerprintOf(folders);
    // A failure to read may pass by itself.
    if (
      last?.fingerprint !== fingerprint ||
      last.report.faults.some(({ code }) => code === "unreadable")
    )
      last = { fingerprint, report: await inspectDataDir(dataDir, walDir) };
    return { ...last.report, holder: await findHolder(last.report) };
  };
}
