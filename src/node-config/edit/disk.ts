import { isUtf8 } from "node:buffer";
import { constants, existsSync, readFileSync, realpathSync } from "node:fs";
import { chown, copyFile, mkdir, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import writeFileAtomic from "write-file-atomic";

/** A file's new contents, and where its old ones are to be kept. A new file has no backup. */
export interface FileWrite {
  path: string;
  contents: string;
  backup: string | null;
}

/** Where a path leads, so that a file has one name however it is reached. */
export function realPathOf(path: string): string {
  return existsSync(path) ? realpathSync(path) : path;
}

const isAllCrlf = (text: string): boolean => text.includes("\r\n") && !/(?<!\r)\n/.test(text);

/** A file's text without a BOM, and with plain line ends unless they are mixed. */
export function readText(path: string): string {
  const text = readFileSync(path, "utf8").replace(/^\uFEFF/, "");
  return isAllCrlf(text) ? text.replaceAll("\r\n", "\n") : text;
}

/** Gives an edited text its file's BOM and line ends again. */
export function planWrite(path: string, text: string, now: number): FileWrite {
  if (!existsSync(path)) return { path, contents: text, backup: null };
  const bytes = readFileSync(path);
  if (!isUtf8(bytes)) {
    throw new Error(`nothing was written, as ${path} is not UTF-8: convert it, or edit it by hand`);
  }
  const old = bytes.toString();
  const mark = old.startsWith("\uFEFF") ? "\uFEFF" : "";
  const stamp = new Date(now).toISOString().replace(/[-:]/g, "");
  return {
    path,
    contents: mark + (isAllCrlf(old) ? text.replaceAll("\n", "\r\n") : text),
    backup: join(dirname(path), `.${basename(path)}.muster-${stamp}`),
  };
}

/** Makes every backup first, so that a folder that cannot be written stops it before any change. */
export async function writeEdits(writes: readonly FileWrite[]): Promise<void> {
  for (const { path, backup } of writes) {
    await mkdir(dirname(path), { recursive: true });
    if (backup === null) continue;
    const { uid, gid } = await stat(path);
    await copyFile(path, backup, constants.COPYFILE_EXCL);
    await chown(backup, uid, gid);
  }
  for (const { path, contents } of writes) await writeFileAtomic(path, contents);
}
