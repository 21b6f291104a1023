import { isAtLeast, retried } from "../etcdctl.ts";
import { sh } from "../shell.ts";
import { snapshotTool } from "../steps/commands.ts";
import { control, statusField, verifyStep } from "./checks.ts";
import { contextOf, planOf } from "./context.ts";
import {
  type Context,
  type Node,
  type NodeRequest,
  type Plan,
  type PlanStep,
  type PlanToken,
  type Situation,
  stepOn,
  Unplannable,
} from "./model.ts";
import { emptyStep, startStep, stopAllSteps } from "./node-steps.ts";
import { chooseNodes, namesOf, nodeOf } from "./nodes.ts";
import { preflightStep } from "./preflight.ts";
import { findCluster, isUp, knownMembers, requireCluster } from "./quorum.ts";
import { refoundSteps, v2Loss } from "./refound.ts";
import { checkAdoptable, isRecorded, withAdoption } from "./token-steps.ts";

/** The nodes to end with, and the file through which the keys are carried, if they are. */
export interface Retokening {
  nodes: readonly NodeRequest[];
  carryIn?: string | undefined;
}

/** 3.6 has both protocols. It gets v3, since 3.7 does not start with --discovery left in a unit. */
function discoveryFlags({ version }: Context, { url, setup }: PlanToken): string[] {
  if (setup?.v3 && isAtLeast(version, 6)) {
    const { token, endpoint } = setup.v3;
    return [
      `--discovery-token=${token}`,
      `--discovery-endpoints=${endpoint}`,
      `--discovery-insecure-transport=${!endpoint.startsWith("https://")}`,
    ];
  }
  if (!isAtLeast(version, 7)) return [`--discovery=${url}`];
  throw new Unplannable(
    "etcd 3.7 has only v3 discovery, which this token does not offer: use a token of a Muster service with its gRPC listener on",
  );
}

/** A wrong --data-dir would leave a running member's data in place, and the token ignored. */
function preflightSteps(
  context: Context,
  nodes: readonly Node[],
  ...needs: "restore"[]
): PlanStep[] {
  const cluster = findCluster(context.survey);
  const runs = ({ name, hasNewAddress }: Node): boolean =>
    !hasNewAddress &&
    !!cluster?.members.some((member) => member.name === name && isUp(cluster, member));
  return nodes.map((node) =>
    preflightStep(context, node, ...needs, ...(runs(node) ? (["data"] as const) : [])),
  );
}

function startEmpty(context: Context, token: PlanToken, nodes: Node[], old: Node[]): Plan {
  if (token.view.size !== nodes.length)
    throw new Unplannable(
      `the token is for ${token.view.size} nodes, and there are ${nodes.length}: use \`muster token resize\`, or give each with --node`,
    );
  const flags = discoveryFlags(context, token);
  const text = "Start etcd on the token. It waits for the others; do not restart it meanwhile.";
  const steps = [
    ...preflightSteps(context, nodes),
    ...stopAllSteps(context, nodes, old),
    ...nodes.map((node) => emptyStep(context, node)),
    ...nodes.map((node) => startStep(context, node, flags, text)),
    verifyStep(context, nodes),
    ...(token.setup
      ? [
          stepOn(
            null,
            "Make sure that the token shows this cluster.",
            null,
            retried(isRecorded(context, token, nodes)),
          ),
        ]
      : []),
  ];
  return planOf(context, `Form an empty cluster of ${namesOf(nodes)} on the token.`, steps, {
    losses: [
      "Every key, user and role, so auth is off. The old data is moved aside, not deleted; --keep-data carries it over.",
    ],
    notes: [
      "Every node is stopped before any starts: a leader that runs on can crash the new nodes.",
    ],
  });
}

function carryKeys(context: Context, folder: string, nodes: Node[], old: Node[]): Plan {
  const { members, leaderId } = requireCluster(context);
  const asked = control(context, members.filter(({ id }) => id === leaderId).map(nodeOf));
  const path = `${folder}/etcd-${context.nonce}.db`;
  const revision = sh`${statusField(asked, "Revision")} | grep .`;
  const isIntact = sh`sha256sum < ${path} | cmp - ${path}.sha256`;
  const steps = withAdoption(context, nodes, [
    ...preflightSteps(context, nodes, "restore"),
    stepOn(
      null,
      "Stop every client that writes, then save a snapshot.",
      sh`(umask 077 && ${revision} > ${path}.revision && ${asked} snapshot save ${path} && sha256sum < ${path} > ${path}.sha256)`,
      sh`${isIntact} && ${snapshotTool(context.version)} snapshot status ${path}`,
    ),
    ...nodes.map((node) =>
      stepOn(
        node,
        `Copy ${path} and ${path}.sha256 to the same place on this node.`,
        null,
        isIntact,
      ),
    ),
    stepOn(
      null,
      "Make sure that nothing was written since. If it was, go back and save the snapshot again.",
      null,
      sh`${revision} | cmp - ${path}.revision`,
    ),
    ...refoundSteps(context, { path, hasHash: true }, nodes, old),
  ]);
  return planOf(
    context,
    `Carry the v3 keys into a new cluster of ${namesOf(nodes)}, and record it on the token.`,
    steps,
    {
      losses: [v2Loss, "Any write after the snapshot."],
      notes: [
        "To keep the cluster as it is and only have the token know it, `muster token adopt` is enough, and needs no downtime.",
      ],
    },
  );
}

/** Moves a cluster onto an unused token, empty or with its v3 keys. */
export function planRetoken(situation: Situation, { nodes: requests, carryIn }: Retokening): Plan {
  const { token, survey } = situation;
  if (!token)
    throw new Unplannable("there is no token to move to: get one with `muster token new`");
  if (carryIn !== undefined) requireCluster(situation);
  const context = contextOf(situation);
  const { state, clusterId } = token.view;
  if (state === "complete" && clusterId === findCluster(survey)?.clusterId)
    return planOf(context, `Already so: cluster ${clusterId} is the token's.`, []);
  if (state !== "unused")
    throw new Unplannable(
      `the token is ${state}, and must be unused: get one with \`muster token new\` or \`muster token rotate\``,
    );
  const known = knownMembers(situation);
  const nodes = chooseNodes(requests, known);
  const old = known.filter(({ name }) => name).map(nodeOf);
  if (carryIn === undefined) return startEmpty(context, token, nodes, old);
  checkAdoptable(token);
  return carryKeys(context, carryIn, nodes, old);
}
