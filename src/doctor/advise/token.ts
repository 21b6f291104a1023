import type { Step } from "../../api/diagnosis.ts";
import { isGivenUp } from "../../cluster/recovery/recovery.ts";
import { namesOf } from "../../etcd/member.ts";
import { sh } from "../../text/shell.ts";
import type { Case } from "../evidence.ts";
import { isRetired } from "../judge/relation.ts";
import { adoptSteps, adoptUnderAgents } from "./keep-token.ts";
import { describeMove } from "./move.ts";
import { type Advice, type Advisers, clusterOf, preserveSteps, rejoinSteps } from "./remedies.ts";
import { siteOf, step } from "./site.ts";
import {
  adviseTwoChoices,
  checkScriptStep,
  checkVersionSteps,
  restartSteps,
  returnSteps,
} from "./token-remedies.ts";

const ignoresToken = "etcd ignores its discovery URL once its data dir holds a WAL";

function predatesRecovery({ subject, evidence: { token } }: Case): boolean {
  return !!token?.view && isGivenUp(subject.clusterId, token.view);
}

function keepForRecovery(context: Case): Advice {
  return {
    explanation: `It belongs to ${clusterOf(context)}, but the recovered cluster is not seen to work, so this dir may be needed again. Do not wipe it.`,
    steps: [
      step(
        "Leave its agent running. This shows how the recovery stands, or what another would take.",
        sh`muster recover ${context.evidence.token?.url ?? ""} --dry-run`,
      ),
    ],
  };
}

/** Has the node's cluster take the place of the token's. */
function replaceSteps(context: Case): Step[] {
  return siteOf(context).hasSecret
    ? [step("Go on only if this one is."), ...adoptUnderAgents(context, adoptSteps(context))]
    : [
        step("If this one is, have etcd run on it, and then record it with `muster token adopt`."),
        ...adoptSteps(context),
      ];
}

function whyGivenUp(context: Case): string {
  const { subject, evidence } = context;
  const view = evidence.token?.view;
  if (isRetired(subject.clusterId, view)) return `The token has given up ${clusterOf(context)}`;
  return view?.members.length
    ? `That cluster does not run, and the token has ${namesOf(view.members)} already`
    : "That cluster is stopped, and holds no keys";
}

/** A token that nobody asked about, and that cannot be read, is most often a leftover in a working node's settings. */
function adviseIgnoredToken(context: Case): Advice | string {
  const { token } = context.evidence;
  const isOpen = token?.view || (token && (token.isNamed || describeMove(context)));
  const why = isRetired(context.subject.clusterId, token?.view)
    ? "The token has given this cluster up, but it may still be in use."
    : "Nothing shows that this cluster was given up.";
  return isOpen
    ? adviseTwoChoices(context, "keep", why)
    : `It belongs to ${clusterOf(context)}, and ${ignoresToken}, so a new token changes nothing. To start a new and empty cluster instead, run the doctor with the new token's URL as its argument.`;
}

/** For the reasons that rest on a token. */
export const tokenAdvisers = {
  "token-member": ({ subject, evidence: { token } }) =>
    `Its cluster ${subject.clusterId} belongs to this token.${token?.knowsResets ? "" : " That holds unless the token was since emptied and filled again, which only a Muster service could tell."}`,
  "token-ignored": adviseIgnoredToken,
  "token-gone": ({ evidence: { token } }) =>
    `The token ${token?.view ? "has expired" : "no longer exists"}, so a wiped node could not register. A formed cluster does not need its token.`,
  registered: () =>
    "It has registered or joined in this life of the token, which a node does only with no old WAL in its data dir.",
  "token-never-completed": (context) => {
    const isEnded = !!context.evidence.token?.view?.endedAt;
    return {
      explanation: `The token that it last registered on never filled, so it never booted and has nothing to wipe. It only needs a restart with ${isEnded ? "the new" : "this"} token's URL.`,
      steps: isEnded ? [] : restartSteps(context),
    };
  },
  "blocks-token": (context) =>
    adviseTwoChoices(
      context,
      "empty",
      `${whyGivenUp(context)}, so the verdict is for starting empty. Keeping the data needs no wipe.`,
    ),
  "cluster-in-use": adviseIgnoredToken,
  "earlier-life": (context) => {
    if (predatesRecovery(context))
      return {
        explanation: `It belongs to ${clusterOf(context)}. The recovered cluster has another id, and rejects it. Any write that the recovery lost may still be in this dir, which a wipe keeps.`,
        steps: rejoinSteps(context, true),
      };
    const explanation = `It belongs to ${clusterOf(context)}, in a life of the token that has ended, and ${ignoresToken}. A new cluster at the same addresses has the same ids, so etcd cannot reject this dir: started as it is, it can silently corrupt that cluster.`;
    return context.evidence.token?.view?.state === "complete"
      ? { explanation, steps: rejoinSteps(context, true) }
      : { ...adviseTwoChoices(context, "empty", ""), explanation };
  },
  "life-unproven": (context) => ({
    explanation:
      "Its ids fit this token, but the token was reset in place, or may have been deleted and made again, so a dir from before that would fit too. Do not start it until you know which it is.",
    steps: preserveSteps(
      context,
      step(
        `Run \`muster doctor\` with this dir and a current member's dir, to compare their logs.${context.evidence.survey?.named?.length ? "" : " If etcd already runs on it, give --endpoints, to compare their keys."}`,
      ),
    ),
  }),
  "no-cluster-to-join": (context) =>
    predatesRecovery(context)
      ? keepForRecovery(context)
      : {
          explanation: `It belongs to ${clusterOf(context)}, not to the token's, but no leader of the token's cluster was reached. It may have been restored to replace that cluster.`,
          steps: [
            step(
              "If the token's cluster is the one to keep, start it, and run `muster doctor` here with its --endpoints and any TLS flags.",
            ),
            ...replaceSteps(context),
          ],
        },
  "not-back": (context) => ({
    explanation: `It was a member of ${clusterOf(context)} and has not registered since. ${ignoresToken}, so it most likely still holds that cluster's data. These steps start it empty, under systemd. Without systemd, or to keep the old cluster, even at new addresses, wipe nothing and run \`muster doctor\` on the node.`,
    steps: [checkScriptStep(context), ...checkVersionSteps(context), ...returnSteps(context, true)],
  }),
  "token-unverified": (context) => ({
    explanation: `It belongs to ${clusterOf(context)}, and without the token's record its ids neither prove nor rule out that this is the token's cluster.`,
    steps: [
      step(
        `Run this again ${context.evidence.survey ? "where the token's service can be reached" : "without --offline"}, and with the URL spelled exactly as the nodes have it.`,
      ),
    ],
  }),
  "token-rotated": () => ({
    explanation: "The token was rotated, and does not know what its nodes have done since.",
    steps: [step("Run this again with the new token's URL.")],
  }),
  overflow: (context) => ({
    explanation:
      "It registered after the token was full. Unless it ran with --discovery-fallback exit, it may hold a `proxy` dir, which blocks it from ever becoming a member.",
    steps: [checkScriptStep(context)],
  }),
} satisfies Advisers;
