import * as z from "zod";
import type { ClusterMember } from "../../member.ts";
import { parseJson, parseMember } from "../member-json.ts";

/** What matters of the v2 store in a `.snap` file. */
export interface V2Store {
  members: ClusterMember[];
  removedIds: string[];
  clusterVersion: string | null;
  /** It holds keys, or the users and roles of v2 authentication. */
  hasV2Keys: boolean;
}

const folderOf = <Child extends z.ZodType>(child: Child) =>
  z.object({ Children: z.record(z.string(), child).nullable() });
const file = z.object({ Value: z.string() });

const clusterFolder = z.object({
  Children: z.object({
    members: folderOf(folderOf(file)).optional(),
    removed_members: folderOf(z.unknown()).optional(),
    version: file.optional(),
  }),
});

const storeSchema = z.object({
  Root: z.object({
    Children: z.looseObject({ 0: clusterFolder.optional(), 1: folderOf(z.unknown()).optional() }),
  }),
});

// Quotes within strings are escaped, so no key or value can imitate these.
const afterTree = ',"WatcherHub":{"EventHistory":';
const userFolder = ',"1":{"Path":"/1",';

/**
 * Reads a v2 store from the start of its JSON. The cluster's folder comes first, so a tree that
 * does not end within `head` is that large because of its keys.
 */
export function parseV2Store(head: string, isWhole: boolean): V2Store {
  const tree = closeAt(head, afterTree, "}") ?? (isWhole ? head : null);
  const text = tree ?? closeAt(head, userFolder, "}}}") ?? "";
  const { Root } = parseJson(storeSchema, text, "the v2 store");
  const { 0: cluster, 1: keys, ...others } = Root.Children;
  const { members, removed_members, version } = cluster?.Children ?? {};
  return {
    members: Object.entries(members?.Children ?? {}).map(([id, { Children }]) => {
      const { name, clientUrls } = parseMember(id, Children?.attributes?.Value ?? "{}").member;
      return { ...parseMember(id, Children?.raftAttributes?.Value ?? "").member, name, clientUrls };
    }),
    removedIds: Object.keys(removed_members?.Children ?? {}),
    clusterVersion: version?.Value ?? null,
    hasV2Keys: tree === null || Object.keys({ ...keys?.Children, ...others }).length > 0,
  };
}

function closeAt(text: string, mark: string, closing: string): string | null {
  const end = text.indexOf(mark);
  return end < 0 ? null : text.slice(0, end) + closing;
}
