import { idToDecimal } from "../../etcd/ids.ts";
import type { ClusterMember } from "../../etcd/member.ts";
import { idAt, memberAdd, retried } from "../etcdctl.ts";
import { type Code, sh } from "../shell.ts";
import { control, healthStep, rowOf, statusField } from "./checks.ts";
import { existingFlags } from "./launch.ts";
import { type Context, type Node, type PlanStep, stepOn } from "./model.ts";
import { startStep } from "./node-steps.ts";
import { nodeOf } from "./nodes.ts";

/** A change that timed out may have been made all the same, so each try looks first. */
function changeStep(text: string, change: Code, isDone: Code): PlanStep {
  return stepOn(null, text, retried(sh`{ ${isDone}; } || { ${change}; }`), retried(isDone));
}

/** Makes a learner that runs a voter. */
export function promoteSteps(context: Context, node: Node, voters: readonly Node[]): PlanStep[] {
  const asked = control(context, voters);
  return [
    changeStep(
      `Promote ${node.name}. etcd refuses until it has caught up; with a large db, run this again.`,
      sh`${asked} member promote ${idAt(asked, node.peerUrls[0] ?? "")}`,
      sh`${rowOf(asked, node)} | grep ', false$'`,
    ),
    healthStep(context, [node]),
  ];
}

/** Joins a stopped node with an empty dir to a cluster of exactly these voters. */
export function joinSteps(context: Context, node: Node, voters: readonly Node[]): PlanStep[] {
  const asked = control(context, voters);
  return [
    changeStep(
      `Add ${node.name} as a learner, which cannot cost the quorum. etcd refuses for some seconds after the last change.`,
      memberAdd(asked, node.name, node.peerUrls.join(","), true),
      rowOf(asked, node),
    ),
    startStep(
      context,
      node,
      existingFlags([...voters, node]),
      "Start etcd, with exactly the present members and itself.",
    ),
    ...promoteSteps(context, node, voters),
  ];
}

/** Has another voter lead. It is planned for every member that runs, as the leader may change. */
export function handOverStep(
  context: Context,
  member: ClusterMember,
  staying: readonly Node[],
): PlanStep {
  const heirs = staying.slice(0, 1);
  const asked = control(context, heirs);
  return changeStep(
    `If ${member.name} leads, move the leadership away.`,
    sh`${control(context, [nodeOf(member)])} move-leader ${idAt(asked, heirs[0]?.peerUrls[0] ?? "")}`,
    sh`${statusField(asked, "Leader")} | grep -vx -e 0 -e ${idToDecimal(member.id)}`,
  );
}

/** Removes a member, but only while the voters that the plan counts on are healthy. */
export function removeStep(
  context: Context,
  { id, name }: ClusterMember,
  staying: readonly Node[],
): PlanStep {
  const asked = control(context, staying);
  return changeStep(
    `Remove ${name || "the member"} (${id}) from the cluster.`,
    sh`${asked} endpoint health && ${asked} member remove ${id}`,
    sh`l=$(${asked} member list) && ! echo "$l" | grep -q ${`^0*${id},`}`,
  );
}

/** Records a member's new peer URL. */
export function updateStep(
  context: Context,
  id: string,
  node: Node,
  voters: readonly Node[],
): PlanStep {
  const asked = control(context, voters);
  const urls = node.peerUrls.join(",");
  return changeStep(
    `Tell the cluster that ${node.name} is at ${urls}.`,
    sh`${asked} member update ${id} --peer-urls=${urls}`,
    sh`${rowOf(asked, node)} | grep ${`^0*${id},`}`,
  );
}
