import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { isSea } from "node:sea";
import { listOwnFiles, ownFolders, ownPath, readOwnFile } from "./own-files.ts";

/** The architectures that the executable is made for: ELF's number for each, and what `uname -m` prints. */
export const architectures = {
  x64: { machine: 62, unames: ["x86_64", "amd64"] },
  arm64: { machine: 183, unames: ["aarch64", "arm64"] },
} as const;

export type Architecture = keyof typeof architectures;

/** The architecture of a Linux program, from its first 20 bytes. */
export function architectureOf(head: Buffer): Architecture | undefined {
  const isElf = head.length >= 20 && head.toString("latin1", 0, 4) === "\x7fELF";
  return (Object.keys(architectures) as Architecture[]).find(
    (name) => isElf && architectures[name].machine === head.readUInt16LE(18),
  );
}

/** The name under which the executable for an architecture is kept and handed out. */
export function executableName(architecture: string): string {
  return `muster-linux-${architecture}`;
}

/** The whole command as one script. */
export function bundlePath(): string {
  return ownPath("dist/bundle/muster.cjs");
}

/** The files that an executable holds beside the bundle, by their paths in the package. */
export function packedPaths(): string[] {
  const inFolders = ownFolders.flatMap((own) => listOwnFiles(own).map((name) => `${own}/${name}`));
  return ["package.json", ...inFolders.sort()];
}

/** The name of the mark, in the executable. */
export const markName = "build-mark";

/** Stands for this build, and is in each executable that is packed from it. A file's time does not survive a copy. */
export function buildMark(): string {
  if (isSea()) return readOwnFile(markName);
  const hash = createHash("sha256");
  for (const path of [bundlePath(), ...packedPaths().map(ownPath)]) hash.update(readFileSync(path));
  return hash.digest("hex");
}
