import { alarmKinds } from "../../alarms.ts";
import { parseMember } from "../member-json.ts";
import type { MembersAtIndex } from "../membership.ts";
import { Message, safeNumber } from "../protobuf.ts";
import type { DbReport } from "../report.ts";
import type { BoltTree, Item } from "./bolt.ts";

/** A db's report, with the members that it lists. Only from 3.6 on can those be trusted. */
export interface DbContents {
  report: DbReport;
  listed: MembersAtIndex;
}

/** What etcd fills by itself. Anything in any other bucket is data. */
const bookkeeping = ["alarm", "auth", "cluster", "members", "members_removed", "meta"];

/** Reads the bookkeeping buckets and the users whole, and of the others only whether they are empty. */
export function readBuckets(tree: BoltTree): DbContents {
  const buckets = new Map<string, Map<string, Buffer>>();
  let hasBuckets = false;
  let hasData = false;
  let users: string[] = [];
  for (const bucket of tree.buckets()) {
    const name = tree.load(bucket.key).toString();
    hasBuckets = true;
    if (bookkeeping.includes(name)) buckets.set(name, loadBucket(tree, bucket));
    else if (!tree.itemsOf(bucket).next().done) hasData = true;
    if (name === "authUsers") users = [...loadBucket(tree, bucket).keys()];
  }
  const index = buckets.get("meta")?.get("consistent_index");
  if (index && index.length !== 8) throw new Error("its consistent index is damaged");
  const consistentIndex = safeNumber(index?.readBigUInt64BE() ?? 0n);
  const members = Array.from(
    buckets.get("members") ?? [],
    ([id, json]) => parseMember(id, json.toString()).member,
  );
  const removedIds = [...(buckets.get("members_removed")?.keys() ?? [])];
  // An alarm's key ends in the number of its kind.
  const alarms = [...(buckets.get("alarm")?.keys() ?? [])].flatMap(
    (key) => alarmKinds[key.charCodeAt(key.length - 1) - 1] ?? [],
  );
  const clusterVersion = buckets.get("cluster")?.get("clusterVersion")?.toString() ?? null;
  return {
    report: {
      hasBuckets,
      hasData,
      hasMembers: members.length > 0,
      alarms,
      ...(isAuthOn(buckets.get("auth")) && { users }),
      consistentIndex,
      clusterVersion,
    },
    listed: { index: consistentIndex, members, removedIds },
  };
}

function isAuthOn(auth: ReadonlyMap<string, Buffer> | undefined): boolean {
  return auth?.get("authEnabled")?.[0] === 1;
}

function loadBucket(tree: BoltTree, bucket: Item): Map<string, Buffer> {
  return new Map(
    Array.from(tree.itemsOf(bucket), ({ key, value }) => [
      tree.load(key).toString(),
      tree.load(value),
    ]),
  );
}

/** Each user's record, with the password's hash and the roles. None while auth is off. */
export type Logins = ReadonlyMap<string, Buffer> | undefined;

/** Reads who can log in. */
export function readLogins(tree: BoltTree): Logins {
  const buckets = tree.namedBuckets();
  const load = (name: string): Map<string, Buffer> | undefined => {
    const bucket = buckets.get(name);
    return bucket && loadBucket(tree, bucket);
  };
  return isAuthOn(load("auth")) ? load("authUsers") : undefined;
}

/** What tells whether a db is one to recover from. */
export interface DbStanding {
  /** Of the last change that it holds. */
  revision: number;
  /** The members that a CORRUPT alarm names. */
  corruptIds: string[];
}

/** Reads the revision and the corrupt members. The `key` bucket is sorted by revision, and an alarm is all in its key. */
export function readStanding(tree: BoltTree): DbStanding {
  const buckets = tree.namedBuckets();
  const keysIn = (name: string, isLastOnly: boolean): Buffer[] => {
    const bucket = buckets.get(name);
    return bucket ? [...tree.itemsOf(bucket, isLastOnly)].map(({ key }) => tree.load(key)) : [];
  };
  return {
    revision: safeNumber(keysIn("key", true).at(-1)?.readBigUInt64BE() ?? 1n),
    corruptIds: keysIn("alarm", false)
      .map((key) => new Message(key))
      .filter((alarm) => alarmKinds[alarm.number(2) - 1] === "CORRUPT")
      .map((alarm) => alarm.id(1)),
  };
}
