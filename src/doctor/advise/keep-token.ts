import type { Step } from "../../api/diagnosis.ts";
import { presenceOf, seatsOf, workingVoters } from "../../etcd/cluster.ts";
import type { LiveCluster } from "../../etcd/live/clusters.ts";
import { type EtcdNode, namesOf } from "../../etcd/member.ts";
import type { Operation } from "../../operations/operation.ts";
import { sh } from "../../text/shell.ts";
import type { Case } from "../evidence.ts";
import { isUsable } from "../judge/against-token.ts";
import { isAmong } from "../judge/listed-peers.ts";
import { isRetired } from "../judge/relation.ts";
import { inOwnCluster } from "./move-steps.ts";
import { siteOf, step, stepsOf } from "./site.ts";

// What becomes of the token of a cluster that is kept.

/** Has the node's token, if it stood for the lost cluster, stand for the new one. */
export function adoption({ subject, evidence: { token } }: Case, node: EtcdNode): Operation[] {
  const isOwn =
    token?.knowsResets && isUsable(token) && token.view?.clusterId === subject.clusterId;
  return isOwn && token.url ? [{ kind: "adopt", url: token.url, via: [node], waits: true }] : [];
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

const moveAgents = step(
  "Once a token stands for the cluster, give its URL to each agent that has another, and restart those in turn.",
);

/** Only an agent runs a member with a secret. It starts any sound dir if its token does not exist, so that takes the place of a plain etcd. */
export function adoptUnderAgents(context: Case, adopt: readonly Step[]): Step[] {
  const none = `${context.evidence.token?.url?.replace(/\/+$/, "") ?? "TOKEN_URL"}-none`;
  return [
    step(
      `No agent starts on this dir with this token. So for now give the agents on every node the URL ${none}, which is no token, and start them. If most members are gone for good, first run \`muster rebuild --data-dir DIR --name NAME --peer-url URL --id ANY_WORD\` on the one with the newest log, and start only that.`,
    ),
    ...adopt,
    moveAgents,
  ];
}

/** The live cluster that the token stands for, if that is not the node's. */
export function rivalOf({ evidence: { survey, token } }: Case): LiveCluster | undefined {
  return survey?.clusters.find(({ clusterId }) => clusterId === token?.view?.clusterId);
}

/** Brings back the members that were wiped, and have registered on the new token. */
export function undoSteps({ subject, evidence: { token, survey } }: Case): Step[] {
  const registered = token?.view?.state === "forming" ? token.view.members : [];
  const wiped = subject.members.filter(
    (member) =>
      member.id !== subject.memberId &&
      isAmong(member, registered) &&
      ["absent", "unseen"].includes(presenceOf(member, subject.clusterId, survey?.probes ?? [])),
  );
  const text = `On ${namesOf(wiped)}, which registered on the new token: stop etcd, run \`muster wipe\` again and then the undo command that the first wipe printed, and start etcd. If the old data is gone, keep etcd stopped, and run \`muster doctor\` there at the end.`;
  return wiped.length > 0 ? [step(text)] : [];
}

/** Has a new token stand for the cluster, unless others have taken it. Its own members' entries are dropped first. */
function claimSteps(context: Case): Step[] {
  const { members } = context.subject;
  const { view, url } = context.evidence.token ?? {};
  // No other machine could join a member at etcd's default address.
  const isStock = members.some(({ peerUrls }) => peerUrls.includes("http://localhost:2380"));
  const adopt = isStock || rivalOf(context) ? [] : adoptSteps(context);
  if (view?.state !== "forming" || adopt.length === 0) return adopt;
  // A reset is refused while agents report.
  if (view.agents.length > 0 || !view.members.every((entry) => isAmong(entry, members))) return [];
  const reset = step(
    `Drop the registration of ${namesOf(view.members)}, with the token's key in DISC_KEY.`,
    sh`muster token reset ${url ?? ""}`,
  );
  return [reset, ...adopt];
}

/** Agents heal a cluster only by a token that stands for it, so they can neither drop theirs nor leave it unused. */
function agentTokenSteps(context: Case, canGoBack: boolean, claim: Step[], taken: string): Step[] {
  if (inOwnCluster(context).cluster) {
    const other = claim.length > 0 ? "this token" : "one from `muster token new`";
    const ways = `${canGoBack ? "Give them their old token back, or have" : "Have"} ${other} stand for it${claim.length > 0 ? "" : ", with `muster token adopt`"}.`;
    const why = "The cluster runs on, but its agents heal it only while their token stands for it.";
    return [step(`${why}${taken} ${ways}`), ...claim, moveAgents];
  }
  if (canGoBack) {
    const start = "Give the agents their old token back, and start them on every node.";
    return [step(`${start}${taken}`), ...claim, ...(claim.length > 0 ? [moveAgents] : [])];
  }
  if (siteOf(context).hasSecret) return adoptUnderAgents(context, claim);
  return [
    step(
      `No agent starts on this dir, so start etcd itself on it, on every node, until a token stands for the cluster again.${taken}`,
    ),
    ...claim,
    step(
      "Once a token stands for the cluster, on each node in turn stop that etcd, and start the agent with the token's URL.",
    ),
  ];
}

/** The way that needs no key, and then the one that has the token know the cluster. A retired token is none to go back to. */
export function tokenSteps(context: Case): Step[] {
  const { config, clusterId } = context.subject;
  const view = context.evidence.token?.view;
  const canGoBack = !isRetired(clusterId, view);
  const claim = claimSteps(context);
  const [first, ...rest] = claim;
  const isTaken = !first && (view?.state === "forming" || rivalOf(context) !== undefined);
  const taken = isTaken ? " This token is taken by other nodes, and cannot stand for it." : "";
  if (siteOf(context).hosts.hasAgent) return agentTokenSteps(context, canGoBack, claim, taken);
  const hasNoToken = config?.isOpenEnded === false && !config.discovery && !config.discoveryToken;
  const keyless = hasNoToken
    ? "The cluster can stay as it is: it needs no token."
    : `A formed cluster needs no token: ${canGoBack ? "put the old token back on every node, take this one out" : "take this one out of every node's settings"}, or leave it there unused.`;
  return [
    step(`${keyless}${taken}`),
    ...(first ? [{ ...first, text: `Or have the new token stand for it. ${first.text}` }] : []),
    ...rest,
  ];
}
