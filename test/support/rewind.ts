import { onTestFinished } from "vitest";
import { Connection } from "../../src/etcd/live/connection.ts";
import { rosterIs, startAgent } from "./agents.ts";
import { etcdNodes } from "./etcd.ts";
import { muster, musterWords, serve } from "./muster.ts";
import { run, start, until } from "./processes.ts";

const bytes = (text) => (Buffer.isBuffer(text) ? text : Buffer.from(text, "latin1"));

/** Runs a printed command as a shell would. */
export const runPrinted = (line, options) =>
  run("sh", ["-c", `muster() { '${musterWords.join("' '")}' "$@"; }; ${line}`], options);

/** A cluster under agents, with a client for its keys, which are given in Latin-1. */
export async function clusterToRewind(
  version,
  { size = 1, flags = [], etcdFlags = [], env = {} } = {},
) {
  const service = await serve();
  const token = await service.newToken(size);
  const nodes = await etcdNodes(version, size);
  for (const node of nodes) startAgent(Object.assign(node, { env }), token.url, flags, etcdFlags);
  await rosterIs(token, nodes);
  await until(async () => (await token.show()).health.status === "healthy", "health");
  const options = { "grpc.max_receive_message_length": -1 };
  const connections = nodes.map(
    ({ clientUrl }) => new Connection(clientUrl, { timeout: 60_000 }, options),
  );
  onTestFinished(() => connections.forEach((each) => void each.close()));
  const cluster = {
    ...{ service, token, nodes },
    /** The index of the node that the client uses. */
    via: 0,
    call: (method, request) => connections[cluster.via].call("KV", method, request),
    put: async (key, value, lease?) =>
      Number(
        (await cluster.call("Put", { key: bytes(key), value: bytes(value), lease })).header
          .revision,
      ),
    remove: (key, end = "") =>
      cluster.call("DeleteRange", { key: bytes(key), rangeEnd: bytes(end) }),
    /** Puts `count` keys, 100 to a revision. */
    async fill(count, keyAt, valueAt) {
      for (let from = 0; from < count; from += 100) {
        const success = Array.from({ length: Math.min(100, count - from) }, (_, place) => ({
          requestPut: { key: bytes(keyAt(from + place)), value: bytes(valueAt(from + place)) },
        }));
        await cluster.call("Txn", { success });
      }
      return cluster.revision();
    },
    revision: async () =>
      Number((await cluster.call("Range", { key: bytes("x") })).header.revision),
    compact: async () =>
      cluster.call("Compact", { revision: await cluster.revision(), physical: true }),
    /** Every key with its value, and any lease after an @. */
    async all(revision = 0) {
      const { kvs } = await cluster.call("Range", {
        ...{ key: bytes("\0"), rangeEnd: bytes("\0"), revision },
      });
      return Object.fromEntries(
        kvs.map(({ key, value, lease }) => [
          key.toString("latin1"),
          value.toString("latin1") + (lease === "0" ? "" : `@${lease}`),
        ]),
      );
    },
    async grant() {
      const [, id] = /lease (\w+) granted/.exec(await nodes[0].ctl("lease", "grant", "600"));
      return { id: String(BigInt(`0x${id}`)), revoke: () => nodes[0].ctl("lease", "revoke", id) };
    },
    rewind: (prefix, words = [], options?) =>
      muster(["rewind", token.url, "--prefix", prefix, ...words], options),
    /** Starts a rewind, and waits at its question. */
    async ask(prefix, words) {
      const fifo = `${nodes[0].dataDir}-answer-${performance.now()}`;
      await run("mkfifo", [fifo]);
      const args = [...musterWords, "rewind", token.url, "--prefix", prefix, ...words];
      const running = start("sh", ["-c", 'exec "$@" <> "$0"', fifo, ...args]);
      await running.logged(/\[y\/N\]/);
      return Object.assign(running, { agree: () => run("sh", ["-c", 'echo y > "$0"', fifo]) });
    },
  };
  return cluster;
}
