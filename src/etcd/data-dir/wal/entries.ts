import type { ClusterMember } from "../../member.ts";
import type { Position } from "../../position.ts";
import { parseMember } from "../member-json.ts";
import { Message } from "../protobuf.ts";
import type { Membership } from "../report.ts";

/** One entry of the raft log. */
export interface RaftEntry extends Position {
  kind: number;
  data: Buffer;
}

/** An entry that asks to add, change or remove a member. */
export interface MemberChange {
  action: Membership["pending"][number]["action"];
  member: ClusterMember;
}

/** The entry in which a member that has started gives its name and client URLs. */
export interface Publication {
  action: "publish";
  id: string;
  name: string;
  clientUrls: string[];
  requestId: bigint;
}

/** What an entry changes about the cluster itself. */
export type ClusterChange = MemberChange | Publication | { action: "set-version"; version: string };

/** What an entry means. Anything that is not recognised is a write. */
export type Meaning = ClusterChange | "housekeeping" | "write";

/** The types of raft entries. */
export const entryKinds = { normal: 0, memberChange: 1 };
const memberActions = ["add", "remove", "update", "add-learner"] as const;
const v3Fields = { id: 1, v2: 2, header: 100, version: 1300, attributes: 1301 };

/** v3 requests that pass through the log and store nothing of a user's. */
const harmlessV3Fields = Object.values({
  range: 3,
  compaction: 7,
  alarm: 10,
  authenticate: 1012,
  authStatus: 1013,
  userGet: 1102,
  userList: 1106,
  roleList: 1107,
  roleGet: 1202,
  downgrade: 1302,
});

/** Decodes the data of an entry record. */
export function decodeEntry(bytes: Buffer): RaftEntry {
  const entry = new Message(bytes);
  const index = entry.number(3);
  if (index === 0) throw new Error("an entry has no index");
  return { kind: entry.number(1), term: entry.number(2), index, data: entry.bytes(4) };
}

/** Tells user data from what a cluster logs by itself. */
export function meaningOf({ kind, data }: RaftEntry): Meaning {
  if (kind === entryKinds.memberChange) return meaningOfMemberChange(new Message(data));
  if (kind !== entryKinds.normal) return "write";
  // Each new leader logs an empty entry.
  if (data.length === 0) return "housekeeping";
  try {
    return meaningOfRequest(new Message(data));
  } catch {
    return "write";
  }
}

function meaningOfMemberChange(change: Message): Meaning {
  const action = memberActions[change.number(2)];
  if (!action) return "write";
  const { member, isPromote } = parseMember(change.id(3), change.text(4) || "{}");
  return { action: isPromote ? "promote" : action, member };
}

function meaningOfRequest(request: Message): Meaning {
  const [field, ...others] = request
    .numbers()
    .filter((number) => number !== v3Fields.id && number !== v3Fields.header);
  // A v3 request has one operation; a bare v2 request has a method, a path and more.
  if (others.length > 0) return request.has(v3Fields.header) ? "write" : meaningOfV2(request);
  if (field === v3Fields.v2) return meaningOfV2(request.message(field));
  if (field === v3Fields.version)
    return { action: "set-version", version: request.message(field).text(1) };
  if (field === v3Fields.attributes) {
    const publication = request.message(field);
    const attributes = publication.message(2);
    return {
      action: "publish",
      id: publication.id(1),
      name: attributes.text(1),
      clientUrls: attributes.texts(2),
      requestId: request.message(v3Fields.header).bigint(1),
    };
  }
  return field !== undefined && harmlessV3Fields.includes(field) ? "housekeeping" : "write";
}

function meaningOfV2(request: Message): Meaning {
  const method = request.text(2);
  if (method === "QGET" || method === "SYNC") return "housekeeping";
  if (method !== "PUT") return "write";
  const path = request.text(3);
  if (path === "/0/version") return { action: "set-version", version: request.text(4) };
  const id = /^\/0\/members\/([0-9a-f]{1,16})\/attributes$/.exec(path)?.[1];
  if (!id) return "write";
  const { name, clientUrls } = parseMember(id, request.text(4)).member;
  return { action: "publish", id, name, clientUrls, requestId: request.bigint(1) };
}
