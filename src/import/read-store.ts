import * as z from "zod";
import { hasCode, parseAnswer, ServiceError } from "../api/client.ts";
import { parseListing, readV2Token } from "../api/read-v2.ts";
import { registryPrefix } from "../discovery/paths.ts";
import type { Access } from "../etcd/live/access.ts";
import { EtcdClient, type StoredKey } from "../etcd/live/client.ts";
import { describeFailure, isDenied } from "../etcd/live/failure.ts";
import { request } from "../etcd/live/request.ts";
import { escapePath, type Found, type Progress, withSeeds } from "./found.ts";
import {
  groupKeys,
  type Layout,
  pathOfStored,
  rewriteLayout,
  type StoredToken,
  v3Layout,
} from "./layouts.ts";
import { readEach, readOptionsFor } from "./read-many.ts";

/** The tokens in an etcd, and the parts of it that this user may not read. */
interface StoreContents {
  tokens: StoredToken[];
  denials: string[];
}

// One value that is too large for an answer would cost every token.
const forLargeValues = { "grpc.max_receive_message_length": 64 * 1024 ** 2 };

const versionSchema = z.object({ etcdserver: z.string() });

async function firstAnswering(
  endpoints: readonly string[],
  access: Access,
): Promise<{ endpoint: string; hasV3: boolean }> {
  const failures: string[] = [];
  for (const endpoint of endpoints) {
    try {
      const version = parseAnswer(await request(`${endpoint}/version`, access), versionSchema);
      if (version) return { endpoint, hasV3: !version.etcdserver.startsWith("2.") };
      failures.push(
        `${endpoint} is no etcd: give the client URL of the etcd behind the old server`,
      );
    } catch (error) {
      failures.push(`cannot reach ${endpoint}: ${describeFailure(error)}`);
    }
  }
  throw new Error(failures.join("; "));
}

/** The original server's tokens. v2 has no pages and hides `_config`, so each token is read on its own. */
async function readV2Keys(
  endpoint: string,
  access: Access,
  progress: Progress,
): Promise<StoredToken[]> {
  const root = `${endpoint}/v2/keys${registryPrefix}`;
  const options = readOptionsFor(root, access);
  // A member that lags would show a formed token as empty. A quorum read makes it catch up.
  const listing = await request(`${root}?quorum=true`, access, options);
  // v2 is off, or has no registry.
  if (listing.status === 404) return [];
  const names = parseListing(listing).map(({ key }) => key);
  const read = async (name: string): Promise<StoredToken> => {
    const empty: StoredToken = { name, protocol: "v2", size: undefined, entries: [] };
    try {
      return { ...empty, ...(await readV2Token(root + escapePath(name), access, options)) };
    } catch (error) {
      if (hasCode(error, "token-not-found")) return empty;
      // The fault is this token's alone, unless etcd itself has gone.
      if (!(error instanceof ServiceError)) await request(`${endpoint}/version`, access);
      return { ...empty, obstacle: { code: "unreadable", detail: describeFailure(error) } };
    }
  };
  return readEach(names, read, progress);
}

function readV3Keys(
  layout: Layout,
  endpoint: string,
  access: Access,
  progress: Progress,
): Promise<StoredToken[]> {
  return EtcdClient.use(
    endpoint,
    access,
    async (client) => {
      const keys: StoredKey[] = [];
      for await (const page of client.readPages(layout.prefix)) {
        keys.push(...page);
        if (page.length > 0) progress("keys read", keys.length);
      }
      return groupKeys(layout, keys);
    },
    forLargeValues,
  );
}

/** Every token in an etcd, in whichever layouts it has them. */
export async function readStore(
  endpoints: readonly string[],
  access: Access,
  progress: Progress,
): Promise<StoreContents> {
  const { endpoint, hasV3 } = await firstAnswering(endpoints, access);
  const denials: string[] = [];
  const attempt = (part: string, reading: Promise<StoredToken[]>): Promise<StoredToken[]> =>
    reading.catch((error: unknown) => {
      const message = `cannot read the ${part} at ${endpoint}: ${describeFailure(error)}`;
      const isRefused =
        error instanceof ServiceError ? error.code === "unauthorized" : isDenied(error);
      // A user is often given only the keys that its server uses.
      if (!isRefused) throw new Error(message);
      denials.push(message);
      return [];
    });
  const parts = [await attempt("v2 keys", readV2Keys(endpoint, access, progress))];
  for (const layout of hasV3 ? [rewriteLayout, v3Layout] : []) {
    const part = `v3 keys below ${layout.prefix}`;
    parts.push(await attempt(part, readV3Keys(layout, endpoint, access, progress)));
  }
  const tokens = parts.flat();
  if (tokens.length > 0) return { tokens, denials };
  throw new Error(
    denials.length > 0
      ? `${denials.join("; ")}. Give a --user that may read them`
      : `${endpoint} holds no tokens. If the original server uses it, start it with --enable-v2. Import tokens below other prefixes by their URLs`,
  );
}

/** Readies a stored token for the service. `oldHosts` are the prefixes of its URL. */
export function prepareStored(stored: StoredToken, oldHosts: readonly string[]): Found {
  const { name, protocol, size, entries } = stored;
  const path = pathOfStored(stored);
  const from = protocol === "v3" ? name : `${oldHosts[0] ?? ""}${escapePath(path)}`;
  if (stored.obstacle) return { from, path, ...stored.obstacle };
  if (size === undefined)
    return { from, path, code: "invalid", detail: "it has no size, so no node can use it" };
  const baseUrls = protocol === "v3" ? [] : oldHosts;
  return withSeeds(from, { path, size, protocol, entries }, [from], baseUrls);
}
