import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { isSea } from "node:sea";
import { buffer } from "node:stream/consumers";
import { crc32 } from "node:zlib";
import {
  type Architecture,
  architectureOf,
  architectures,
  buildMark,
  executableName,
} from "./executable.ts";
import { ownPath } from "./own-files.ts";

/** An executable on disk. */
export interface Download {
  path: string;
  architecture: Architecture;
  sha256: string;
  /** It was packed from the files of this program. */
  isCurrent: boolean;
  /** Its gzip, if one lies beside it. */
  gzip?: { path: string; size: number };
}

/** Reads an executable once, and keeps none of it. */
export async function readDownload(path: string, gzipPath = `${path}.gz`): Promise<Download> {
  const architecture = architectureOf(await buffer(createReadStream(path, { end: 19 })));
  if (!architecture) throw new Error("it is not a Linux program for x64 or arm64");
  const [hash, mark] = [createHash("sha256"), buildMark()];
  let [size, crc, isCurrent, tail] = [0, 0, false, ""];
  for await (const chunk of createReadStream(path) as AsyncIterable<Buffer>) {
    hash.update(chunk);
    [size, crc] = [size + chunk.length, crc32(chunk, crc)];
    const seam = tail + chunk.toString("latin1", 0, mark.length);
    isCurrent ||= chunk.includes(mark) || seam.includes(mark);
    tail = chunk.subarray(-mark.length).toString("latin1");
  }
  const download = { path, architecture, sha256: hash.digest("hex"), isCurrent };
  const gzipSize = (await stat(gzipPath).catch(() => undefined))?.size ?? 0;
  if (gzipSize < 8) return download;
  // A gzip ends with the checksum and the size of what it holds.
  const end = await buffer(createReadStream(gzipPath, { start: gzipSize - 8 }));
  const fits = end.readUInt32LE(0) === crc && end.readUInt32LE(4) === size;
  return fits ? { ...download, gzip: { path: gzipPath, size: gzipSize } } : download;
}

const versionOf = (path: string): Promise<string> =>
  stat(path).then(
    ({ ino, size, ctimeMs }) => `${ino} ${size} ${ctimeMs}`,
    () => "",
  );

/** The executables that a service hands out. It makes none, and reads a file again only once that has changed. */
export class Downloads {
  readonly #known = new Map<string, { version: string; read: Promise<Download | undefined> }>();
  readonly #folder: string | undefined;
  readonly #warn: (path: string, cause: string) => void;

  constructor(folder: string | undefined, warn: (path: string, cause: string) => void) {
    this.#folder = folder;
    this.#warn = warn;
  }

  /** One for each architecture that has one. */
  async list(): Promise<Download[]> {
    const names = Object.keys(architectures) as Architecture[];
    return (await Promise.all(names.map((name) => this.find(name)))).flatMap((each) => each ?? []);
  }

  async find(architecture: Architecture): Promise<Download | undefined> {
    const place = this.#folder ?? (isSea() ? dirname(process.execPath) : ownPath("build"));
    const named = join(place, executableName(architecture));
    const found = await this.#read(named, architecture, { isChosen: this.#folder !== undefined });
    if (found || architecture !== process.arch) return found;
    // This link leads to the running file, even once another has taken its name.
    return isSea()
      ? this.#read("/proc/self/exe", architecture, { gzipPath: `${process.execPath}.gz` })
      : this.#read(ownPath("build/muster"), architecture, { isNeeded: true });
  }

  async #read(
    path: string,
    architecture: Architecture,
    { gzipPath = `${path}.gz`, isChosen = false, isNeeded = false },
  ): Promise<Download | undefined> {
    const [own, ofGzip] = await Promise.all([versionOf(path), versionOf(gzipPath)]);
    if (!own && !isNeeded) return undefined;
    const check = async (): Promise<Download> => {
      if (!own) throw new Error("it has not been made");
      const download = await readDownload(path, gzipPath);
      if (download.architecture !== architecture)
        throw new Error(`it is not a Linux program for ${architecture}`);
      if (!download.isCurrent && !isChosen) throw new Error("it is of another build of Muster");
      return download;
    };
    const version = `${own} ${ofGzip}`;
    if (this.#known.get(path)?.version !== version) {
      const read = check().catch(({ message }: Error) => void this.#warn(path, message));
      this.#known.set(path, { version, read });
    }
    return this.#known.get(path)?.read;
  }
}
