import { alarmKinds } from "../alarms.ts";
import type { BoltTree, Item } from "./bolt.ts";
import { parseMember } from "./member-json.ts";
import type { MembersAtIndex } from "./membership.ts";
import { safeNumber } from "./protobuf.ts";
import type { DbReport } from "./report.ts";

/** A db's report, with the members that it lists. Only from 3.6 on can those be trusted. */
export interface DbContents {
  report: DbReport;
  roster: MembersAtIndex;
}

/** What etcd fills by itself. Anything in any other bucket is data. */
const bookkeeping = ["alarm", "auth", "cluster", "members", "members_removed", "meta"];

/** Reads the bookkeeping buckets whole, and of the others only whether they are empty. */
export function readBuckets(tree: BoltTree): DbContents {
  const buckets = new Map<string, Map<string, Buffer>>();
  let hasBuckets = false;
  let hasData = false;
  for (const bucket of tree.buckets()) {
    const name = tree.load(bucket.key).toString();
    hasBuckets = true;
    if (bookkeeping.includes(name)) buckets.set(name, loadBucket(tree, bucket));
    else if (!tree.itemsOf(bucket).next().done) hasData = true;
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
      consistentIndex,
      clusterVersion,
    },
    roster: { index: consistentIndex, members, removedIds },
  };
}

function loadBucket(tree: BoltTree, bucket: Item): Map<string, Buffer> {
  return new Map(
    Array.from(tree.itemsOf(bucket), ({ key, value }) => [
      tree.load(key).toString(),
      tree.load(value),
    ]),
  );
}
