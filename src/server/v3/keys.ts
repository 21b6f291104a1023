import { isUtf8 } from "node:buffer";
import { checkName, idOfPath, registryPrefix } from "../../discovery/paths.ts";
import { Refusal } from "../../discovery/refusal.ts";
import type { Entry, Token } from "../../discovery/token.ts";

/** A key and the end of its range, as requests carry them. */
export interface KeyRange {
  key: Buffer;
  rangeEnd: Buffer;
}

/** What a key or a range selects. It never spans tokens. */
export interface Selection {
  id: string;
  /** As `--discovery-token` has it. */
  token: string;
  part: "size" | "url" | "member" | "members" | "everything";
  /** For one member, its key. */
  memberKey: string;
}

/** etcd's `KeyValue`. */
export interface KeyValue {
  key: Buffer;
  value: Buffer;
  createRevision: number;
  modRevision: number;
  version: number;
}

const singleKeys = [
  ["size", /^(.+)\/_config\/size$/s],
  ["url", /^(.+)\/_config\/url$/s],
  ["member", /^(.+)\/members\/([^/_][^/]*)$/s],
] as const;
const prefixes = [
  ["members", /^(.+)\/members\/?$/s],
  ["everything", /^(.+)\/$/s],
] as const;

function isPrefixRange({ key, rangeEnd }: KeyRange): boolean {
  const last = key.length - 1;
  return (
    last >= 0 &&
    rangeEnd.length === key.length &&
    rangeEnd.compare(key, 0, last, 0, last) === 0 &&
    rangeEnd[last] === (key[last] ?? 0) + 1
  );
}

/** Reads a request's range, and refuses all but one token's discovery keys. */
export function select(range: KeyRange): Selection {
  const path = range.key.toString();
  const patterns = range.rangeEnd.length === 0 ? singleKeys : isPrefixRange(range) ? prefixes : [];
  for (const [part, pattern] of isUtf8(range.key) && path.startsWith(registryPrefix)
    ? patterns
    : []) {
    const [, token, memberKey = ""] = pattern.exec(path.slice(registryPrefix.length)) ?? [];
    if (token !== undefined && !token.split("/").includes("")) {
      return {
        id: checkName(idOfPath(registryPrefix + token)),
        token,
        part,
        memberKey: checkName(memberKey),
      };
    }
  }
  throw new Refusal(
    "invalid-request",
    `Muster serves discovery keys only, one token at a time: ${registryPrefix}TOKEN/_config/size, TOKEN/members/ID, and the prefixes TOKEN/members and TOKEN/`,
  );
}

/** A member's entry as a key. */
export function memberKeyValue(
  token: string,
  {
    key,
    value,
    createdRevision,
    revision,
  }: Pick<Entry, "key" | "value" | "createdRevision" | "revision">,
): KeyValue {
  return {
    key: Buffer.from(`${registryPrefix}${token}/members/${key}`),
    value: Buffer.from(value),
    createRevision: createdRevision,
    modRevision: revision,
    version: 1,
  };
}

/** Where the rest of Muster's API has a token. It is no stored key, and no prefix lists it. */
export function urlKeyValue(token: string, url: string): KeyValue {
  const key = Buffer.from(`${registryPrefix}${token}/_config/url`);
  return { key, value: Buffer.from(url), createRevision: 1, modRevision: 1, version: 1 };
}

/** A token's size as a key. */
export function sizeKeyValue(
  token: string,
  { size, sizeRevision, firstRevision }: Token,
): KeyValue {
  return {
    key: Buffer.from(`${registryPrefix}${token}/_config/size`),
    value: Buffer.from(String(size)),
    createRevision: firstRevision,
    modRevision: sizeRevision,
    version: 1,
  };
}
