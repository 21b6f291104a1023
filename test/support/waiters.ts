import { once } from "node:events";
import { get, request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { peer } from "./client.ts";

const textOf = async (answer) => Buffer.concat(await answer.toArray()).toString();

/** Makes made-up etcd nodes at addresses of their own, for a service that trusts X-Forwarded-For. */
export function waitersOn(service, token) {
  const watches = new Map();
  onTestFinished(() => watches.forEach((watch) => void watch.destroy()));
  const settle = async () => {
    while (service.registry.watchers.count(token.name) !== watches.size) await sleep(2);
  };

  return (source, name, peerUrl = `http://${source}:2380`) => {
    const node = peer(name, token.url, peerUrl);
    const headers = { "X-Forwarded-For": source };

    /** Polls again after each event, as etcd does, and gives up after anything else. */
    async function follow(index) {
      const watch = get(token.watchUrl(index), { headers, agent: false }).on("error", () => {});
      watches.set(node, watch);
      const [answer] = await once(watch, "response");
      textOf(answer)
        .then((text) => follow(JSON.parse(text).node.modifiedIndex + 1))
        .catch(() => watches.get(node) === watch && watches.delete(node));
      return answer.statusCode;
    }

    const self = {
      ...node,
      async register() {
        const put = request(`${token.url}/${node.id}?prevExist=false`, { method: "PUT", headers });
        put.end(new URLSearchParams({ value: node.value }).toString());
        const [answer] = await once(put, "response");
        const body = JSON.parse(await textOf(answer));
        await settle();
        return { status: answer.statusCode, ...body };
      },
      /** Resolves to the status once the watch is open, or refused. */
      watch: async (index?) => follow(index ?? (await service.stored(token)).token.revision + 1),
      async start() {
        const answer = await self.register();
        if (answer.status === 201) await self.watch();
        return answer;
      },
      async kill() {
        await settle();
        watches.get(node).destroy();
        watches.delete(node);
        await settle();
      },
    };
    return self;
  };
}
