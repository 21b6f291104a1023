import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { peer } from "../support/client.ts";
import { shortOf } from "../support/fleet.ts";
import { LightHttp } from "./light-http.ts";
import { clientOf } from "./workloads.ts";

/** Between an agent's heartbeats by default. */
export const interval = 10_000;

/** Lends a proxy's connections to the service, which it never closes. */
export function proxyTo(origin) {
  const idle = [];
  onTestFinished(() => {
    for (const connection of idle) connection.close();
  });
  return {
    async send(...request) {
      const connection = idle.pop() ?? new LightHttp(origin);
      return connection.send(...request).finally(() => idle.push(connection));
    },
  };
}

/** A member's heartbeats as `muster run` sends them. */
class SimulatedAgent {
  #connection;
  #stamp;
  #raftIndex = 100;
  proxy;
  /** The service has asked it to leave out the next pulse. */
  isResting = false;

  constructor(origin, api, bodyAt, digest) {
    Object.assign(this, { api, bodyAt, digest });
    this.#connection = new LightHttp(origin);
  }

  /** Resolves to whether the answer was that there is no news. */
  async beat() {
    const index = ++this.#raftIndex;
    const numbers = { markIndex: index, raftIndex: index, dbSize: index };
    const pulse = { digest: this.digest, ...numbers, knownStamp: this.#stamp };
    let answer = this.#stamp && (await this.#post("pulse", JSON.stringify(pulse)));
    this.isResting = answer?.status === 204 && /\nx-muster-busy:/i.test(answer.head);
    if (answer?.status === 204) return true;
    this.close();
    if (answer?.status !== 200) answer = await this.#post("heartbeat", this.bodyAt(index));
    this.close();
    if (answer.status !== 200) throw new Error(answer.text);
    this.#stamp = /"stamp":"([^"]+)"/.exec(answer.text)?.[1];
    return false;
  }

  close() {
    this.#connection.close();
  }

  #post(route, body) {
    const isKept = route === "pulse" || this.proxy;
    const headers = `Content-Type: application/json\r\nConnection: ${isKept ? "keep-alive" : "close"}\r\n`;
    return (this.proxy ?? this.#connection).send("POST", `${this.api}/${route}`, headers, body);
  }
}

async function formCluster(client, origin, { size, resets }) {
  const { text: url, head } = await client.send(`/new?size=${size}`);
  const path = new URL(url).pathname;
  const [, key] = /x-muster-key: (\w+)/i.exec(head);
  const api = `/api/v1/tokens${path}`;
  const names = Array.from({ length: size }, (_, place) => `node${place}`);
  for (let life = 0; life <= resets; life++) {
    if (life > 0) await client.send(`${path}/reset?force=true`, { method: "POST", key });
    await Promise.all(names.map((name) => client.register({ url, path }, name)));
  }
  const { clusterId, life, lifeId } = (await client.send(api)).body;
  const members = names.map((name) => ({
    ...{ id: peer(name, url).id, name, isLearner: false },
    ...{ peerUrls: [`http://${name}.example:2380`], clientUrls: [`http://${name}.example:2379`] },
  }));
  return members.map(({ id, name, peerUrls, clientUrls }) => {
    const node = {
      ...{ name, peerUrls, clientUrls, clusterId, life, deadAfter: 300_000, isRunning: true },
      ...{ activity: "supervise", detail: `a member of cluster ${clusterId}` },
      cluster: { clusterId, members, raftIndex: "INDEX" },
    };
    const vitals = { version: "3.7.0", dbSize: "INDEX", dbQuota: 2e9, alarms: [], term: 2 };
    const present = {
      ...{ ...node, lifeId, isServing: true, memberId: id, runId: id.repeat(2) },
      vitals: { ...vitals, leaderId: members[0].id },
      mark: { term: 2, index: "INDEX", secret: id.repeat(3) },
    };
    const pieces = JSON.stringify(present).split('"INDEX"');
    const bodyAt = (index) => pieces.join(index);
    const digest = shortOf(JSON.parse(bodyAt(0))).digest;
    return new SimulatedAgent(origin, api, bodyAt, digest);
  });
}

/** Does a task for each item, some at a time. */
export async function forEachOf(items, workers, task) {
  const rest = items.values();
  const work = async () => {
    for (const item of rest) await task(item);
  };
  await Promise.all(Array.from({ length: workers }, work));
}

/** Formed clusters whose agents have each been heard until the service has no more news for them. */
export async function quietFleet(server, count, { size = 5, resets = 0, proxy } = {}) {
  const client = clientOf(server);
  const clusters = [];
  await forEachOf(Array(count).fill(), 8, async () =>
    clusters.push(await formCluster(client, server.origins[0], { size, resets })),
  );
  const agents = clusters[0].flatMap((_, place) => clusters.map((cluster) => cluster[place]));
  for (const agent of agents) agent.proxy = proxy;
  onTestFinished(() => {
    for (const agent of agents) agent.close();
  });
  for (let round = 0; round < 2; round++)
    await forEachOf(clusters, 32, (cluster) => forEachOf(cluster, 1, (agent) => agent.beat()));
  return agents;
}

/** Every agent reports once in each interval, as fast as the service answers. Resolves to how many did. */
export async function reportInBursts(agents, rounds, pace = interval) {
  for (let round = 0; round < rounds; round++)
    await Promise.all([forEachOf(agents, 32, (agent) => agent.beat()), sleep(pace)]);
  return rounds * agents.length;
}

/** Every agent reports once in each interval, at its own time and whether or not the others are answered, unless it is resting. */
export function reportSteadily(agents) {
  const tally = { answered: 0, quiet: 0, failed: 0, skipped: 0 };
  const waiting = new Set();
  const start = performance.now();
  let sent = 0;
  const timer = setInterval(() => {
    for (const due = ((performance.now() - start) / interval) * agents.length; sent < due; sent++) {
      const agent = agents[sent % agents.length];
      if (agent.isResting) agent.isResting = false;
      // The benchmark has fewer file descriptors than a fleet.
      else if (waiting.has(agent) || waiting.size >= 4000) tally.skipped++;
      else {
        waiting.add(agent);
        agent
          .beat()
          .then(
            (isQuiet) => {
              tally.answered++;
              if (isQuiet) tally.quiet++;
            },
            () => tally.failed++,
          )
          .finally(() => waiting.delete(agent));
      }
    }
  }, 1);
  onTestFinished(() => clearInterval(timer));
  return { tally, stop: () => clearInterval(timer) };
}
