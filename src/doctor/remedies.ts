import { findMovedUrls } from "./judge.ts";
import type { NodeReport, Step } from "./report.ts";
import { sh, variable } from "./shell.ts";
import { carrySteps } from "./steps/carry.ts";
import { type Case, step } from "./steps/case.ts";
import { joinSteps, registerSteps } from "./steps/join.ts";
import { rebuildSteps, updateSteps } from "./steps/move.ts";
import { backupStep, stopSteps, wipeStep } from "./steps/wipe.ts";
import { majorityAnswers, selfIn } from "./subjects.ts";

/** A reason in plain words, and what to do about it. */
export type Advice = Pick<NodeReport, "explanation"> &
  Partial<Pick<NodeReport, "steps" | "alternatives">>;

/** Stops a node, backs it up and wipes it. */
export function clearSteps({ subject }: Case): Step[] {
  return [...stopSteps(subject), backupStep(subject), wipeStep(subject)];
}

/** A wiped node registers while the token has room, and is added by hand once a cluster stands. */
export function returnSteps(context: Case): Step[] {
  const state = context.evidence.token?.view?.state;
  return (state === "unused" || state === "forming" ? registerSteps : joinSteps)(context);
}

/** A backup first, and then what would settle the doubt. */
export function preserveSteps({ subject }: Case, ...next: Step[]): Step[] {
  const stop =
    subject.running === false
      ? []
      : [
          step(
            "A copy is only whole if etcd is stopped. Stop it for the backup, one member at a time.",
          ),
        ];
  return [...stop, backupStep(subject), ...next];
}

function ownCluster({ subject, evidence }: Case): Case["cluster"] {
  return evidence.survey?.clusters.find(({ clusterId }) => clusterId === subject.clusterId);
}

function moveAlternatives(context: Case): NodeReport["alternatives"] {
  const own = { ...context, cluster: ownCluster(context) };
  const urls = findMovedUrls(own.subject, own.cluster);
  return [
    {
      title: "Only addresses changed and the cluster has quorum: no new token is needed",
      steps: updateSteps(own, urls),
    },
    ...(own.cluster
      ? []
      : [
          {
            title: "Only addresses changed and quorum is lost: no new token is needed",
            steps: rebuildSteps(own, urls),
          },
        ]),
  ];
}

/** Wiping for a new token starts an empty cluster, so the ways that keep the data stand beside it. */
export function startOver(context: Case, explanation: string): Advice {
  const carry = {
    title: "Carry the v3 keys over to the new token",
    steps: carrySteps({ ...context, cluster: ownCluster(context) }),
  };
  return {
    explanation: `${explanation} These steps, on every node, start a new and empty cluster.`,
    steps: [...clearSteps(context), ...registerSteps(context)],
    alternatives: [...moveAlternatives(context), carry],
  };
}

/** For a changed address. Only evidence that quorum is lost leads to a rebuild. */
export function adviseMove(context: Case): Advice {
  const { subject, evidence, cluster } = context;
  const urls = findMovedUrls(subject, cluster);
  const recorded = selfIn(cluster?.members ?? subject.members, subject)?.peerUrls;
  const moved = `Its cluster knows it at ${recorded?.join(",")}, but it is configured for ${urls?.join(",")}. No wipe and no new token is needed.`;
  if (cluster)
    return {
      explanation: `${moved} Until the cluster is told, it can look healthy and still be unreachable.`,
      steps: updateSteps(context, urls),
    };
  if (evidence.survey && !majorityAnswers(subject, evidence.survey))
    return {
      explanation: `${moved} No leader was reached, so quorum seems lost. If it is not, give --endpoints and any TLS and user flags.`,
      steps: rebuildSteps(context, urls),
    };
  return {
    explanation: `${moved} These steps need quorum, which could not be checked.`,
    steps: updateSteps(context, urls),
    alternatives: moveAlternatives(context).slice(1),
  };
}

/** Has check.sh look at a dir that the service can only guess at. */
export function lookOnNode({ evidence }: Case): Step {
  const url = evidence.token?.url ?? "";
  const base = url.replace(/\/v2\/keys\/.*$|\/[^/]+\/*$/, "");
  return step(
    "On the node, set DATA_DIR to etcd's --data-dir and have the dir itself judged.",
    sh`curl -fsS ${`${base}/check.sh`} | sh -s -- ${url} ${variable("DATA_DIR")}`,
  );
}
