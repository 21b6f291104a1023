import { deriveMemberId } from "../etcd/ids.ts";
import { findPeerFault, parsePeer } from "../etcd/peer.ts";
import { isLocalOnly } from "../etcd/urls.ts";
import { type Conditions, compares, requireMatch } from "./conditions.ts";
import { findClash } from "./guards.ts";
import { applyEvent } from "./history.ts";
import { limits } from "./limits.ts";
import { clusterIdOf, seedOf } from "./members.ts";
import type { Moment } from "./policy.ts";
import { Refusal } from "./refusal.ts";
import { record, type TimelineEvent } from "./timeline.ts";
import {
  type Entry,
  type EntryAction,
  foundersInGrace,
  isHidden,
  memberEntries,
  type Outcome,
  type Token,
} from "./token.ts";

/** A write to one key. With `prevExist: false` it is a node's registration. */
export interface PutRequest extends Conditions {
  key: string;
  value: string;
  source: string;
  protocol: Entry["protocol"];
  /** The spellings of the token that the node may have hashed into its id, likeliest first. */
  spellings: Iterable<string>;
}

/** The answer to a write or a deletion. */
export interface Written {
  entry: Entry;
  previous?: Entry | undefined;
  revision: number;
}

function actionOf(request: PutRequest): EntryAction {
  if (request.prevExist === false) return "create";
  if (compares(request)) return "compareAndSwap";
  return request.prevExist ? "update" : "set";
}

function findSeed(token: Token, { key, value, spellings }: PutRequest): string | undefined {
  if (!/^[0-9a-f]{1,16}$/.test(key)) return undefined;
  const { peerUrls } = parsePeer(value);
  const known = seedOf(token.entries);
  if (known !== undefined && deriveMemberId(peerUrls, known) === key) return known;
  for (const spelling of spellings) {
    if (deriveMemberId(peerUrls, spelling) === key) return spelling;
  }
  return undefined;
}

function note(
  token: Token,
  { at, source, key, value }: Entry,
  event: Pick<TimelineEvent, "kind" | "message" | "code">,
): Token {
  // What a script wrote in place of NAME=URL may be anything, even a secret.
  const node = value.includes("=")
    ? { node: parsePeer(value).name.slice(0, limits.nameBytes) }
    : {};
  const about = { at, source, key, ...node };
  return { ...token, usedAt: at, timeline: record(token.timeline, { ...about, ...event }) };
}

function refuse(token: Token, entry: Entry, refusal: Refusal): Outcome<Written> {
  const { code, message } = refusal;
  return { result: refusal, token: note(token, entry, { kind: "refused", code, message }) };
}

/** A node registers under a key that is, or was at completion, taken. */
function registerAgain(
  token: Token,
  entry: Entry,
  first: Entry,
  mayRepeat: boolean,
): Outcome<Written> {
  const { name } = parsePeer(first.value);
  if (name !== parsePeer(entry.value).name) {
    const message = `a node with this id, and so with the same peer URLs, is registered as ${JSON.stringify(name)}: give this node its own --initial-advertise-peer-urls. If it is that node, restore its --name or DELETE the entry ${first.key} from the token`;
    return refuse(token, entry, new Refusal("id-taken", message));
  }
  if (entry.value !== first.value || !mayRepeat) {
    const message = token.founding
      ? "it registered before and now has no data dir, so it may have lost its disk. A member cannot rejoin through discovery: use `etcdctl member remove` and `member add`, or `muster run`. To start over with every node, rotate the token"
      : "this key is registered with other peer URLs: DELETE the entry from the token first";
    return refuse(token, entry, new Refusal("key-exists", message));
  }
  const event: Pick<TimelineEvent, "kind" | "message"> = token.founding
    ? {
        kind: "warning",
        message:
          "registered again just after the token filled. That is harmless if it had not booted yet; if it had, and lost its disk, replace the member",
      }
    : { kind: "repeated", message: "registered again, as after a restart, and keeps its slot" };
  return {
    result: { entry: { ...first, action: "create" }, revision: token.revision },
    token: note(token, entry, event),
  };
}

function completeIfFull(token: Token, now: number): Token {
  const entries = memberEntries(token);
  if (entries.length < token.size) return token;
  const message = `all ${token.size} registered`;
  return {
    ...token,
    founding: { at: now, entries, clusterId: clusterIdOf(entries) },
    timeline: record(token.timeline, { at: now, kind: "completed", message }),
  };
}

function putWhileForming(
  token: Token,
  entry: Entry,
  previous: Entry | undefined,
): Outcome<Written> {
  const others = memberEntries(token).filter((other) => other !== previous);
  const clash = findClash(entry, others);
  if (clash) return refuse(token, entry, clash);
  const { name, peerUrls } = parsePeer(entry.value);
  let next = note({ ...applyEvent(token, entry), changedAt: entry.at }, entry, {
    kind: previous ? "edited" : "registered",
    message: `${others.length + 1} of ${token.size}, at ${peerUrls.join(",")}`,
  });
  if (token.size > 1 && peerUrls.some(isLocalOnly)) {
    const message =
      "its peer URL is a loopback or wildcard address, which other machines cannot reach";
    next = note(next, entry, { kind: "warning", message });
  }
  if (token.past.some((old) => old.key !== entry.key && parsePeer(old.value).name === name)) {
    const message =
      "it took the name of a deleted entry. If that node is still waiting, stop it: etcd finds itself by name, so both would boot as one member";
    next = note(next, entry, { kind: "warning", message });
  }
  return { result: written(entry, previous), token: completeIfFull(next, entry.at) };
}

function putWhenComplete(
  token: Token,
  entry: Entry,
  previous: Entry | undefined,
): Outcome<Written> {
  if (entry.action !== "create") {
    const message = `listed at ${parsePeer(entry.value).peerUrls.join(",")}`;
    const edited: Entry = previous?.overflow ? { ...entry, overflow: true } : entry;
    const next = note(applyEvent(token, edited), entry, { kind: "edited", message });
    return { result: written(edited, previous), token: next };
  }
  if (memberEntries(token).length < token.size) {
    const message =
      "this token's cluster has already formed, and a node that took the freed slot would start a cluster of its own: join with `etcdctl member add` and --initial-cluster-state existing, or with `muster run`";
    return refuse(token, entry, new Refusal("already-formed", message));
  }
  const overflow: Entry = { ...entry, overflow: true };
  const message = "registered after the token filled, so it is no member";
  const next = note(applyEvent(token, overflow), entry, { kind: "overflow", message });
  return { result: written(overflow, undefined), token: next };
}

function written(entry: Entry, previous: Entry | undefined): Written {
  return { entry, previous, revision: entry.revision };
}

/** Registers a node, or lets a script write an entry. */
export function putEntry(token: Token, request: PutRequest, moment: Moment): Outcome<Written> {
  const { key, value, source, protocol } = request;
  if (Buffer.byteLength(value) > limits.valueBytes) {
    throw new Refusal("invalid-value", `a value may be at most ${limits.valueBytes} bytes long`);
  }
  const action = actionOf(request);
  const previous = token.entries.find((entry) => entry.key === key);
  const inPlace = action === "update" || action === "compareAndSwap";
  const revision = token.revision + 1;
  const createdRevision = inPlace ? requireMatch(previous, request).createdRevision : revision;
  const entry: Entry = {
    key,
    value,
    action,
    createdRevision,
    revision,
    at: moment.now,
    source,
    protocol,
  };

  const fault = isHidden(key) ? undefined : findPeerFault(value);
  if (fault) return refuse(token, entry, new Refusal("invalid-value", fault));
  if (action === "create" && !isHidden(key)) {
    const founder = foundersInGrace(token, moment)?.find((other) => other.key === key);
    const first = founder ?? previous;
    if (first) return registerAgain(token, entry, first, founder !== undefined || !token.founding);
  }
  if (!previous && token.entries.length >= limits.entriesPerToken) {
    throw new Refusal(
      "too-many-entries",
      `a token holds at most ${limits.entriesPerToken} entries: delete some, or use a new token`,
    );
  }
  if (isHidden(key)) {
    if (action === "create" && previous) throw new Refusal("key-exists", "the key exists");
    return { result: written(entry, previous), token: applyEvent(token, entry) };
  }
  const seed = findSeed(token, request);
  const put = token.founding ? putWhenComplete : putWhileForming;
  return put(token, seed === undefined ? entry : { ...entry, seed }, previous);
}
