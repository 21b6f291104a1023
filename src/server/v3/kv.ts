import { pathOfId, urlOf } from "../../discovery/paths.ts";
import { Refusal, type RefusalCode } from "../../discovery/refusal.ts";
import { parseSize } from "../../discovery/size.ts";
import { entriesForEtcd } from "../../discovery/token.ts";
import { looksLikeId } from "../../etcd/ids.ts";
import type { Caller } from "../../fleet/keyring.ts";
import { sh } from "../../text/shell.ts";
import type { Service, Settings } from "../service.ts";
import { anonymousLogin } from "./calls.ts";
import {
  type KeyRange,
  type KeyValue,
  memberKeyValue,
  select,
  sizeKeyValue,
  urlKeyValue,
} from "./keys.ts";

const revisionFields = [
  "revision",
  "minModRevision",
  "maxModRevision",
  "minCreateRevision",
  "maxCreateRevision",
] as const;

interface RangeRequest extends KeyRange, Record<(typeof revisionFields)[number] | "limit", string> {
  sortOrder: number;
  sortTarget: number;
  keysOnly: boolean;
  countOnly: boolean;
}

/** The fields of a Put that matter here. */
export interface GrpcPutRequest {
  key: Buffer;
  value: Buffer;
  lease: string;
}

type Comparison = (a: KeyValue, b: KeyValue) => number;

const byKey: Comparison = (a, b) => a.key.compare(b.key);
/** By `sortTarget`. */
const comparisons: Comparison[] = [
  byKey,
  byKey,
  (a, b) => a.createRevision - b.createRevision,
  (a, b) => a.modRevision - b.modRevision,
  (a, b) => a.value.compare(b.value),
];
const descending = 2;

/** Turns these refusals into `undefined`. */
function ignoring(...codes: RefusalCode[]): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof Refusal && codes.includes(error.code)) return undefined;
    throw error;
  };
}

/** The prefix of token URLs, as the operator gives it or else at the host that the client dialled. */
function baseUrlFor({ baseUrl, tls, address }: Settings, authority: string): string {
  return baseUrl ?? `${tls ? "https" : "http"}://${authority.replace(/:\d+$/, "")}:${address.port}`;
}

/** `KV.Range`. A token that is unknown or has ended has no keys, on which etcd exits. */
export async function range(
  { registry, settings }: Service,
  request: RangeRequest,
  { source }: Caller,
  call: { getHost(): string },
): Promise<object> {
  const { id, token: label, part, memberKey } = select(request);
  if (revisionFields.some((field) => Number(request[field]) > 0)) {
    throw new Refusal(
      "invalid-request",
      "Muster reads the newest revision only; the token's timeline has its past",
    );
  }
  const token = (await registry.store.get(id))?.token;
  const header = { revision: token?.revision ?? 1 };
  if (token && part === "url") {
    const url = urlOf(token, baseUrlFor(settings, call.getHost()));
    return { header, kvs: [urlKeyValue(label, url)], count: 1 };
  }
  if (!token || token.tombstone) return { header };
  registry.noteRead(token, part === "members" ? source : undefined);
  const entries = part === "size" ? [] : entriesForEtcd(token, registry.moment());
  const all = [
    ...(part === "size" || part === "everything" ? [sizeKeyValue(label, token)] : []),
    ...entries
      .filter(({ key }) => part !== "member" || key === memberKey)
      .map((entry) => memberKeyValue(label, entry)),
  ].sort(comparisons[request.sortTarget] ?? byKey);
  if (request.sortOrder === descending) all.reverse();
  const kvs = request.countOnly
    ? []
    : all.slice(0, Math.max(0, Number(request.limit)) || undefined);
  return {
    header,
    kvs: request.keysOnly ? kvs.map(({ value, ...rest }) => rest) : kvs,
    more: !request.countOnly && kvs.length < all.length,
    count: all.length,
  };
}

/** The v3 endpoint, as the operator gives it or else as the client dialled it. */
function endpointFor({ grpcHost, tls }: Settings, authority: string): string {
  return grpcHost ?? `${tls ? "https://" : ""}${authority}`;
}

/** `KV.Put`: makes a token, or registers a node. */
export async function put(
  { registry, mint, attendance, settings }: Service,
  request: GrpcPutRequest,
  caller: Caller,
  authority: string,
  onRegistered: (id: string, key: string) => void,
): Promise<object> {
  const { id, token, part, memberKey } = select({ key: request.key, rangeEnd: Buffer.alloc(0) });
  const value = request.value.toString();
  if (request.lease !== "0")
    throw new Refusal(
      "invalid-request",
      "entries cannot have a lease: tokens expire by themselves",
    );
  if (part === "url") throw new Refusal("invalid-request", "a token's URL can only be read");
  if (part === "size")
    return {
      header: { revision: (await mint.writeSize(id, parseSize(value), caller)).token.revision },
    };
  const written = await registry
    // etcd cleans the key, but hashes the token as it was typed.
    .put(id, {
      key: memberKey,
      value,
      prevExist: false,
      source: caller.source,
      protocol: "v3",
      spellings: [token, `${token}/`, `/${token}`],
      sightings: attendance.of(id),
      removal: ({ key }) =>
        sh`etcdctl --endpoints ${endpointFor(settings, authority)} del ${`${pathOfId(id)}/members/${key}`}`
          .code,
    })
    // etcd would retry an error forever. Acknowledged, it reads the size again, and exits.
    .catch(
      looksLikeId(memberKey) ? ignoring("token-gone", "token-not-found") : ignoring("token-gone"),
    );
  if (written) {
    onRegistered(id, memberKey);
    attendance.noteRegistration(id, caller.source, written.entry.revision);
  }
  return { header: { revision: written?.revision ?? 1 } };
}

/** `KV.DeleteRange`, of one member. */
export async function deleteRange(
  { operator }: Service,
  request: KeyRange & { prevKv: boolean },
  caller: Caller,
): Promise<object> {
  const { id, token, part, memberKey } = select(request);
  if (part !== "member") {
    throw new Refusal(
      "invalid-request",
      "only one member at a time can be deleted here: use `muster token reset`, `rotate` or `delete` for the rest",
    );
  }
  const written = await operator
    .deleteEntry(id, caller, { key: memberKey })
    .catch(ignoring("key-not-found", "token-not-found", "token-gone"));
  return {
    header: { revision: written?.revision ?? 1 },
    deleted: written ? 1 : 0,
    prevKvs: request.prevKv && written?.previous ? [memberKeyValue(token, written.previous)] : [],
  };
}

/**
 * `Auth.Authenticate`, the one way that etcdctl can send a key. Other logins pass and grant
 * nothing, so nodes may keep the --discovery-user that their former discovery cluster needed.
 * A wrong key under the name of the admin or a team passes too, but makes no token.
 */
export async function authenticate(
  { keyring }: Service,
  { name, password }: { name: string; password: string },
): Promise<object> {
  if (await keyring.identify({ key: password })) return { header: {}, token: password };
  return { header: {}, token: (await keyring.isOwner(name)) ? "wrong-key" : anonymousLogin };
}
