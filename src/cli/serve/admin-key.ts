import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import type { Logger } from "pino";
import writeFileAtomic from "write-file-atomic";
import { hashKey, randomKey } from "../../discovery/keys.ts";
import type { Store } from "../../store/store.ts";
import { maskAlways } from "../../text/mask.ts";

const inFile = "the admin key is in a file";

/** The hash of the key in a file that only its owner can read, made on first use. */
function loadKeyHash(path: string, log: Logger): string {
  const isNew = !existsSync(path);
  if (isNew) {
    mkdirSync(dirname(path), { recursive: true });
    // A crash or a full disk must not leave half a key behind.
    writeFileAtomic.sync(path, `${randomKey()}\n`, { mode: 0o600 });
  }
  const key = readFileSync(path, "utf8").trim();
  if (key === "") throw new Error(`${path} is empty: delete it to get a new admin key`);
  maskAlways(key);
  log.info({ path }, isNew ? `${inFile}, and is new` : inFile);
  return hashKey(key);
}

/** The generated admin key's hash. The log names its file, and never holds the key. */
export async function findAdminKeyHash(
  location: string,
  { replicas }: Store,
  log: Logger,
): Promise<string> {
  if (!replicas) return loadKeyHash(resolve(dirname(location), "admin.key"), log);
  // systemd sets the variable for `StateDirectory=`, as a list.
  const path = resolve(process.env.STATE_DIRECTORY?.split(":")[0] || "data", "admin.key");
  let offered: string | undefined;
  // Replicas share the key of the first to start, which alone has the file.
  const hash = await replicas.agree("admin-key-hash", () => {
    try {
      offered = loadKeyHash(path, log);
      return offered;
    } catch (error) {
      throw new Error(
        `cannot keep the admin key in ${path} (${(error as Error).message}): set DISC_ADMIN_KEY to a key of your own, or STATE_DIRECTORY to a writable folder`,
      );
    }
  });
  if (offered === hash) return hash;
  const held = await readFile(path, "utf8").catch(() => "");
  maskAlways(held.trim());
  if (hashKey(held.trim()) === hash) log.info({ path }, inFile);
  else
    log.warn(
      `the admin key is still the one that was made at the first start, and is not in ${path}; --admin-key sets another`,
    );
  return hash;
}
