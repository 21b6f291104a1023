import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { mkdir, mkdtemp, readdir, rename, rm, writeFile } from "node:fs/promises";
import { homedir, hostname } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { giveToDirOwner } from "../../etcd/data-dir/change/owner.ts";
import { listNames } from "../../etcd/data-dir/files.ts";
import { findHolder } from "../../etcd/data-dir/holder.ts";
import { readLayout } from "../../etcd/data-dir/layout.ts";
import { EtcdClient } from "../../etcd/live/client.ts";
import { findSnapshotTool, type Restore, restoreSnapshot } from "../../etcd/snapshot-tool.ts";
import { runProgram } from "../../program/run-program.ts";
import { withHashCheck } from "../../snapshots/save.ts";
import { iso } from "../../text/time.ts";
import { endpointOf } from "../execute.ts";
import { askAnyVoter, patiently, type StepTarget } from "./serving.ts";

const ownerOnly = { mode: 0o600, flush: true };

/** Has a file appear only once it is whole. It holds keys, so only its owner may read it. */
async function writeWhole(path: string, fill: (part: string) => Promise<unknown>): Promise<void> {
  const part = `${path}.part`;
  try {
    await rm(part, { force: true });
    await writeFile(part, "", { ...ownerOnly, flag: "wx" });
    await fill(part);
    await rename(part, path);
  } finally {
    await rm(part, { force: true });
  }
}

/** Packs a node's dirs into the home folder, and gives the archive's path. Of empty dirs there is none. */
export async function archiveDirs(
  dataDir: string,
  walDir: string | undefined,
  label: string,
): Promise<string | null> {
  if ((await findHolder(await readLayout(dataDir, walDir))).isHeld)
    throw new Error(`etcd is running on ${dataDir}, so a copy would not be whole. Stop it first`);
  const dirs = walDir ? [dataDir, walDir] : [dataDir];
  const listings = await Promise.all(dirs.map((dir) => listNames(dir)));
  if (listings.every((names) => names?.every((name) => name === "lost+found"))) return null;
  const stamp = iso(Date.now()).replace(/[-:]/g, "");
  const path = join(homedir(), `${label}-${hostname()}-${stamp}.tar.gz`);
  await writeWhole(path, (part) => runProgram("tar", ["-czhf", part, "--", ...dirs]));
  return path;
}

/** Saves a snapshot. Beside it go its SHA-256, and the revision from before it, which a plan's checks compare. */
export async function saveSnapshot(path: string, target: StepTarget): Promise<number> {
  const { self } = await patiently(target, () => askAnyVoter(target));
  return EtcdClient.use(endpointOf(self), target.access, async (client) => {
    const { revision } = await client.status();
    const pieces = withHashCheck(client.streamSnapshot(new AbortController().signal));
    await writeWhole(path, (part) => writeFile(part, pieces, ownerOnly));
    const hash = createHash("sha256");
    await pipeline(createReadStream(path), hash);
    await writeFile(`${path}.revision`, `${revision}\n`, ownerOnly);
    await writeFile(`${path}.sha256`, `${hash.digest("hex")}  -\n`, ownerOnly);
    return revision;
  });
}

/** Fills an emptied node's dirs from a snapshot, for the user that owns the data dir. */
export async function restoreInto(
  file: { path: string; hasHash: boolean },
  { walDir, version, ...restore }: Restore & { walDir: string | undefined; version: string | null },
): Promise<void> {
  const { dataDir } = restore;
  const tool = await findSnapshotTool("etcd", version);
  const dirs = [dataDir, ...(walDir ? [walDir] : [])];
  for (const dir of dirs) {
    if ((await listNames(dir))?.some((name) => name === "member" || name.endsWith(".wal")))
      throw new Error(`${dir} holds data. Move that aside first, with \`muster wipe\``);
  }
  await mkdir(dataDir, { recursive: true, mode: 0o700 });
  // etcd wants a dir that does not exist, and the data dir may be a mount point.
  const folder = await mkdtemp(join(dataDir, "restored-"));
  try {
    const signal = new AbortController().signal;
    await restoreSnapshot(tool, file, { ...restore, dataDir: join(folder, "data") }, signal);
    const member = join(folder, "data/member");
    if (walDir) {
      const wal = join(member, "wal");
      await mkdir(walDir, { recursive: true, mode: 0o700 });
      const files = (await readdir(wal)).map((name) => join(wal, name));
      await runProgram("mv", ["--", ...files, walDir]);
      await rm(wal, { recursive: true });
    }
    await rename(member, join(dataDir, "member"));
  } finally {
    await rm(folder, { recursive: true });
  }
  await giveToDirOwner({ dataDir, walDir });
}
