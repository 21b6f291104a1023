import { existsSync } from "node:fs";
import {
  lchown,
  mkdir,
  readdir,
  readFile,
  realpath,
  rename,
  rm,
  rmdir,
  stat,
} from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import * as z from "zod";
import { sh } from "../../../text/shell.ts";
import { isListening, probe } from "../../live/probe.ts";
import { readDb } from "../db/db.ts";
import { syncPath } from "../files.ts";
import { findHolder } from "../holder.ts";
import { inspectDataDir } from "../inspect.ts";
import { readLayout, snapDirOf } from "../layout.ts";
import { ownMember } from "../membership.ts";
import type { Layout } from "../report.ts";
import {
  asideName,
  bitnamiFiles,
  canMoveBeside,
  findAsides,
  folderBeside,
  isBitnamiDir,
  namesThatCount,
} from "./aside.ts";

/** One rename. Each stays on its own file system, so it is atomic and copies nothing. */
export interface Move {
  from: string;
  to: string;
}

/** What a wipe will do. */
export interface WipePlan {
  dataDir: string;
  walDir: string;
  stamp: string;
  /** The folder that takes the data dir's parts, and whether it is outside that dir. */
  aside: string;
  isBeside: boolean;
  /** Every move of this wipe, with those that an interrupted run has made. */
  moves: Move[];
  /** The command that puts everything back; null if there is nothing to move. */
  undo: string | null;
  warnings: string[];
}

type Place = Pick<WipePlan, "stamp" | "isBeside">;

const journalName = ".muster-wiping";
const journalSchema = z.object({
  stamp: z.string().regex(/^[\w-]+$/),
  walDir: z.string(),
  isBeside: z.boolean().default(false),
});
const isInside = (path: string, folder: string): boolean => `${path}/`.startsWith(`${folder}/`);

/** Whether a name in a data dir is Muster's or the file system's own. */
export function isBookkeeping(name: string): boolean {
  return /^(lost\+found$|\.?muster-)/.test(name);
}

/** Whether a file describes `member`, and must go with it: Bitnami's, or a plan's note of a cluster reset. */
function describesMember(name: string): boolean {
  return bitnamiFiles.includes(name) || name.startsWith("muster-forced-");
}

/**
 * `member` goes first: cut short there, etcd comes back from the WAL, while a db without its WAL
 * would silently diverge. A WAL dir moves to a sibling, as etcd empties the dir when it makes one.
 */
function movesOf({ path, walDir, isLegacy }: Layout, stamp: string, aside: string): Move[] {
  const wasLegacy = isLegacy || existsSync(join(aside, "snap"));
  const names = [...namesThatCount(path), ...namesThatCount(aside)];
  // Bitnami's dir must be left empty, even of what earlier wipes put there.
  const leavesNothing = !isInside(aside, path) && isBitnamiDir(path, names);
  const others = names.filter(
    (name) =>
      (leavesNothing || describesMember(name)) &&
      name !== journalName &&
      join(path, name) !== walDir,
  );
  const own = ["member", "proxy", ...(wasLegacy ? ["snap", "wal"] : [])];
  const parts = [...new Set([...own, ...others.toSorted()])].map((name) => ({
    from: join(path, name),
    to: join(aside, name),
  }));
  const isSeparate = !parts.some(({ from }) => isInside(walDir, from));
  const walTarget = isInside(walDir, path)
    ? join(aside, basename(walDir))
    : `${walDir}.${asideName(stamp)}`;
  return [...parts, ...(isSeparate ? [{ from: walDir, to: walTarget }] : [])].filter(
    ({ from, to }) => existsSync(from) || existsSync(to),
  );
}

async function holdsOnly(
  folder: string,
  pattern: RegExp,
  quantifier: "some" | "every",
): Promise<boolean> {
  const names = existsSync(folder) ? await readdir(folder).catch(() => ["?"]) : [];
  return names.length === 0 || names[quantifier]((name) => pattern.test(name));
}

async function checkIsEtcd(layout: Layout, isWalGiven: boolean): Promise<void> {
  const { path, walDir, exists, hasMember, hasProxy, hasWal, otherNames } = layout;
  if (!exists) throw new Error(`${path} does not exist`);
  const wasWiped = (await findAsides(await realpath(path))).length > 0;
  const isEtcd =
    hasMember || hasProxy
      ? (await holdsOnly(join(path, "member"), /^(snap|wal|muster\.json)$/, "some")) &&
        (await holdsOnly(join(path, "proxy"), /^cluster/, "every"))
      : layout.isLegacy ||
        wasWiped ||
        otherNames.every((name) => isBookkeeping(name) || bitnamiFiles.includes(name));
  if (!isEtcd)
    throw new Error(`${path} is not an etcd data dir: it has no \`member\` or \`proxy\` of etcd's`);
  if (
    isWalGiven &&
    (isInside(path, walDir) ||
      !(await holdsOnly(walDir, /\.(wal|tmp|broken)$|^lost\+found$/, "every")))
  ) {
    throw new Error(`${walDir} is not a WAL dir: it holds more than *.wal files`);
  }
  const usualWalDir = join(path, "member/wal");
  if (walDir !== usualWalDir && (await readLayout(path)).hasWal && !layout.isLegacy) {
    throw new Error(
      `${path} has its own WAL, so ${walDir} is not this node's: leave --wal-dir out`,
    );
  }
  if (hasWal || (isWalGiven && walDir === usualWalDir)) return;
  const db = await readDb(join(snapDirOf(layout), "db")).catch(() => undefined);
  if (db?.hasMembers) {
    throw new Error(
      `${path} has a member's db but there is no WAL in ${walDir}, so etcd probably has a --wal-dir elsewhere, from which the old cluster would come back. Give that. If the WAL is really gone, give --wal-dir ${usualWalDir}`,
    );
  }
}

/** Throws if etcd holds the dir. Where locks cannot be seen, it tries the member's own peer port. */
async function checkIsStopped(layout: Layout): Promise<string[]> {
  const { isHeld, pid } = await findHolder(layout);
  const refusal = `etcd${pid ? ` (pid ${pid})` : ""} is running on ${layout.path}, and nothing moves while it is still running: stop it first`;
  if (isHeld) throw new Error(refusal);
  if (isHeld === false) return [];
  const self = ownMember(await inspectDataDir(layout.path, layout.walDir));
  for (const url of self?.peerUrls ?? []) {
    if (isListening(await probe(url, "peer", { timeout: 1000 })))
      throw new Error(`${refusal}. It listens at ${url}`);
  }
  return [
    "This system does not show who holds the dir, so make sure yourself that etcd is stopped.",
  ];
}

async function readJournal(dataDir: string): Promise<z.infer<typeof journalSchema> | undefined> {
  const text = await readFile(join(dataDir, journalName), "utf8").catch(() => "");
  return text === "" ? undefined : journalSchema.parse(JSON.parse(text));
}

function freshStamp(layout: Layout, realPath: string, now: number): string {
  const date = new Date(now).toISOString().replace(/[-:]|\.\d+/g, "");
  let stamp = date;
  for (
    let count = 2;
    existsSync(join(layout.path, asideName(stamp))) ||
    existsSync(folderBeside(realPath, stamp)) ||
    existsSync(`${layout.walDir}.${asideName(stamp)}`);
    count++
  ) {
    stamp = `${date}-${count}`;
  }
  return stamp;
}

/**
 * Checks that a dir may be wiped, and says what would move. It takes up an interrupted wipe. The agent
 * keeps old data in the data dir. Where `anyone` may start etcd next, it leaves that dir if it can.
 */
export async function planWipe(
  dataDir: string,
  walDir: string | undefined,
  now: number,
  startedBy: "agent" | "anyone" = "agent",
): Promise<WipePlan> {
  const journal = await readJournal(dataDir);
  const ownWalDir = walDir ?? journal?.walDir;
  const layout = await readLayout(dataDir, ownWalDir);
  await checkIsEtcd(layout, ownWalDir !== undefined);
  const warnings = await checkIsStopped(layout);
  const realPath = await realpath(layout.path);
  const planAt = ({ stamp, isBeside }: Place): Place & Pick<WipePlan, "aside" | "moves"> => {
    const aside = isBeside ? folderBeside(realPath, stamp) : join(layout.path, asideName(stamp));
    return { stamp, isBeside, aside, moves: movesOf(layout, stamp, aside) };
  };
  const resumed = journal && planAt(journal);
  // If etcd ran after the interruption, the old name is taken.
  const { moves, ...place } =
    resumed && !resumed.moves.some(({ from, to }) => existsSync(from) && existsSync(to))
      ? resumed
      : planAt({
          stamp: freshStamp(layout, realPath, now),
          isBeside: startedBy === "anyone" && (await canMoveBeside(realPath)),
        });
  const isAtRisk =
    startedBy === "anyone" && !place.isBeside && isBitnamiDir(layout.path, layout.otherNames);
  if (isAtRisk && !journal && moves.length > 0) {
    throw new Error(
      `Bitnami's entry point may delete whatever stays in ${layout.path}, and nothing can move beside it, as it is a mount point or its parent is not yours. So nothing was moved. Run this as root on the host, or move all that is in the dir to another disk`,
    );
  }
  const undo = [
    ...moves.map(({ from }) => sh`test ! -e ${from}`),
    ...moves.toReversed().map(({ from, to }) => sh`mv ${to} ${from}`),
  ];
  return {
    dataDir: layout.path,
    walDir: layout.walDir,
    ...place,
    moves,
    undo: undo.map(({ code }) => code).join(" && ") || null,
    warnings,
  };
}

/** Makes the moves, all or none. Nothing is deleted. */
export async function wipe({
  dataDir,
  walDir,
  stamp,
  aside,
  isBeside,
  moves,
}: WipePlan): Promise<void> {
  const journal = join(dataDir, journalName);
  if (moves.length === 0) return rm(journal, { force: true });
  // A prompt may have been open for a long time.
  await checkIsStopped(await readLayout(dataDir, walDir));
  const made: Move[] = [];
  await writeFileAtomic(journal, JSON.stringify({ stamp, walDir, isBeside }));
  await mkdir(aside, { mode: 0o700, recursive: true });
  // After a wipe by root, the agent must still see whose data this is. Nobody else may give a folder away.
  const { uid, gid } = await stat(dataDir);
  await lchown(aside, uid, gid).catch(() => {});
  await syncPath(dirname(aside));
  for (const move of moves.filter(({ from }) => existsSync(from))) {
    try {
      await rename(move.from, move.to);
    } catch (error) {
      for (const { from, to } of made.toReversed()) await rename(to, from);
      await rmdir(aside).then(
        () => rm(journal),
        () => {},
      );
      throw new Error(
        `cannot move ${move.from}, so nothing was moved. Is it a mount point, or not yours? (${(error as Error).message})`,
      );
    }
    made.push(move);
    for (const path of [move.to, move.from]) await syncPath(dirname(path));
  }
  await rm(journal);
}
