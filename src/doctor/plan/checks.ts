import { etcdctl, retried } from "../etcdctl.ts";
import { type Code, sh } from "../shell.ts";
import { type Context, type Node, type PlanStep, stepOn } from "./model.ts";
import { namesOf } from "./nodes.ts";

/** One client URL for each node: the one that answered, if any did. */
export function endpointsOf({ survey }: Context, nodes: readonly Node[]): string[] {
  const answered = (url: string): boolean =>
    survey.probes.some((probe) => probe.url === url && probe.status);
  return nodes.flatMap(({ clientUrls }) => clientUrls.find(answered) ?? clientUrls.slice(0, 1));
}

/** etcdctl, aimed at these nodes. */
export function control(context: Context, nodes: readonly Node[]): Code {
  return etcdctl(endpointsOf(context, nodes), context.etcdctlFlags, context.version);
}

/** Prints the rows of `member list` with exactly this node's peer URLs, and fails if there is none. */
export function rowOf(asked: Code, { peerUrls }: Node): Code {
  return sh`${asked} member list | grep -F ${`, ${peerUrls.toSorted().join(",")}, `}`;
}

/** Prints one field of `endpoint status`, a line for each endpoint. */
export function statusField(asked: Code, field: "Revision" | "Leader" | "ClusterID"): Code {
  return sh`${asked} endpoint status -w fields | sed -n ${`s/^"${field}" : //p`}`;
}

/** Waits until these nodes take part in a quorum. */
export function healthStep(context: Context, nodes: readonly Node[]): PlanStep {
  const text = `Wait for ${namesOf(nodes)} to be healthy.`;
  return stepOn(null, text, null, retried(sh`${control(context, nodes)} endpoint health`));
}

/** The last word on a cluster: these members, and the same keys on all of them that run. */
export function verifyStep(
  context: Context,
  members: readonly Node[],
  running = members,
): PlanStep {
  const asked = control(context, running);
  const listed = members.map((node) => sh`${rowOf(asked, node)} &&`);
  const counted = sh`[ "$(${asked} member list | wc -l)" -eq ${String(members.length)} ]`;
  const agreeAt = (revision: Code): Code =>
    sh`{ h=$(${asked} endpoint hashkv --rev=${revision}) && [ "$(echo "$h" | cut -d, -f2 | sort -u | wc -l)" -eq 1 ]; }`;
  // Under writes the present differs from call to call. An older revision would miss extra keys.
  const newest = sh`"$(${statusField(asked, "Revision")} | sort -n | tail -n 1)"`;
  return stepOn(
    null,
    `Make sure that the members are ${namesOf(members)}, and that their keys hash alike: health alone does not prove that.`,
    null,
    retried(
      sh`${asked} endpoint health && ${listed} ${counted} && { ${agreeAt(sh`0`)} || ${agreeAt(newest)}; }`,
    ),
  );
}
