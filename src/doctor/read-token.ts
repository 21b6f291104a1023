import { posix } from "node:path";
import { z } from "zod";
import type { Access } from "../etcd/live/access.ts";
import { EtcdClient } from "../etcd/live/client.ts";
import { describeFailure, exchange } from "../etcd/live/http.ts";
import { clusterIdOf } from "../tokens/members.ts";
import { registryPrefix } from "../tokens/names.ts";
import { createToken, type Entry } from "../tokens/token.ts";
import { tokenViewSchema, viewToken } from "../tokens/view.ts";
import { diagnoseToken, evidenceOfView } from "./diagnose-token.ts";
import type { TokenEvidence } from "./evidence.ts";
import { type Finding, reportSchema } from "./report.ts";
import { parseAnswer, parseTokenUrl, ServiceClient, ServiceError } from "./service-client.ts";

/** A token's evidence, and what went wrong in getting it. */
export interface TokenReading {
  token: TokenEvidence;
  findings: Finding[];
}

/** All that any discovery server tells of a token. */
interface BareToken {
  size: number;
  /** In order of creation. */
  entries: { key: string; value: string }[];
}

const sizeSchema = z.object({ node: z.object({ value: z.coerce.number().int().positive() }) });
const listSchema = z.object({
  node: z.object({
    nodes: z
      .array(z.object({ key: z.string(), value: z.string().default(""), createdIndex: z.number() }))
      .default([]),
  }),
});

/** A token whose service has not been asked. */
export function unreadToken(url: string | null, seed: string, isNamed: boolean): TokenEvidence {
  const seeds = url === null ? [seed] : [url, posix.basename(url)];
  return { url, seeds, isNamed, view: null, knowsResets: false, isMissing: false, diagnosis: null };
}

async function readV2(url: string, access: Access): Promise<BareToken> {
  const root = url.replace(/\/+$/, "");
  const [sizeAnswer, listAnswer] = await Promise.all([
    exchange(`${root}/_config/size`, access),
    exchange(root, access),
  ]);
  const [size, list] = [parseAnswer(sizeAnswer, sizeSchema), parseAnswer(listAnswer, listSchema)];
  if (parseAnswer(sizeAnswer, z.object({ errorCode: z.literal(100) })))
    throw new ServiceError("token-not-found", "no such token");
  if (!size || !list)
    throw new Error(`it answered ${sizeAnswer.status}, and not as a discovery service does`);
  const nodes = list.node.nodes.sort((a, b) => a.createdIndex - b.createdIndex);
  return {
    size: size.node.value,
    entries: nodes.map(({ key, value }) => ({ key: posix.basename(key), value })),
  };
}

async function readV3(token: string, endpoint: string, access: Access): Promise<BareToken> {
  const prefix = posix.join(registryPrefix, token, "/");
  const keys = await EtcdClient.use(endpoint, access, (client) => client.readPrefix(prefix));
  const size = Number(keys.find(({ key }) => key === "_config/size")?.value);
  if (!(size > 0)) throw new ServiceError("token-not-found", "no such token");
  const members = keys.filter(({ key }) => key.startsWith("members/"));
  return { size, entries: members.map(({ key, value }) => ({ key: posix.basename(key), value })) };
}

/** Puts another server's token into Muster's terms, so that the same rules judge it. */
function adoptToken(
  unread: TokenEvidence,
  { size, entries: listed }: BareToken,
  now: number,
): TokenEvidence {
  const entries = listed.map(
    (entry, index): Entry => ({
      ...entry,
      action: "create",
      createdRevision: index + 2,
      revision: index + 2,
      at: now,
      source: "unknown",
      protocol: "v2",
      ...(index >= size ? { overflow: true } : {}),
    }),
  );
  const founders = entries.slice(0, size);
  const founding =
    founders.length === size
      ? { founding: { at: now, entries: founders, clusterId: clusterIdOf(founders) } }
      : {};
  const token = {
    ...createToken({ name: "", minted: true, keyHash: null, size }, now),
    entries,
    ...founding,
    pinned: true,
  };
  const view = {
    ...viewToken(token, "", { now, policy: { minAge: 0, keepComplete: 0, grace: 0 } }),
    url: unread.url ?? "",
  };
  const { nodes } = diagnoseToken({ view, timeline: [], watchers: 0 });
  const message = `${founders.length} of ${size}. A node whose data dir holds a WAL ignores its token and never registers`;
  const findings: Finding[] =
    founders.length < size ? [{ code: "token-forming", severity: "info", message }] : [];
  // The steps for overflow ask for check.sh, which only Muster serves.
  return {
    ...unread,
    view,
    diagnosis: { nodes: nodes.map((node) => ({ ...node, steps: [] })), findings },
  };
}

async function readFromService(
  unread: TokenEvidence,
  url: string,
  access: Access,
): Promise<TokenEvidence> {
  const address = parseTokenUrl(url);
  if (!address) throw new Error("it is not a discovery URL");
  const client = new ServiceClient(address.baseUrl, access);
  try {
    const view = await client.call("GET", address.apiPath, tokenViewSchema);
    const diagnosis = await client.call("GET", `${address.apiPath}/diagnosis`, reportSchema);
    return { ...evidenceOfView(view, url), isNamed: unread.isNamed, diagnosis };
  } catch (error) {
    if (!(error instanceof ServiceError && error.code === "not-muster")) throw error;
    return adoptToken(unread, await readV2(url, access), Date.now());
  }
}

/** Asks a token's service, be it Muster or any other discovery server. A token without a URL is read at a v3 endpoint. It never throws. */
export async function readToken(
  unread: TokenEvidence,
  v3Endpoint: string | undefined,
  access: Access,
): Promise<TokenReading> {
  const {
    url,
    seeds: [seed = ""],
  } = unread;
  try {
    if (url !== null) return { token: await readFromService(unread, url, access), findings: [] };
    const bare = v3Endpoint === undefined ? undefined : await readV3(seed, v3Endpoint, access);
    return { token: bare ? adoptToken(unread, bare, Date.now()) : unread, findings: [] };
  } catch (error) {
    const isMissing = error instanceof ServiceError && error.code === "token-not-found";
    const severity = unread.isNamed ? "error" : "warning";
    const finding: Finding = isMissing
      ? {
          code: "token-not-found",
          severity,
          message: `${seed} does not exist, so no node can register on it`,
        }
      : {
          code: "token-unreachable",
          severity,
          message: `The token could not be read: ${describeFailure(error)}`,
        };
    return { token: { ...unread, isMissing }, findings: [finding] };
  }
}
