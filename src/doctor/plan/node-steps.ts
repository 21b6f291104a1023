import { retried } from "../etcdctl.ts";
import { type Code, sh } from "../shell.ts";
import { moveAside } from "../steps/commands.ts";
import { hostOf, launch } from "./launch.ts";
import { type Context, type Node, type PlanStep, stepOn } from "./model.ts";
import { holdsMember } from "./preflight.ts";
import { serviceOf } from "./service.ts";

/** In a wrong data dir no etcd runs either, so a member that was seen running must have its data there. */
function hasStopped({ hosts, survey }: Context, node: Node): Code {
  const host = hostOf(hosts, node);
  const { isStopped } = serviceOf(host);
  const wasRunning = survey.probes.some(
    ({ url, state }) => state === "answered" && node.peerUrls.includes(url),
  );
  if (!wasRunning) return isStopped;
  return sh`${isStopped} && { ${holdsMember(host)} || { echo plan again with the right --data-dir and --wal-dir >&2; false; }; }`;
}

/** Stops etcd on a node. */
export function stopStep(context: Context, node: Node, text = "Stop etcd."): PlanStep {
  return stepOn(node, text, serviceOf(hostOf(context.hosts, node)).stop, hasStopped(context, node));
}

/** Stops a node that is no longer wanted. Its data stays where it is. */
export function retireStep(context: Context, node: Node): PlanStep {
  const text = `Stop etcd for good on the machine at ${node.peerUrls.join(",")}. Skip this only if that machine is gone and cannot come back.`;
  return stepOn(
    node,
    text,
    serviceOf(hostOf(context.hosts, node)).disable,
    hasStopped(context, node),
  );
}

/** Leaves a stopped node, or a new machine, with a data dir that etcd takes for empty. */
export function emptyStep({ hosts }: Context, node: Node): PlanStep {
  const host = hostOf(hosts, node);
  const { dataDir, walDir } = host;
  const parts = [`${dataDir}/member`, `${dataDir}/proxy`, ...(walDir ? [walDir] : [])];
  return stepOn(
    node,
    "Move any old data aside. Nothing is deleted.",
    sh`mkdir -p -m 700 ${dataDir} && ${moveAside(dataDir, walDir ?? "")}${serviceOf(host).handOver}`,
    sh`test -d ${dataDir} ${parts.map((part) => sh`&& test ! -e ${part}`)}`,
  );
}

/** Starts a node with these bootstrap flags, and does not wait for its cluster. */
export function startStep(
  { hosts }: Context,
  node: Node,
  bootstrap: readonly string[],
  text: string,
): PlanStep {
  const host = hostOf(hosts, node);
  const { start, isStarted } = serviceOf(host);
  return stepOn(node, text, start(launch(host, node, bootstrap)), retried(isStarted));
}

/** Stops every old and new node. A node that ran on could crash the new ones, or serve old data. */
export function stopAllSteps(
  context: Context,
  nodes: readonly Node[],
  old: readonly Node[],
): PlanStep[] {
  const dropped = old.filter(({ name }) => !nodes.some((node) => node.name === name));
  const textFor = ({ name, peerUrls }: Node): string => {
    const before = old.find((node) => node.name === name)?.peerUrls.join(",");
    return before && before !== peerUrls.join(",")
      ? `Stop etcd, also on the machine that was ${before} if that is another one.`
      : "Stop etcd, and keep it stopped until a step starts it.";
  };
  return [
    ...dropped.map((node) => retireStep(context, node)),
    ...nodes.map((node) => stopStep(context, node, textFor(node))),
  ];
}
