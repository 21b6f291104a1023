import type { NodeReport, Step } from "../../api/diagnosis.ts";
import { seatsOf, votersOf, workingVoters } from "../../etcd/cluster.ts";
import type { Discovery } from "../../etcd/command-line.ts";
import { isAtLeast } from "../../etcd/version.ts";
import type { Operation } from "../../operations/operation.ts";
import { emptyNode } from "../../operations/recipes/members.ts";
import { restoreOnAll, snapshotOf } from "../../operations/recipes/restore.ts";
import { sh, variable } from "../../text/shell.ts";
import type { Case } from "../evidence.ts";
import { isRetired } from "../judge/relation.ts";
import { ownQuorum, selfIn } from "../judge/subjects.ts";
import { inOwnCluster, ownUrlSteps, rebuildSteps } from "./move.ts";
import { type Advice, rejoinSteps } from "./remedies.ts";
import { siteOf, step, stepsOf } from "./site.ts";

/** What keeps a cluster whose nodes were given another token. */
export const harmlessOffers =
  "put the old token back, or have this one stand for the cluster with `muster token adopt`";

/** The token as this node takes it. One that has no v3 settings yet, and no v2 in its etcd, is left to a person. */
function discoveryOf(context: Case): Discovery {
  const { config } = context.subject;
  const { url, seeds = [] } = context.evidence.token ?? {};
  const site = siteOf(context);
  if (config?.discoveryToken)
    return { token: seeds.at(-1) ?? "", endpoint: config.discoveryEndpoints.join(",") };
  const lacksV2 = site.version !== null && isAtLeast(site.version, 7) && !site.hosts.hasAgent;
  return lacksV2 ? { token: seeds.at(-1) ?? "", endpoint: "" } : { url: url ?? "" };
}

/** Empties the node. It then registers while the token has room, and is added by hand once a cluster stands. */
export function returnSteps(context: Case, hasData: boolean): Step[] {
  const view = context.evidence.token?.view;
  return view?.state === "unused" || view?.state === "forming"
    ? registerSteps(context, hasData)
    : rejoinSteps(context, hasData);
}

function registerSteps(context: Case, hasData: boolean): Step[] {
  const view = context.evidence.token?.view;
  // Messages from the old leader wait in a registered node's socket, and carry ids that it accepts.
  const wasReset = view?.lineage.some((life) => life.token === view.token && life.completedAt);
  const wait =
    "Go on only when etcd is stopped on every node of the old cluster. After a reset, one that still runs can crash or corrupt the new nodes.";
  return [
    ...stepsOf(context, (node) => emptyNode(node, hasData)),
    ...(wasReset ? [step(wait)] : []),
    ...stepsOf(context, (node) => [
      { kind: "start", node, how: { kind: "discover", discovery: discoveryOf(context) } },
    ]),
  ];
}

/** Carries the v3 keys into a cluster whose ids derive from the new token. */
function carrySteps(context: Case): Step[] {
  const { subject, cluster } = context;
  const { token } = context.evidence;
  const path = "snapshot.db";
  return stepsOf(context, (node) => {
    const { save, file } = cluster
      ? snapshotOf(cluster, path)
      : {
          save: { kind: "copyDb", node, path } as const,
          file: { path, hasHash: false, sha256: null, alarms: subject.dir?.db?.alarms ?? [] },
        };
    const peers =
      selfIn(subject.members, subject) && !node.hasNewAddress ? votersOf(subject.members) : [];
    const register: Operation[] =
      token?.url && node.name && node.peerUrls.length > 0
        ? [{ kind: "register", url: token.url, node }]
        : [];
    return [
      save,
      { kind: "stop", node },
      ...restoreOnAll(file, token?.seeds[0] ?? "", [node], { peers }),
      ...register,
    ];
  });
}

function waysToKeepData(context: Case): NodeReport["alternatives"] {
  const own = inOwnCluster(context);
  const quorum = ownQuorum(context.subject, context.evidence);
  const afterLoss = "Only addresses changed and quorum is lost: no new token is needed";
  return [
    {
      title: "Only addresses changed and the cluster has quorum: no new token is needed",
      steps: ownUrlSteps(context),
    },
    ...(quorum.state === "lost" ? [{ title: afterLoss, steps: rebuildSteps(own, quorum) }] : []),
    { title: "Carry the v3 keys over to the new token", steps: carrySteps(own) },
  ];
}

/** Has the token stand for the node's own cluster. */
export function adoptSteps(context: Case): Step[] {
  const own = inOwnCluster(context);
  const { url, knowsResets } = context.evidence.token ?? {};
  if (!url || !knowsResets) return [];
  return stepsOf(own, (node) => [
    { kind: "adopt", url, via: own.cluster ? workingVoters(seatsOf(own.cluster)) : [node] },
  ]);
}

/** Wiping for a new token starts an empty cluster, so the ways that keep the data stand beside it. */
export function adviseStartOver(context: Case, explanation: string): Advice {
  const { subject, evidence } = context;
  const offer = isRetired(subject.clusterId, evidence.token?.view)
    ? []
    : [
        step(
          `If this cluster is to live on, wipe nothing: ${harmlessOffers} once it runs. Go on only for an empty cluster.`,
        ),
      ];
  return {
    explanation: `${explanation} ${offer.length > 0 ? `To keep it, ${harmlessOffers}. ` : ""}These steps, on every node, start a new and empty cluster.`,
    steps: [...offer, ...registerSteps(context, true)],
    alternatives: waysToKeepData(context),
  };
}

/** For a running cluster that was given a token that knows nothing of it. */
export function adviseKeepRunning(context: Case, explanation: string): Advice {
  const { config, members } = context.subject;
  const hasNoToken = config?.isOpenEnded === false && !config.discovery && !config.discoveryToken;
  // No other machine could join a member at etcd's default address.
  const isStock = members.some(({ peerUrls }) => peerUrls.includes("http://localhost:2380"));
  const adopt = (isStock ? [] : adoptSteps(context)).map(({ text, command }) => ({
    text: `Or keep the new token, with no downtime. ${text}`,
    command,
  }));
  const title =
    "Start a new and empty cluster on the token: stop etcd on every node, and then do this on each";
  return {
    explanation: `${explanation} Wipe nothing${hasNoToken ? "" : `: ${harmlessOffers}`}. For a new and empty cluster instead, ${context.evidence.token?.isNamed ? "stop etcd on every node and run this again" : "take the first of the other ways"}.`,
    steps: [
      step(
        hasNoToken
          ? "If this cluster is to live on as it is, leave it: it needs no token."
          : "If the token was changed by mistake, as when Terraform makes one again, put the old token back on every node. Nothing else is needed.",
      ),
      ...adopt,
    ],
    alternatives: [{ title, steps: returnSteps(context, true) }, ...waysToKeepData(context)],
  };
}

/** Has check.sh look at a dir that the service can only guess at. */
export function checkScriptStep({ evidence }: Case): Step {
  const url = evidence.token?.url ?? "";
  const base = url.replace(/\/v2\/keys\/.*$|\/[^/]+\/*$/, "");
  return step(
    "On the node, set DATA_DIR to etcd's --data-dir and have the dir itself judged.",
    sh`curl -fsS ${`${base}/check.sh`} | sh -s -- ${url} ${variable("DATA_DIR")}`,
  );
}
