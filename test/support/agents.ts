import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished } from "vitest";
import { etcdNodes, expectCluster } from "./etcd.ts";
import { grpcClient } from "./grpc.ts";
import { musterWords, serve } from "./muster.ts";
import { start, until } from "./processes.ts";
import { pathOf } from "./programs.ts";

/** The arguments of `muster run` for a node. */
export function runArgs(node, url, flags = [], etcdFlags = []) {
  return [
    ...[
      "run",
      url,
      "--name",
      node.name,
      "--data-dir",
      node.dataDir,
      "--peer-url",
      node.peerUrl,
      "--client-url",
      node.clientUrl,
    ],
    ...["--etcd", pathOf(`etcd-${node.version}`), "--dead-after", "3s", ...flags],
    ...["--", "--heartbeat-interval", "50", "--election-timeout", "1000", ...etcdFlags],
  ];
}

/** Starts a node under its agent. */
export function startAgent(node, url, flags?, etcdFlags?) {
  const [program, ...words] = node.cli ? [process.execPath, node.cli] : musterWords;
  node.process = start(program, [...words, ...runArgs(node, url, flags, etcdFlags)], {
    env: node.env,
    tail: "stdout",
  });
  return node.process;
}

/** The pid of the etcd that a node's agent runs. */
export const etcdPidOf = ({ process: { pid } }) =>
  Number(readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ")[0]);

/** Waits until a node's agent has logged a decision. `no-quorum` must be its last, as a first election can bring that too. */
export const decides = (node, kind) =>
  node.process.logged(
    new RegExp(`"decision":"${kind}"${kind === "no-quorum" ? '(?!.*"decision":)' : ""}`, "s"),
  );

/** Waits until the token's roster has exactly these voters, and no learner. */
export function rosterIs(token, nodes) {
  const wanted = nodes
    .map(({ name, peerUrl }) => `${name}=${peerUrl}`)
    .sort()
    .join();
  const isWanted = ({ roster }) =>
    roster?.members.every(({ isLearner, clientUrls }) => !isLearner && clientUrls.length > 0) &&
    roster.members
      .map(({ name, peerUrls }) => `${name}=${peerUrls}`)
      .sort()
      .join() === wanted;
  return until(async () => isWanted(await token.show()), `the roster ${wanted}`, 90_000);
}

/** A client that writes all the time, through whichever node takes it. */
function startWriter(nodes) {
  const clients = new Map();
  const acknowledged = [];
  let isStopped = false;
  const done = (async () => {
    for (let count = 0, turn = 0; !isStopped && count < 20_000; count++) {
      const { clientUrl } = nodes[turn % nodes.length];
      if (!clients.has(clientUrl))
        clients.set(clientUrl, grpcClient(new URL(clientUrl).host, 1000));
      const { header } = await clients.get(clientUrl).put(`written/${count}`, "1");
      if (header) acknowledged.push(`written/${count}`);
      if (!header || count % 20 === 0) turn++;
      await sleep(20);
    }
  })();
  const stop = () => {
    isStopped = true;
    return done;
  };
  onTestFinished(stop);
  return { acknowledged, stop };
}

/** A cluster under agents, with spare nodes that are not started, and a writer. With `cli`, that build runs it all. */
export async function agentCluster(version, size, total = size, { cli, flags, etcdFlags } = {}) {
  const service = await serve([], cli && { command: [process.execPath, cli] });
  const token = await service.newToken(size);
  const nodes = await etcdNodes(version, total);
  for (const node of nodes) node.cli = cli;
  const run = (...some) => some.map((node) => startAgent(node, token.url, flags, etcdFlags));
  run(...nodes.slice(0, size));
  await rosterIs(token, nodes.slice(0, size));
  const writer = startWriter(nodes);
  await until(() => writer.acknowledged.length > 5, "the first writes");
  return {
    ...{ service, token, nodes, run, writer },
    /** These nodes are the cluster, each has every acknowledged write, and their hashes are equal. */
    async expectWhole(members) {
      await rosterIs(token, members);
      const before = writer.acknowledged.length;
      await until(() => writer.acknowledged.length > before, "one more write");
      await writer.stop();
      expect((await expectCluster(members)).clusterId).toBe((await token.show()).clusterId);
      for (const node of members) {
        const keys = new Set(await node.keys("written/"));
        expect(writer.acknowledged.filter((key) => !keys.has(key))).toEqual([]);
      }
      const hashOf = async (node) =>
        /"hash":(\d+)/.exec(await node.ctlEventually("endpoint", "hashkv", "-w", "json"))[1];
      await expect.poll(async () => new Set(await Promise.all(members.map(hashOf))).size).toBe(1);
    },
  };
}

/** A way to the token that a test can tap. While `tap` resolves to true, the request is dropped. */
export async function tappedUrl(token, tap) {
  const { origin, pathname } = new URL(token.url);
  const server = createServer(async (request, response) => {
    try {
      const body = await text(request);
      if (await tap(request.url.split("/").at(-1), body && JSON.parse(body)))
        throw new Error("dropped");
      const answer = await fetch(origin + request.url, {
        method: request.method,
        body: body || undefined,
        headers: { "Content-Type": "application/json" },
      });
      response.writeHead(answer.status).end(await answer.text());
    } catch {
      response.destroy();
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}${pathname}`;
}
