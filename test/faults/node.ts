import { setTimeout as sleep } from "node:timers/promises";
import { peer } from "../support/client.ts";
import { discover } from "../support/simulated-node.ts";
import { noteRevision, recordWrite } from "./history.ts";

/** Only ever hashed into ids, as every request goes to a replica's port. */
export const publicOrigin = "http://discovery.example";

const etcdTimeout = 5000;
const orphanPatience = 300;

export const idOf = (name, token) => peer(name, `${publicOrigin}/${token.name}`).id;

/** One run of etcd, from its start until it boots or exits, with its requests recorded. */
export async function runNode({ send, history, count }, token, name, random, stopping) {
  const key = idOf(name, token);
  const start = performance.now();
  let isListed = false;

  function record(path, { isWatch, method }, transmit, abort) {
    if (method) return recordWrite(token, { kind: "registration", key }, transmit);
    if (!isWatch) return transmit();
    const from = Number(/waitIndex=(\d+)/.exec(path)[1]);
    return history.watch(token, { node: name, from }, abort, transmit);
  }

  async function request(path, init) {
    const { isWatch } = init;
    stopping.throwIfAborted();
    const cutter = new AbortController();
    const abort = () => cutter.abort();
    const transmit = () =>
      send(random, `/${token.name}${path}`, { ...init, signal: cutter.signal });
    // No answer can tell a waiter that its entry went, so the diagnosis says to restart it.
    const isOrphan = isWatch && path.startsWith("?") && !isListed;
    const patience = isWatch ? isOrphan && orphanPatience : etcdTimeout;
    const timer = patience ? setTimeout(abort, patience) : undefined;
    stopping.addEventListener("abort", abort);
    const answer = await record(path, init, transmit, abort);
    clearTimeout(timer);
    stopping.removeEventListener("abort", abort);
    noteRevision(token, answer.index);
    const list = answer.body?.node;
    if (list?.dir) isListed = list.nodes?.some((entry) => entry.key.endsWith(`/${key}`));
    if (!isOrphan || !cutter.signal.aborted) return answer;
    count("restarts of a node without an entry");
    return { status: 400, body: { cause: "restarted by the operator" } };
  }

  const end = await discover({
    name,
    seed: `${publicOrigin}/${token.name}`,
    send: request,
    backOff: () => sleep(50 + random.below(150)),
  }).catch((error) => {
    if (error !== stopping.reason) throw error;
    return { exit: "stopped" };
  });
  if (end.roster)
    token.boots.push({ node: name, start, end: performance.now(), roster: end.roster });
  return end;
}
