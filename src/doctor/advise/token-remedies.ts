import type { Step } from "../../api/diagnosis.ts";
import { startedBy } from "../../api/present-members.ts";
import { votersOf } from "../../etcd/cluster.ts";
import type { Discovery } from "../../etcd/command-line.ts";
import { hasPlainPeer } from "../../etcd/peer.ts";
import { isAtLeast } from "../../etcd/version.ts";
import { openClusterFix, whyNotFound } from "../../node-config/open-cluster.ts";
import type { Operation } from "../../operations/operation.ts";
import { emptyNode } from "../../operations/recipes/members.ts";
import { restoreOnAll, snapshotOf } from "../../operations/recipes/restore.ts";
import { sh, variable } from "../../text/shell.ts";
import type { Case } from "../evidence.ts";
import { isSolitary } from "../judge/listed-peers.ts";
import { findLostAddress } from "../judge/lost-address.ts";
import { ownQuorum, selfIn } from "../judge/subjects.ts";
import { choiceTitles } from "./choices.ts";
import { rivalOf, tokenSteps, undoSteps } from "./keep-token.ts";
import { describeMove, mayHaveMoved } from "./move.ts";
import { correctByHand, inOwnCluster, ownUrlSteps, runSteps } from "./move-steps.ts";
import { lastResortOf } from "./rebuild.ts";
import { recoverFromDb } from "./recover-from-db.ts";
import { type Advice, rejoinSteps } from "./remedies.ts";
import { nodeOf, siteOf, step, stepsOf } from "./site.ts";

/** What keeps a cluster whose nodes were given another token. */
export const harmlessOffers =
  "put the old token back unless it was rotated, or have this one stand for the cluster with `muster token adopt`";

/** The token as this node takes it. One that needs v3 discovery, at an endpoint that is not known, is left to a person. */
function discoveryOf(context: Case): Discovery {
  const { config, name } = context.subject;
  const { url, seeds = [], v3, view } = context.evidence.token ?? {};
  const site = siteOf(context);
  if (config?.discoveryToken)
    return { token: seeds.at(-1) ?? "", endpoint: config.discoveryEndpoints.join(",") };
  const usedV3 = !config && !!view && startedBy(view, name) === "v3";
  const lacksV2 = site.version !== null && isAtLeast(site.version, 7);
  return (usedV3 || lacksV2) && !site.hosts.hasAgent
    ? { token: seeds.at(-1) ?? "", endpoint: v3?.endpoint ?? "" }
    : { url: url ?? "" };
}

/** Empties the node. It then registers while the token has room, and is added by hand once a cluster stands. */
export function returnSteps(context: Case, hasData: boolean): Step[] {
  const view = context.evidence.token?.view;
  return view?.state === "unused" || view?.state === "forming"
    ? registerSteps(context, hasData)
    : rejoinSteps(context, hasData);
}

/** Starts a node that has no data again, on this token. */
export function restartSteps(context: Case): Step[] {
  const how = { kind: "discover", discovery: discoveryOf(context) } as const;
  return stepsOf(context, (node) => [
    { kind: "stop", node },
    { kind: "start", node, how },
  ]);
}

/** An etcd that was upgraded since it last registered may no longer read a URL. */
export function checkVersionSteps(context: Case): Step[] {
  const { view, url = "" } = context.evidence.token ?? {};
  if (view?.state === "complete" || siteOf(context).hosts.hasAgent) return [];
  if (!("url" in discoveryOf(context))) return [];
  return [
    step(
      `Go on only if this prints nothing. From 3.7 etcd ignores a discovery URL, and would start alone: \`muster doctor --local ${url}\` on the node then has its steps.`,
      sh`! etcd --version | grep -E ${"Version: 3[.]([7-9]|[1-9][0-9])"}`,
    ),
  ];
}

/** An agent founds no open cluster unasked, which must be known before any node is emptied. */
function secretSteps(context: Case): Step[] {
  const { config } = context.subject;
  const { url, view } = context.evidence.token ?? {};
  const { hosts, hasSecret } = siteOf(context);
  // A new token knows of no secret yet. A member that used TLS had one, or certificates of its own.
  const node = nodeOf(context);
  const isClosed = hasSecret || (node.peerUrls.length > 0 && !hasPlainPeer([node]));
  if (!hosts.hasAgent || view?.state !== "unused" || (isClosed && !config)) return [];
  const why = config
    ? whyNotFound(config.stored ?? config, url ?? "")
    : `If the agents have no secret: ${openClusterFix}`;
  return why ? [step(`${why}.`)] : [];
}

function registerSteps(context: Case, hasData: boolean): Step[] {
  return [...secretSteps(context), ...emptyAndStartSteps(context, hasData)];
}

function emptyAndStartSteps(context: Case, hasData: boolean): Step[] {
  const { subject, evidence } = context;
  const view = evidence.token?.view;
  const move = findLostAddress(subject, evidence)?.move;
  const how = { kind: "discover", discovery: discoveryOf(context) } as const;
  const steps = [
    ...stepsOf(context, (node) => emptyNode(node, hasData)),
    ...correctByHand(context),
    ...stepsOf(context, (node) => [{ kind: "start", node, how, move }]),
  ];
  const wasReset = view?.lineage.some((life) => life.token === view.token && life.completedAt);
  const [stop, ...rest] = steps;
  if (!stop || !(wasReset || (hasData && !isSolitary(subject)))) return steps;
  // Messages from the old leader wait in a registered node's socket. After a reset they carry ids that it accepts.
  const danger = wasReset ? "can crash or corrupt the new nodes" : "can hang at its own stop";
  return [
    { ...stop, text: `On every node, before any goes on: ${stop.text}` },
    step(
      `Go on only when etcd is stopped on every node that has its old data: one that runs on ${danger}. Then do the rest on each node, in any order.`,
    ),
    ...rest,
  ];
}

/** Carries the v3 keys into a cluster whose ids derive from the new token. */
function carrySteps(context: Case): Step[] {
  if (siteOf(context).hasSecret) return recoverFromDb(context);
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

function keepSteps(context: Case): Step[] {
  const own = inOwnCluster(context);
  const isMoved = describeMove(own) !== undefined || mayHaveMoved(own);
  if (siteOf(context).hosts.hasAgent) return tokenSteps(context);
  const start = runSteps(own).map((each) => ({ ...each, text: `On every node: ${each.text}` }));
  const isDown = ownQuorum(own.subject, own.evidence).state !== "held";
  return [
    ...undoSteps(context),
    ...(isMoved ? ownUrlSteps(own) : isDown ? start : []),
    ...tokenSteps(context),
  ];
}

function emptySteps(context: Case): Step[] {
  const { token, placement } = context.evidence;
  if (token?.view?.state !== "complete") return registerSteps(context, true);
  const rival = rivalOf(context);
  return [
    step(
      rival
        ? `The token's cluster is complete, so each node must join it. Run this again with ${placement ? "--local " : ""}--endpoints ${rival.nodes[0]?.url}, which prints how.`
        : "The token is used, so no node can register on it, and its cluster does not answer. Start that cluster, or give the nodes one from `muster token new`, and run this again.",
    ),
  ];
}

/**
 * For a node with a new token and an old dir. Only a person knows whether the data is wanted, so both choices are given.
 * `chosen` is the one that the verdict stands for.
 */
export function adviseTwoChoices(context: Case, chosen: "keep" | "empty", why: string): Advice {
  const own = inOwnCluster(context);
  const move = describeMove(own);
  const cause = `etcd ignores its discovery token, because its data dir already holds cluster ${own.subject.clusterId}${move ? `; and ${move}` : ""}.`;
  const steps = { keep: keepSteps(context), empty: emptySteps(context) };
  const other = chosen === "keep" ? "empty" : "keep";
  return {
    explanation: `${cause} ${why} Choose once, for the whole cluster.`,
    steps: steps[chosen],
    alternatives: [
      { title: choiceTitles[other], steps: steps[other] },
      ...(move ? lastResortOf(own) : []),
      { title: "Carry the v3 keys into a new cluster on the token", steps: carrySteps(own) },
    ],
  };
}

/** Has check.sh look at a dir that the service can only guess at. */
export function checkScriptStep(context: Case): Step {
  const usual = siteOf(context).hosts.hasAgent ? ", by default /var/lib/etcd," : "";
  const url = context.evidence.token?.url ?? "";
  const base = url.replace(/\/v2\/keys\/.*$|\/[^/]+\/*$/, "");
  return step(
    `On the node, set DATA_DIR to etcd's --data-dir${usual} and have the dir itself judged.`,
    sh`curl -fsS ${`${base}/check.sh`} | sh -s -- ${url} ${variable("DATA_DIR")}`,
  );
}
