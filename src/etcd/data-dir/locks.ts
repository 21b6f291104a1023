/** A file, as the kernel names it in its list of locks. */
export interface FileIdentity {
  major: number;
  minor: number;
  inode: bigint;
}

/** A lock that is held. Those of an open file description, as on the WAL, have no pid. */
export interface Lock extends FileIdentity {
  pid: number | null;
}

const heldLock =
  /^\d+: +(?:FLOCK|OFDLCK|POSIX) +\S+ +\S+ +(-?\d+) +([0-9a-f]+):([0-9a-f]+):(\d+) /gm;

/** Reads the text of `/proc/locks`, leaving out leases and processes that only wait. */
export function parseLocks(text: string): Lock[] {
  return Array.from(
    text.matchAll(heldLock),
    ([, pid = "", major = "", minor = "", inode = ""]) => ({
      pid: Number(pid) > 0 ? Number(pid) : null,
      major: Number.parseInt(major, 16),
      minor: Number.parseInt(minor, 16),
      inode: BigInt(inode),
    }),
  );
}

/** Splits the device number that `stat` gives, as Linux packs it. */
export function identityOf({ dev, ino }: { dev: bigint; ino: bigint }): FileIdentity {
  return {
    major: Number(((dev >> 8n) & 0xfffn) | ((dev >> 32n) & 0xfffff000n)),
    minor: Number((dev & 0xffn) | ((dev >> 12n) & 0xffffff00n)),
    inode: ino,
  };
}

/**
 * Whether a lock is on a file. On btrfs and overlayfs, whose locks are on a device of major 0,
 * `stat` gives another device than the list of locks does, so an equal inode is a "maybe".
 */
export function isLockOn(lock: Lock, file: FileIdentity): "yes" | "maybe" | "no" {
  if (lock.inode !== file.inode) return "no";
  if (lock.major === file.major && lock.minor === file.minor) return "yes";
  return lock.major === 0 ? "maybe" : "no";
}
