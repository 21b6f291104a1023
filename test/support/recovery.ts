import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { rosterIs, startAgent, tappedUrl } from "./agents.ts";
import { makeCertificates } from "./certificates.ts";
import { etcdNodes, expectCluster } from "./etcd.ts";
import { muster, musterWords, serve } from "./muster.ts";
import { output, start, until } from "./processes.ts";
import { accessFlags, servingFlags } from "./scenes.ts";
import { scratchDir } from "./scratch.ts";

/** A folder as a store, with the ways in which a test looks into a bucket. */
export function folderStore() {
  const location = join(scratchDir(), "snapshots");
  return {
    location,
    env: {},
    names: async () =>
      existsSync(location) ? readdirSync(location).filter((name) => !name.startsWith(".")) : [],
  };
}

/** A cluster under agents, with spare nodes that are not started. */
export async function recoverable(
  version,
  { size = 3, spares = 2, store = undefined, isTls = false, flags = [], etcdFlags = [] } = {},
) {
  const service = await serve();
  const certificates = isTls && (await makeCertificates());
  const nodes = await etcdNodes(version, size + spares, { scheme: isTls ? "https" : "http" });
  for (const node of nodes)
    Object.assign(node, {
      env: store?.env,
      ctlFlags: certificates ? accessFlags(certificates) : [],
    });
  const recoverWords = (words) => ["recover", scene.token.url, "--key", scene.token.key, ...words];
  const scene = {
    service,
    nodes,
    token: await service.newToken(size),
    flags: [...(store ? ["--snapshot-to", store.location] : []), ...flags],
    run: (...some) =>
      some.map((node) =>
        startAgent(node, scene.token.url, scene.flags, [
          ...(certificates ? servingFlags(certificates) : []),
          ...etcdFlags,
        ]),
      ),
    /** Grows the cluster by a node that stays a learner, as the lease for its promotion never comes. */
    async addLastingLearner(node) {
      const url = await tappedUrl(
        scene.token,
        (route) => route === "lease" && node.process.log.includes('"decision":"join"'),
      );
      startAgent(node, url, scene.flags);
      await scene.token.order("resize", { size: size + 1 });
    },
    kill: (...some) => Promise.all(some.map((node) => node.kill())),
    recover: (...words) => muster(recoverWords(words)),
    mustRecover: (...words) =>
      output(musterWords[0], [...musterWords.slice(1), ...recoverWords(words)]),
    startRecover: (...words) =>
      start(musterWords[0], [...musterWords.slice(1), ...recoverWords(words)]),
    async snapshot(verb, ...words) {
      const { code, stdout, stderr } = await muster(
        ["snapshot", verb, scene.token.url, "--json", ...words],
        { env: store?.env },
      );
      if (code !== 0) throw new Error(stderr);
      return JSON.parse(stdout);
    },
    /** Waits until the service has heard these nodes' agents. */
    heard: (...some) =>
      until(async () => {
        const { agents } = await scene.token.show();
        return some.every(({ name }) =>
          agents.some((agent) => agent.name === name && agent.isLive),
        );
      }),
    /** These nodes are the token's cluster, and each has exactly these keys below `k/`. */
    async expectRecovered(members, keys) {
      await rosterIs(scene.token, members);
      const { clusterId } = await expectCluster(members);
      expect((await scene.token.show()).clusterId).toBe(clusterId);
      for (const node of members) expect(await node.keys("k/")).toEqual(keys);
      return clusterId;
    },
  };
  scene.run(...nodes.slice(0, size));
  await rosterIs(scene.token, nodes.slice(0, size));
  return scene;
}

export async function revisionOf(node) {
  return JSON.parse(await node.ctlEventually("get", "k/", "-w", "json")).header.revision;
}

export const foldersIn = ({ dataDir }, prefix) =>
  readdirSync(dataDir).filter((name) => name.startsWith(prefix));
