import { createHash } from "node:crypto";
import { once } from "node:events";
import { lstat, mkdtemp, readdir } from "node:fs/promises";
import { get } from "node:http";
import { freemem } from "node:os";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import type { Verdict } from "../../cluster/recovery/inquiry.ts";
import { endsInHash, readDb } from "../../etcd/data-dir/db/db.ts";
import { findSnapshotTool, restoreSnapshot } from "../../etcd/snapshot-tool.ts";
import { minorOf } from "../../etcd/version.ts";
import { isOlderThanData } from "../../etcd/version-rules.ts";
import { roomToJoin } from "../../operations/recovery/sources.ts";
import type { StoredSnapshot } from "../../snapshots/label.ts";
import { bucketOf } from "../../snapshots/location.ts";
import { withStore } from "../../snapshots/with-store.ts";
import { formatBytes } from "../../text/bytes.ts";
import type { Program } from "../act/etcd-process.ts";
import { freeBytesAt } from "../recovery/disk.ts";
import { removeCopies } from "../recovery/folders.ts";
import { runCopy } from "../recovery/run-copy.ts";
import { atFullSpeed } from "../settings/frugality.ts";
import { type Keeper, reservedBytesAt } from "./tidy.ts";

/** Who restores a snapshot on trial. */
export interface Verifier {
  program: Program;
  version: string | null;
  /** The node beside which it runs, whose etcd keeps the room that it needs. */
  beside?: Keeper["node"];
  signal: AbortSignal;
}

const trialNode = { name: "trial", peerUrls: ["http://localhost:2380"] };
const etcdOwnMemory = 128 * 1024 ** 2;

/** A new folder that only this user can enter. `/tmp` is often memory. What a killed agent has left goes first. */
async function makeScratchDir(parent: string, dataDir: string | undefined): Promise<string> {
  if (dataDir === undefined) return mkdtemp(join(parent, "muster-verify-"));
  const prefix = `muster-verify-${createHash("sha256").update(dataDir).digest("hex").slice(0, 8)}-`;
  for (const name of (await readdir(parent)).filter((each) => each.startsWith(prefix)))
    if ((await lstat(join(parent, name))).uid === process.getuid?.())
      await removeCopies(join(parent, name));
  return mkdtemp(join(parent, prefix));
}

async function requireRoom(
  folder: string,
  size: number,
  downloadBytes: number,
  beside: Verifier["beside"],
): Promise<void> {
  const free = await freeBytesAt(folder);
  const reserved = beside ? await reservedBytesAt(folder, beside, size) : 0;
  const needed = roomToJoin(size) + downloadBytes + reserved;
  const advice = beside
    ? `, of which ${formatBytes(reserved)} are left to etcd or the system. Give its agent another TMPDIR, or verify a copy elsewhere`
    : ". Name another folder in TMPDIR";
  if (free < needed)
    throw new Error(
      `${folder} has ${formatBytes(free)} free, and a trial needs ${formatBytes(needed)}${advice}`,
    );
  // etcd's index of many small keys is about as large as their db.
  if (beside && freemem() < size + etcdOwnMemory)
    throw new Error(
      `it has ${formatBytes(freemem())} of memory to spare, and a trial may need ${formatBytes(size + etcdOwnMemory)}`,
    );
}

/** etcd's own counts. Its metrics need no user. */
async function readCounts(
  socketPath: string,
  signal: AbortSignal,
): Promise<Pick<Verdict, "keys" | "revision">> {
  const [response] = await once(get({ socketPath, path: "/metrics", signal }), "response");
  const metrics = await text(response);
  const read = (name: string): number => {
    const value = new RegExp(`^etcd_debugging_mvcc_${name} (\\S+)$`, "m").exec(metrics)?.[1];
    if (value === undefined) throw new Error(`etcd's metrics have no ${name}`);
    return Number(value);
  };
  return { keys: read("keys_total"), revision: read("current_revision") };
}

async function restoreOnTrial(
  path: string,
  dataDir: string,
  { program, version, signal }: Verifier,
): Promise<Pick<Verdict, "keys" | "revision" | "damage">> {
  const db = await atFullSpeed(() => readDb(path)).catch((fault: NodeJS.ErrnoException) => {
    if (fault.code !== "damaged") throw fault;
    return fault.message.replace(`${path}: `, "it ");
  });
  if (typeof db === "string") return { damage: db };
  if (version && db.clusterVersion && isOlderThanData(version, db.clusterVersion))
    throw new Error(
      `the data needs etcd ${minorOf(db.clusterVersion)}, and ${program.path} is ${minorOf(version)}`,
    );
  const tool = await findSnapshotTool(program.path, version);
  const restore = { node: trialNode, dataDir, seed: "trial", bump: 0 };
  await restoreSnapshot(tool, { path, hasHash: true }, restore, signal);
  let counts = {};
  const failure = await runCopy(dataDir, program, signal, {}, async (socketPath) => {
    counts = await readCounts(socketPath, signal);
  });
  if (failure) throw new Error(`etcd does not start on the restored data: ${failure}`);
  return counts;
}

/** Restores a snapshot in a folder of its own, and starts etcd on it where nobody can reach that. Throws where that says nothing of the snapshot's bytes. */
export async function verifySnapshot(
  location: string,
  { name, size }: Pick<StoredSnapshot, "name" | "size">,
  verifier: Verifier,
): Promise<Verdict> {
  const { beside, version, signal } = verifier;
  const subject = { name, size, version };
  if (!endsInHash(size))
    return {
      ...subject,
      damage: "it does not end in etcd's hash, so it is cut short or a copied db",
    };
  const parent = resolve(process.env.TMPDIR || "/var/tmp");
  const scratchDir = await makeScratchDir(parent, beside?.dataDir);
  try {
    await requireRoom(parent, size, bucketOf(location) ? size : 0, beside);
    const path = await withStore(location, (store) =>
      atFullSpeed(() => store.fetch(name, join(scratchDir, "snapshot.db"), signal)),
    );
    return { ...subject, ...(await restoreOnTrial(path, join(scratchDir, "data"), verifier)) };
  } finally {
    await removeCopies(scratchDir);
  }
}
