import { existsSync, mkdirSync, mkdtempSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import type { Logger } from "pino";
import writeFileAtomic from "write-file-atomic";
import { hashKey, randomKey } from "../../discovery/keys.ts";
import type { Replicas, Store } from "../../store/store.ts";

const fileName = "admin.key";
const inFile = "the admin key is in a file";

/** The hash of the admin key in a file that only its owner can read, made on first use. */
function loadKeyHash(path: string): string {
  if (!existsSync(path)) {
    mkdirSync(dirname(path), { recursive: true });
    // A crash or a full disk must not leave half a key behind.
    writeFileAtomic.sync(path, `${randomKey()}\n`, { mode: 0o600 });
  }
  const key = readFileSync(path, "utf8").trim();
  if (key === "") throw new Error(`${path} is empty: delete it to get a new admin key`);
  return hashKey(key);
}

/** The same, or nothing if the file cannot be read or made. */
function tryKeyHash(path: string): string | undefined {
  try {
    return loadKeyHash(path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === undefined) throw error;
    return undefined;
  }
}

/** Where a replica may keep the key, best first. systemd sets the variable for `StateDirectory=`. */
function lastingPaths(): string[] {
  const { STATE_DIRECTORY, XDG_STATE_HOME, HOME } = process.env;
  const stateHome = XDG_STATE_HOME || (HOME && join(HOME, ".local/state"));
  const folders = [STATE_DIRECTORY?.split(":")[0], "data", stateHome && join(stateHome, "muster")];
  return folders.flatMap((folder) => (folder ? resolve(folder, fileName) : []));
}

function temporaryPath(tried: readonly string[]): string {
  try {
    return join(mkdtempSync(join(tmpdir(), "muster-")), fileName);
  } catch (cause) {
    throw new Error(
      `cannot write a new admin key to ${tried.join(", ")} or ${tmpdir()}: set DISC_ADMIN_KEY to a key of your own, or STATE_DIRECTORY to a writable folder`,
      { cause },
    );
  }
}

/** Replicas share the key of the first to start, which alone has the file. */
async function findSharedHash(replicas: Replicas, log: Logger): Promise<string> {
  const paths = lastingPaths();
  let temporary: string | undefined;
  const hash = await replicas.agree("admin-key-hash", () => {
    const lasting = [...paths.filter(existsSync), ...paths].find(tryKeyHash);
    if (lasting) return loadKeyHash(lasting);
    temporary = temporaryPath(paths);
    return loadKeyHash(temporary);
  });
  const path = [...paths, ...(temporary ? [temporary] : [])]
    .filter(existsSync)
    .find((each) => tryKeyHash(each) === hash);
  if (!path)
    log.warn("the admin key is the one that the first replica made; --admin-key sets another");
  else if (path === temporary) log.warn({ path }, `${inFile} that is only temporary: copy it now`);
  else log.info({ path }, inFile);
  return hash;
}

/** The generated admin key's hash. The log names its file, and never holds the key. */
export async function findAdminKeyHash(
  location: string,
  { replicas }: Store,
  log: Logger,
): Promise<string> {
  if (replicas) return findSharedHash(replicas, log);
  const path = resolve(dirname(location), fileName);
  const hash = loadKeyHash(path);
  log.info({ path }, inFile);
  return hash;
}
