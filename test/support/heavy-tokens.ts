import { weightOf } from "../../src/discovery/bounds.ts";
import { limits } from "../../src/discovery/limits.ts";
import { clusterIdOf, membersOf } from "../../src/discovery/members.ts";
import { createToken } from "../../src/discovery/token.ts";
import { deriveMemberId } from "../../src/etcd/ids.ts";
import { formatPeers } from "../../src/etcd/peer.ts";

/** How many nodes a flood makes up. */
const crowd = 512;
const at = Date.UTC(2030, 0, 1);
const source = "2001:db8:1234:5678:9abc:def0:1234:5678";

export const listOf = (length, make) => Array.from({ length }, (_, place) => make(place));

const entryOf = (key, value, revision) => ({
  ...{ key, value, action: "create", createdRevision: revision, revision },
  ...{ at, source, protocol: "v2" },
});

const lifeOf = (token, life, members, overflow) => ({
  ...{ token, life, endedBy: "reset", endedAt: at, completedAt: at },
  ...{ clusterId: life.toString(16), members, overflow },
});

/** A node whose name and URLs are as many and as long as a request may have them. */
export function junkNode(place, filler = "\u0001") {
  const text = String(place).padEnd(limits.nameBytes, filler);
  return { name: text, peerUrls: listOf(16, () => text), clientUrls: listOf(16, () => text) };
}

/** The parts of a token and a cluster with 255 agents, each with a name and four URLs of the greatest length, and the heartbeat of one. */
export function largestCluster({ id: tokenId }, seed) {
  const urlsOf = (place, port) =>
    ["a", "b"].map((net) => `${`https://${net}${place}.`.padEnd(251, "x")}:${port}`);
  const members = listOf(limits.maxSize, (place) => ({
    ...{ id: deriveMemberId(urlsOf(place, 2380), seed), name: `${place}.`.padEnd(253, "x") },
    ...{ peerUrls: urlsOf(place, 2380), clientUrls: urlsOf(place, 2379), isLearner: false },
  }));
  const entries = members.map((member, place) => ({
    ...entryOf(member.id, formatPeers([member]), place + 2),
    seed,
  }));
  const clusterId = clusterIdOf(entries);
  const reports = members.map(({ id, isLearner, ...node }) => ({
    ...{ ...node, activity: "supervise", detail: `a member of cluster ${clusterId}` },
    ...{ deadAfter: 300_000, memberId: id, runId: id.repeat(2), isServing: true },
    vitals: {
      ...{ version: "3.7.0", dbSize: 1e9, dbQuota: 8e9, alarms: [] },
      ...{ leaderId: members[0].id, term: 20 },
    },
    certificate: { file: "/etc/etcd/pki/peer.crt", endsAt: 2 * at, warnAt: 2 * at },
    snapshots: { last: { at, revision: 1e9 } },
  }));
  const cluster = {
    agents: reports.map((report) => ({
      ...report,
      ...{ seenAt: at, firstSeenAt: at, runningAt: at, servingAt: at },
    })),
    roster: { members, raftIndex: 1, at },
    left: members.map(({ name, peerUrls }) => ({ name, peerUrls, at })),
    marks: members.map(({ id }) => ({ memberId: id, owner: id.repeat(4), term: 20, index: 1e9 })),
  };
  const ancestors = listOf(limits.ancestors, (place) =>
    lifeOf(tokenId, limits.ancestors - place, place === 0 ? membersOf(entries) : [], []),
  );
  const timeline = members.slice(-limits.timelineEvents).map(({ id, name, peerUrls }) => ({
    ...{ at, kind: "registered", source, key: id, node: name },
    message: `255 of 255, at ${peerUrls}`,
  }));
  return {
    cluster,
    token: {
      ...{ life: limits.ancestors + 1, revision: 300, entries, ancestors, timeline },
      founding: { at, entries, clusterId },
    },
    heartbeat: { ...reports[0], isRunning: true, cluster: { clusterId, members, raftIndex: 2 } },
  };
}

/** A token and a cluster whose lists have a portion of the items that they may count, each as long as a request may have it. */
export function heaviestToken(filler, portion = 1) {
  const some = (count, make) => listOf(Math.ceil(count * portion), make);
  const text = (length) => filler.repeat(length);
  const sentence = text(limits.sentenceLength);
  const longValue = (place) => `${place}=http://n${place}:1`.padStart(limits.valueBytes, filler);
  const founders = some(limits.maxSize, (place) =>
    entryOf(`k${place}`, longValue(place), place + 2),
  );
  const note = (place) => entryOf(`_${place}`, text(limits.valueBytes), place + 300);
  const peerOf = (place) => {
    const { clientUrls, ...node } = junkNode(place, filler);
    return node;
  };
  const token = createToken({ id: "a".repeat(32), minted: true, keyHash: null, size: 255 }, at);
  const lists = () => membersOf(founders);
  const heavy = {
    ...token,
    entries: [...founders, ...some(limits.entriesPerToken - limits.maxSize, note)],
    past: some(limits.pastEntries, note),
    founding: { at, entries: founders, clusterId: null },
    ancestors: some(limits.ancestors, (place) =>
      lifeOf(token.id, place + 1, [...lists(), ...lists()], lists()),
    ),
    timeline: some(limits.timelineEvents, (place) => ({
      at,
      kind: "refused",
      message: longValue(place),
    })),
  };
  return {
    token: heavy,
    cluster: {
      inquiries: [{ kind: "holdings", askedAt: at, answers: some(limits.answers, peerOf) }],
      agents: some(crowd, (place) => ({
        ...{ ...junkNode(place, filler), activity: "", detail: sentence, crash: sentence },
        ...{ obstacle: sentence, failure: sentence, denial: sentence },
        ...{ seenAt: at, runningAt: null, deadAfter: 1 },
      })),
      // A request's size bounds it.
      roster: {
        members: some(
          Math.floor(limits.rosterBodyBytes / weightOf(junkNode(0, filler))),
          (place) => ({
            ...{ ...junkNode(place, filler), id: "f", isLearner: false },
          }),
        ),
        ...{ raftIndex: 1, at },
      },
      left: some(crowd, (place) => ({ ...peerOf(place), at })),
      strays: some(limits.strays, (place) => ({ ...peerOf(place), seenAt: at, deadAfter: 1 })),
      marks: some(crowd, () => ({
        memberId: "f",
        owner: "f".repeat(64),
        term: 1,
        index: 1,
      })),
    },
  };
}
