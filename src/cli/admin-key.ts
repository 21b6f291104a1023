import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import type { Logger } from "pino";
import writeFileAtomic from "write-file-atomic";
import { hashKey, randomKey } from "../tokens/keys.ts";
import type { Store } from "../tokens/store.ts";

/** The admin key in a file that only its owner can read, made on first use. */
function loadAdminKey(path: string): string {
  if (!existsSync(path)) {
    mkdirSync(dirname(path), { recursive: true });
    // A crash or a full disk must not leave half a key behind.
    writeFileAtomic.sync(path, `${randomKey()}\n`, { mode: 0o600 });
  }
  const key = readFileSync(path, "utf8").trim();
  if (key === "") throw new Error(`${path} is empty: delete it to get a new admin key`);
  return key;
}

/** The generated admin key's hash. Replicas share the key of the first to start, which alone has the file. */
export async function findAdminKeyHash(
  location: string,
  { replicas }: Store,
  log: Logger,
): Promise<string> {
  const path = resolve(replicas ? "data" : dirname(location), "admin.key");
  const own = (): string => hashKey(loadAdminKey(path));
  const hash = replicas ? await replicas.agree("admin-key-hash", own) : own();
  if (existsSync(path) && own() === hash) log.info({ path }, "the admin key is in a file");
  else log.warn("the admin key is the one that the first replica made; --admin-key sets another");
  return hash;
}
