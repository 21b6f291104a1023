import { etcdFlags, peer } from "./client.ts";

class Exit extends Error {}

/**
 * etcd's v2 discovery client, request for request. `send(path, init)` makes one request below the
 * token and resolves to `{ status, index, body }`, with status 0 for a cut connection.
 */
export async function discover({ name, seed, send, backOff }) {
  const self = peer(name, seed);
  const isRetried = ({ status }) => status === 0 || status >= 500;
  const accept = (answer) => {
    if (answer.status === 0 || answer.status >= 400) throw new Exit(answer.body?.cause ?? "cut");
    return answer;
  };

  async function watch(path) {
    for (;;) {
      const answer = await send(path, { isWatch: true });
      if (answer.status !== 200 || answer.body) return answer;
    }
  }

  async function check() {
    for (; ; await backOff()) {
      const sizeAnswer = await send(`/_config/size?${etcdFlags}`, {});
      if (isRetried(sizeAnswer)) continue;
      const size = Number(accept(sizeAnswer).body.node.value);
      const list = await send(`?${etcdFlags}`, {});
      if (isRetried(list)) continue;
      const nodes = (accept(list).body.node.nodes ?? []).sort(
        (a, b) => a.createdIndex - b.createdIndex,
      );
      const rank = nodes.findIndex((node) => node.key.endsWith(`/${self.id}`));
      if (rank >= size || (rank < 0 && nodes.length >= size)) throw new Exit("cluster is full");
      return { size, index: list.index, nodes: nodes.slice(0, size) };
    }
  }

  try {
    await check();
    const registration = await send(`/${self.id}?prevExist=false`, {
      method: "PUT",
      form: { value: self.value },
    });
    accept(
      await watch(`/${self.id}?wait=true&waitIndex=${accept(registration).body.node.createdIndex}`),
    );
    let { size, index, nodes } = await check();
    while (nodes.length < size) {
      const answer = await watch(`?wait=true&recursive=true&waitIndex=${index + 1}`);
      if (isRetried(answer)) {
        await backOff();
        ({ size, index, nodes } = await check());
      } else {
        nodes.push(accept(answer).body.node);
        index = answer.body.node.modifiedIndex;
      }
    }
    return { name, nodes, roster: nodes.map((node) => node.value).sort() };
  } catch (error) {
    if (error instanceof Exit) return { name, exit: error.message };
    throw error;
  }
}
