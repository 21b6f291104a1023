import { shortenBeat } from "../../src/cluster/agents/pulse.ts";
import { heartbeatSchema } from "../../src/cluster/agents/requests.ts";
import { adminKey, call, peer } from "./client.ts";

export const deadAfter = 300_000;
export const tick = 10_000;

export const shortOf = (beat) => shortenBeat(heartbeatSchema.parse(beat));

/** A made-up cluster under agents, whose heartbeats a test sends by hand. With a closed port, its members may be dialled. */
export async function madeUpCluster(token, names = ["a", "b", "c"], closedPort?) {
  const urlOf = (name, port) =>
    closedPort
      ? `http://127.0.0.${names.indexOf(name) + 1}:${closedPort}`
      : `http://${name}.example:${port}`;
  await token.fill(...names.map((name) => peer(name, token.url, urlOf(name, 2380))));
  const { clusterId } = await token.show();
  const memberOf = (name, changes = {}) => ({
    id: peer(name, token.url, urlOf(name, 2380)).id,
    name,
    peerUrls: [urlOf(name, 2380)],
    clientUrls: [urlOf(name, 2379)],
    isLearner: false,
    ...changes,
  });
  const cluster = {
    ...{ token, clusterId, memberOf },
    members: names.map((name) => memberOf(name)),
    vitals: {
      version: "3.6.1",
      dbSize: 1000,
      dbQuota: 10_000,
      alarms: [],
      leaderId: memberOf(names[0]).id,
      term: 2,
    },
    /** One heartbeat: of a member that serves, unless it is changed. With a stamp, it is tried as a pulse. */
    async beat(name, { vitals, knownStamp, ...changes } = {}) {
      const { id, ...node } = memberOf(name);
      const json = {
        ...{
          ...node,
          activity: "supervise",
          detail: "",
          deadAfter,
          isRunning: true,
          isServing: true,
        },
        ...{ memberId: id, clusterId, vitals: { ...cluster.vitals, ...vitals } },
        cluster: { clusterId, members: cluster.members, raftIndex: 5 },
        ...changes,
      };
      const post = (route, json) => call(`${token.api}/${route}`, { method: "POST", json });
      const pulse = knownStamp && (await post("pulse", { ...shortOf(json), knownStamp }));
      const { status, body } = pulse?.status < 300 ? pulse : await post("heartbeat", json);
      if (status >= 300) throw new Error(body.detail);
      return body;
    },
    standBy: (name, changes = {}) =>
      cluster.beat(name, {
        ...{ activity: "stand-by", isRunning: false, isServing: false, canJoin: true },
        ...{ memberId: undefined, clusterId: undefined, cluster: undefined, ...changes },
      }),
    async beatAll(...some) {
      for (const name of some.length > 0 ? some : names) await cluster.beat(name);
    },
    health: async () => (await token.show()).health,
    codes: async () => (await cluster.health()).problems.map(({ code }) => code),
  };
  await cluster.beatAll();
  return cluster;
}

/** The names of the tokens that a query lists, over all of its pages. */
export async function listed(origin, query, key = adminKey, cursor = "") {
  const { body } = await call(`${origin}/api/v1/tokens?limit=2&${query}${cursor}`, { key });
  const rest = body.next ? await listed(origin, query, key, `&cursor=${body.next}`) : [];
  return [...body.tokens.map(({ token }) => token), ...rest];
}

/** The text of `/metrics` and `/metrics/clusters`. */
export async function allMetrics(origin, key = adminKey) {
  return (
    (await call(`${origin}/metrics`)).text +
    (await call(`${origin}/metrics/clusters`, { key })).text
  );
}
