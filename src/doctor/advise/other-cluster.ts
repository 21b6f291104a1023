import type { Step } from "../../api/diagnosis.ts";
import type { LiveCluster } from "../../etcd/live/clusters.ts";
import { namesOf } from "../../etcd/member.ts";
import { emptyNode } from "../../operations/recipes/members.ts";
import { quote } from "../../text/shell.ts";
import { type Case, isOwnCluster } from "../evidence.ts";
import { findMovedUrls, isSolitary, listedPeers } from "../judge/listed-peers.ts";
import { traceCluster } from "../judge/relation.ts";
import { findSplit, namesOfDirs } from "../judge/split.ts";
import { ownUrlSteps } from "./move-steps.ts";
import { type Advice, clusterOf, preserveSteps, rejoinSteps, startAsItIs } from "./remedies.ts";
import { endpointOf } from "./restores.ts";
import { nodeOf, step, stepsOf } from "./site.ts";
import { returnSteps } from "./token-remedies.ts";

const ignoredOnce = "etcd reads those settings only on an empty data dir";

/** Says that a node booted alone, if its settings ask for more. */
export function describeLoneBoot({ subject, evidence }: Case): string | undefined {
  const listed = listedPeers(subject.config);
  if (!isSolitary(subject)) return undefined;
  const alone =
    "It once booted alone, as a package's first start does, and is still a cluster of one";
  if (listed.length > 1)
    return `${alone}, although initial-cluster lists ${namesOf(listed)}: ${ignoredOnce}.`;
  return evidence.token
    ? `${alone}, so its discovery token is ignored: ${ignoredOnce}.`
    : undefined;
}

/** For an empty cluster of one, with no other to join yet. */
export function adviseBootedAlone(context: Case): Advice {
  const explanation = `${describeLoneBoot(context)} It holds no data.`;
  if (listedPeers(context.subject.config).length < 2)
    return { explanation, steps: returnSteps(context, false) };
  return {
    explanation: `${explanation} The other nodes may need the same: run the doctor on each.`,
    steps: stepsOf(context, (node) => [...emptyNode(node), startAsItIs(node)]),
  };
}

/** Has the other nodes join this node's cluster. */
function keepSteps(context: Case): Step[] {
  const endpoint = endpointOf(nodeOf(context));
  const update = findMovedUrls(context.subject, undefined) ? ownUrlSteps(context) : [];
  return [
    step("If this node's keys are the ones to keep, wipe nothing here, and have etcd run."),
    ...update,
    step(
      `On each other node in turn, \`muster doctor --local --endpoints ${quote(endpoint)}\` then prints how it joins this one.`,
    ),
  ];
}

/** For a cluster of one that holds keys, with no other to join. Only a person knows whether they matter. */
export function adviseAloneWithData(context: Case): Advice {
  return {
    explanation: `${describeLoneBoot(context)} It holds keys, and no cluster of the others was reached.`,
    steps: [
      ...keepSteps(context),
      step(
        "If the others hold the real data, start them and run this again. If no node does, take the other way.",
      ),
    ],
    alternatives: [
      {
        title:
          "Give up these keys, and found the listed cluster: do this on every node that has booted",
        steps: stepsOf(context, (node) => [...emptyNode(node, true), startAsItIs(node)]),
      },
    ],
  };
}

function describeSides({ subject, evidence }: Case): string {
  const majority = findSplit(evidence)?.majority ?? [];
  return `It belongs to cluster ${subject.clusterId}, while ${namesOfDirs(majority)} are a quorum of cluster ${majority[0]?.wal?.clusterId}, and the two reject each other.`;
}

/** For the odd one among dirs that all hold data. */
export function adviseOutvoted(context: Case): Advice {
  return {
    explanation: `${describeSides(context)} Both sides hold keys, so make sure that theirs are the ones to keep.`,
    steps: [
      step(
        "Start the others, if they are stopped. Once they have a leader, running this again fills in the steps below.",
      ),
      ...rejoinSteps(context, true),
    ],
  };
}

/** For a dir with data, beside the live cluster that it should be in. */
export function adviseOtherCluster(context: Case): Advice {
  const { cluster, evidence } = context;
  const wanted = cluster?.clusterId ?? evidence.token?.view?.clusterId ?? null;
  const clash =
    wanted === context.subject.clusterId
      ? `It has the same ids as the cluster of ${namesOf(cluster?.members ?? [])}, since both first booted on localhost, but has never been part of it.`
      : `It belongs to ${clusterOf(context)}, not to ${traceCluster(wanted, evidence.token?.view)}, and the two reject each other.`;
  return {
    explanation: `${describeLoneBoot(context)?.concat(" ") ?? ""}${clash}`,
    steps: rejoinSteps(context, true),
  };
}

/** Only a person can choose between the node's data and a live cluster that nobody asked for. */
function adviseRival(context: Case, rival: LiveCluster, holding: string): Advice {
  const { subject, evidence } = context;
  const others = namesOf(rival.members);
  const keep = isSolitary(subject)
    ? keepSteps(context)
    : [
        step(
          `If this node's keys are the ones to keep, wipe nothing here. Stop etcd on ${others}, and start the members that still have their data. If those are no quorum, see \`muster plan restore --survivor\`.`,
        ),
      ];
  return {
    explanation: `${describeLoneBoot(context)?.concat(" ") ?? ""}It holds data of ${clusterOf(context)}, while another cluster runs on ${others}, ${holding}.`,
    steps: [
      ...keep,
      step(
        `To give up this node's keys and join that cluster instead, run this again with ${evidence.placement ? "--local " : ""}--endpoints ${rival.nodes[0]?.url}.`,
      ),
    ],
  };
}

/** For evidence that does not say which cluster should survive. */
export function adviseSeveralClusters(context: Case): Advice {
  if (context.cluster && !context.cluster.isNamed && !isOwnCluster(context))
    return adviseRival(context, context.cluster, "which has keys too");
  const { placement } = context.evidence;
  return {
    explanation:
      "The evidence points to more than one cluster, and does not say which should survive.",
    steps: [
      step(
        `Run this again with only ${placement ? "--local and the " : ""}--endpoints of the cluster to keep, and no token. If the token does not know that one, as after a restore, record it with \`muster token adopt\`.`,
      ),
    ],
  };
}

/** For the odd one, where the others hold nothing. */
export function adviseOnlyCopy(context: Case): Advice {
  if (context.cluster) return adviseRival(context, context.cluster, "which is empty");
  return {
    explanation: `${describeSides(context)} Theirs is empty, as when they were wiped and formed again, so this dir has the only data: do not wipe it.`,
    steps: preserveSteps(
      context,
      step(
        "To keep the data, stop the others, and rebuild from this dir with `muster plan restore --survivor`. Otherwise start the others, and run this again.",
      ),
    ),
  };
}
