import { noCluster } from "../../src/cluster/cluster.ts";
import { formatPeers } from "../../src/etcd/peer.ts";
import { call } from "./client.ts";
import { listOf } from "./heavy-tokens.ts";

/** What makes a token's nodes odd. Each is within the limits. */
export const oddities = [
  ...["sharedUrls", "sharedIds", "sharedNames", "noIds", "zones"],
  ...["silent", "empty", "left", "learners", "leaders"],
];

/** The founders, the roster and the heartbeats of a token with so many members, and twice as many agents. */
export function oddCluster(count, odd, padding = 0) {
  const has = (oddity) => odd.includes(oddity);
  const urlsOf = (place, port) => listOf(16, (net) => `http://n${1000 + place}-${net}:${port}`);
  const peerUrlsOf = (place) => urlsOf(has("sharedUrls") ? 0 : place, 2380);
  const idOf = (place) => (2 ** 44 + place).toString(16);
  const founders = listOf(count, (place) => ({
    key: idOf(place),
    value: formatPeers([{ name: `f${place}`, peerUrls: urlsOf(place, 2380) }]),
  }));
  const members = listOf(count, (place) => ({
    id: idOf(has("sharedIds") ? 0 : place),
    name: has("sharedNames") ? "n" : `n${place}`,
    ...{ peerUrls: peerUrlsOf(place), clientUrls: urlsOf(place, 2379) },
    isLearner: has("learners") && place > 0,
  }));
  const isServing = !has("silent") && !has("empty");
  const beats = listOf(2 * count, (place) => {
    const { id, peerUrls } = members[place % count];
    return {
      name: has("sharedNames") && !has("sharedUrls") && place < count ? "n" : `n${place}`,
      ...{ peerUrls, clientUrls: [], isRunning: isServing, isServing, canJoin: true },
      activity: has("empty") ? "no-quorum" : "supervise",
      detail: "\u0001".repeat(padding),
      deadAfter: has("silent") && place % 2 === 0 ? 1 : 2 ** 31,
      memberId: has("noIds") ? undefined : id,
      zone: has("zones") ? `z${place % count < count - 9 ? 0 : place}` : undefined,
      empty: has("empty") ? { hasStore: false, hasDataNearby: false } : undefined,
      vitals: {
        ...{ version: `3.${5 + (place % 2)}.${place}`, dbSize: 9, dbQuota: 10, alarms: [] },
        ...{ leaderId: has("leaders") ? id : idOf(0), term: 2 },
      },
    };
  });
  const left = listOf(has("left") ? count / 3 : 0, (place) => ({
    name: "n",
    peerUrls: urlsOf(place, 1),
  }));
  return { founders, members, beats, left };
}

/** Makes it through the routes that need no key. Those refuse what is beyond a limit. */
export async function sendOddCluster(token, { founders, members, beats, left }) {
  for (const { key, value } of founders)
    await call(`${token.url}/${key}?prevExist=false`, { method: "PUT", form: { value } });
  const { clusterId } = await token.show();
  const post = (path, json) => call(`${token.api}/${path}`, { method: "POST", json });
  await post("heartbeat", { ...beats[0], cluster: { clusterId, members, raftIndex: 1 } });
  for (const beat of beats) await post("heartbeat", beat);
  for (const peer of left) await post("leave", peer);
}

/** The same as stored, which saves a thousand requests. Its founders have all stopped waiting. */
export function oddRecords({ founders, members, beats, left }, at) {
  const entries = founders.map((founder, place) => ({
    ...{ ...founder, action: "create", createdRevision: place + 2, revision: place + 2 },
    ...{ at, source: "10.0.0.1", protocol: "v2" },
  }));
  const absences = [{ keys: founders.map(({ key }) => key), missing: founders.length }];
  const agents = beats.map(({ isRunning, ...beat }) => ({
    ...beat,
    ...{ seenAt: at - 5, firstSeenAt: at - 9, runningAt: isRunning ? at - 5 : null },
    ...(isRunning && { hasSecretSince: at - 9 }),
    ...(beat.vitals.leaderId === beat.memberId && { led: { from: at - 5, to: at - 5 } }),
    shared: { snapshotKeep: 3, deadAfter: 1000 },
  }));
  return {
    token: {
      ...{ entries, size: entries.length, revision: entries.length + 1 },
      founding: { at: at - 9, entries, clusterId: "c1", absences },
    },
    cluster: {
      ...{ ...noCluster, agents, hadAgents: true, roster: { members, raftIndex: 1, at } },
      left: left.map((peer) => ({ ...peer, at })),
    },
  };
}
