import { findPeerFault, parsePeer } from "../../etcd/peer.ts";
import { findUrlFault, isLocalOnly } from "../../etcd/urls.ts";
import { limits } from "../limits.ts";
import { clusterIdOf, seedOf, traceSeed } from "../members.ts";
import type { Moment } from "../policy.ts";
import { Refusal } from "../refusal.ts";
import { record, type TimelineEvent } from "../timeline.ts";
import {
  type Entry,
  type EntryAction,
  foundersInGrace,
  isHidden,
  memberEntries,
  type Token,
  type TokenOutcome,
} from "../token.ts";
import { type Conditions, compares, requireMatch } from "./conditions.ts";
import { deleteEntry } from "./delete.ts";
import { adviseRemoval, findClash, type Objection, objectToRepeat, thisNode } from "./guards.ts";
import { applyEvent, type Written } from "./history.ts";
import { findOwnEntries, mayCorrect } from "./own-entries.ts";
import { callRoll, noSightings, type Sightings, withoutSeen } from "./presence.ts";

/** A write to one key. With `prevExist: false` it is a node's registration. */
export interface PutRequest extends Conditions {
  key: string;
  value: string;
  source: string;
  protocol: Entry["protocol"];
  /** The spellings of the token that the node may have hashed into its id, likeliest first. */
  spellings: Iterable<string>;
  /** Who has been seen waiting. Without it no node is known to have stopped. */
  sightings?: Sightings;
  /** The command by which this client can remove an entry. */
  removal?: (entry: Entry) => string;
}

function actionOf(request: PutRequest): EntryAction {
  if (request.prevExist === false) return "create";
  if (compares(request)) return "compareAndSwap";
  return request.prevExist ? "update" : "set";
}

function findSeed(token: Token, request: PutRequest): string | undefined {
  const known = seedOf(token.entries);
  return (
    traceSeed(request, known === undefined ? [] : [known]) ?? traceSeed(request, request.spellings)
  );
}

function nameOf(value: string): string {
  return parsePeer(value).name.slice(0, limits.nameBytes);
}

function note(
  token: Token,
  { at, source, key, value }: Entry,
  event: Pick<TimelineEvent, "kind" | "message" | "code" | "peerUrls" | "entryKey">,
): Token {
  // What a script wrote in place of NAME=URL may be anything, even a secret.
  const node = value.includes("=") ? { node: nameOf(value) } : {};
  const noted = { at, source, key, ...node, ...event };
  return { ...token, usedAt: at, timeline: record(token.timeline, noted) };
}

function refuse(
  token: Token,
  entry: Entry,
  { code, message, obstacle }: Objection,
  { removal }: PutRequest,
): TokenOutcome<Written> {
  const { peerUrls } = parsePeer(entry.value);
  const about = {
    ...(hasUsableUrls(entry) && { peerUrls }),
    ...(obstacle && { entryKey: obstacle.key }),
  };
  const advice =
    obstacle && removal ? [adviseRemoval(parsePeer(obstacle.value).name, removal(obstacle))] : [];
  return {
    result: new Refusal(code, [message, ...advice].join(". ")),
    token: note(token, entry, { kind: "refused", code, message, ...about }),
  };
}

function hasUsableUrls({ value }: Entry): boolean {
  const { peerUrls } = parsePeer(value);
  return peerUrls.length > 0 && !peerUrls.some(findUrlFault);
}

/** The token once a founder has shown itself again. */
function noteReturn(token: Token, key: string): Token {
  const { founding } = token;
  if (!founding?.absences) return token;
  const absences = withoutSeen(founding.absences, (other) => other === key);
  return { ...token, founding: { ...founding, absences } };
}

/** A node registers under a key that is, or was at completion, taken. */
function registerAgain(
  token: Token,
  entry: Entry,
  first: Entry,
  mayRepeat: boolean,
  request: PutRequest,
): TokenOutcome<Written> {
  if (entry.value !== first.value || !mayRepeat)
    return refuse(token, entry, objectToRepeat(entry, first, !!token.founding), request);
  const event: Pick<TimelineEvent, "kind" | "message"> = token.founding
    ? {
        kind: "warning",
        message:
          "registered again just after the token filled. That is harmless if it had not booted yet; if it had, and lost its disk, replace the member",
      }
    : { kind: "repeated", message: "registered again, as after a restart, and keeps its slot" };
  return {
    result: { entry: { ...first, action: "create" }, revision: token.revision },
    token: note(noteReturn(token, entry.key), entry, event),
  };
}

/** The timeline's warnings for a founder that was, or may have been, missing when its token filled. */
const absenceWarnings = {
  sure: "it had stopped waiting when the token filled, so the cluster starts without it",
  shared:
    "it, or another node at its address, had stopped waiting when the token filled, so the cluster starts short of a member",
} as const;

function completeIfFull(token: Token, sightings: Sightings, now: number): Token {
  const entries = memberEntries(token);
  if (entries.length < token.size) return token;
  // The node that fills it is there, whatever its address has shown so far.
  const earlier = entries.filter(({ revision }) => revision !== token.revision);
  const { absences } = callRoll({ ...token, entries: earlier }, sightings, now);
  const warnings = absences.flatMap(({ keys, missing }) =>
    entries
      .filter(({ key }) => keys.includes(key))
      .map(
        ({ key, value, source }): TimelineEvent => ({
          ...{ at: now, kind: "absent", source, key, node: nameOf(value) },
          message: absenceWarnings[missing < keys.length ? "shared" : "sure"],
        }),
      ),
  );
  const completed: TimelineEvent = {
    at: now,
    kind: "completed",
    message: `all ${token.size} registered`,
  };
  return {
    ...token,
    founding: {
      ...{ at: now, entries, clusterId: clusterIdOf(entries) },
      ...(absences.length > 0 && { absences }),
    },
    timeline: [completed, ...warnings].reduce(record, token.timeline),
  };
}

function putWhileForming(
  token: Token,
  entry: Entry,
  previous: Entry | undefined,
  request: PutRequest,
  ownEntries: readonly Entry[] = [],
): TokenOutcome<Written> {
  const others = memberEntries(token).filter((other) => other !== previous);
  const clash = findClash(entry, others);
  if (clash) return refuse(token, entry, clash, request);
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
  const isOthers = ({ key }: Entry): boolean =>
    ![entry, ...ownEntries].some((own) => own.key === key);
  if (token.past.some((old) => isOthers(old) && parsePeer(old.value).name === name)) {
    const message =
      "it took the name of a deleted entry. If that node is still waiting, stop it: etcd finds itself by name, so both would boot as one member";
    next = note(next, entry, { kind: "warning", message });
  }
  const { sightings = noSightings } = request;
  return { result: written(entry, previous), token: completeIfFull(next, sightings, entry.at) };
}

/**
 * Lets a node replace what it registered under earlier settings, if it then gets in. The old entry
 * is deleted as a script would, so that waiting nodes read the list again.
 */
function correct(
  token: Token,
  entry: Entry,
  request: PutRequest,
): TokenOutcome<Written> | undefined {
  if (!mayCorrect(token, entry)) return undefined;
  const { presences } = callRoll(token, request.sightings ?? noSightings, entry.at);
  const own = findOwnEntries(token, entry, presences);
  if (own.length === 0) return undefined;
  const message = `its entry was replaced by ${entry.value}, which the same machine registered`;
  const cleared = own.reduce(
    (current, { key }) =>
      deleteEntry(current, { key, source: entry.source }, entry.at, message).token,
    token,
  );
  if (cleared.entries.some(({ key }) => key === entry.key)) return undefined;
  const revision = cleared.revision + 1;
  const seed = findSeed(cleared, request);
  const next = { ...entry, revision, createdRevision: revision, ...(seed && { seed }) };
  const clash = findClash(next, memberEntries(cleared));
  return clash
    ? refuse(token, next, clash, request)
    : putWhileForming(cleared, next, undefined, request, own);
}

function putWhenComplete(
  token: Token,
  entry: Entry,
  previous: Entry | undefined,
  request: PutRequest,
): TokenOutcome<Written> {
  if (entry.action !== "create") {
    const message = `listed at ${parsePeer(entry.value).peerUrls.join(",")}`;
    const edited: Entry = previous?.overflow ? { ...entry, overflow: true } : entry;
    const next = note(applyEvent(token, edited), entry, { kind: "edited", message });
    return { result: written(edited, previous), token: next };
  }
  if (memberEntries(token).length < token.size) {
    const message = `this token's cluster has already formed, and if ${thisNode(entry)} took the freed slot it would start a cluster of its own: join with \`etcdctl member add\` and --initial-cluster-state existing, or with \`muster run\``;
    return refuse(token, entry, { code: "already-formed", message }, request);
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
export function putEntry(token: Token, request: PutRequest, moment: Moment): TokenOutcome<Written> {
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
  if (fault) {
    // A fault in a URL quotes that URL.
    const message = hasUsableUrls(entry) ? `for ${thisNode(entry)}, ${fault}` : fault;
    return refuse(token, entry, { code: "invalid-value", message }, request);
  }
  if (action === "create" && !isHidden(key)) {
    const corrected = correct(token, entry, request);
    if (corrected) return corrected;
    const founder = foundersInGrace(token, moment)?.find((other) => other.key === key);
    const first = founder ?? previous;
    const mayRepeat = founder !== undefined || !token.founding;
    if (first) return registerAgain(token, entry, first, mayRepeat, request);
  }
  // The size bounds the founders, whom no number of hidden keys may keep out.
  const isFounder = !token.founding && !isHidden(key);
  if (!previous && !isFounder && token.entries.length >= limits.entriesPerToken) {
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
  return put(token, seed === undefined ? entry : { seed, ...entry }, previous, request);
}
