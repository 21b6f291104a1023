import type { TokenView } from "../../api/token-view.ts";
import type { DataDirReport } from "../../etcd/data-dir/report.ts";
import { sharesUrl } from "../../etcd/peer.ts";
import { sh } from "../../text/shell.ts";
import { type Operation, refuseIf, Unplannable } from "../operation.ts";
import type { Site } from "../shell/site.ts";

/** Whether a token or a data dir shows that agents run the members. */
export function showsAgents(view: TokenView | undefined, dir: DataDirReport | null): boolean {
  const members = view?.roster?.members ?? [];
  return (
    !!dir?.record || !!view?.agents.some((agent) => members.some((each) => sharesUrl(each, agent)))
  );
}

/** Refuses to make a new cluster from old data, where the nodes have a secret. `instead` is what does that. */
export function refuseWithSecret({ hasSecret }: Pick<Site, "hasSecret">, instead: string): void {
  if (hasSecret)
    throw new Unplannable(
      `these steps would run a plain etcd, and only agents can run a cluster with a secret. ${instead}`,
    );
}

/** What restores a cluster with a secret. */
export const recoverInstead =
  "Start the agents, and run `muster recover` with the token and its key. It takes a survivor's dir, or with --from the path of a saved snapshot on a node, and --force if the cluster still serves. If a survivor's agent refuses the token: run `muster rebuild` there, start its agent with a URL that is no token, have the token stand for it with `muster token adopt`, and restart the agent with that";

/** Whether a token or a data dir shows that the members are closed by a secret. */
export function showsSecret(
  view: TokenView | null | undefined,
  dir: DataDirReport | null,
): boolean {
  return !!(view?.secretId ?? dir?.record?.secretId);
}

/** Why agents would undo these changes of membership, and what tells them instead. */
function whyNotByHand(
  operations: readonly Operation[],
  nodeFlags: readonly string[],
): string | undefined {
  if (operations.some(({ kind }) => kind === "updateUrls"))
    return "an agent moves its own member: restart each with its new --peer-url and --client-url, one at a time";
  const removed = operations.flatMap((each) => (each.kind === "remove" ? [each.member] : []));
  const added = operations.flatMap((each) => (each.kind === "addLearner" ? [each.node] : []));
  const isInPlace =
    removed.length === added.length &&
    added.every((node) => removed.some((member) => sharesUrl(member, node)));
  const start = sh`muster run "$URL" ${nodeFlags}`.code.trimEnd();
  return isInPlace
    ? undefined
    : `agents keep the cluster at its token's size. Start \`${start}\` on each new machine, with the cluster's MUSTER_SECRET if it has one, change the size with \`muster token resize\`, and take a member out with \`muster leave\``;
}

/**
 * A plan's operations for nodes that agents run. An agent starts on restored data only once the
 * token has adopted it, so plain etcd stands in until then.
 */
export function underAgents(
  operations: readonly Operation[],
  url: string | undefined,
  nodeFlags: readonly string[] = [],
): Operation[] {
  if (!operations.some(({ kind }) => kind === "restoreSnapshot" || kind === "rebuild")) {
    refuseIf(whyNotByHand(operations, nodeFlags));
    return [...operations];
  }
  if (url === undefined)
    throw new Unplannable("the agents must find the restored cluster on their token: give its URL");
  const started = operations.flatMap((each) => (each.kind === "start" ? [each.node] : []));
  return [
    ...operations.map((each): Operation => {
      if (each.kind === "start") return { ...each, isInterim: true };
      // The service counts the agents that the plan has stopped as running, until their --dead-after.
      return each.kind === "adopt" ? { ...each, isForced: true } : each;
    }),
    ...started.flatMap((node): Operation[] => [
      { kind: "stop", node, isInterim: true },
      { kind: "start", node, how: { kind: "discover", discovery: { url } } },
      { kind: "checkServes", node },
    ]),
  ];
}
