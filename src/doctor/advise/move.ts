import type { Step } from "../../api/diagnosis.ts";
import { type Quorum, seatsOf } from "../../etcd/cluster.ts";
import type { EtcdNode } from "../../etcd/member.ts";
import type { Operation } from "../../operations/operation.ts";
import { moveMember } from "../../operations/recipes/members.ts";
import { rebuild, requireSourceDir } from "../../operations/recipes/restore.ts";
import type { Case } from "../evidence.ts";
import { findMovedUrls } from "../judge/listed-peers.ts";
import { ownQuorum, selfIn } from "../judge/subjects.ts";
import type { Advice } from "./remedies.ts";
import { siteOf, step, stepsOf } from "./site.ts";

/** The same node, beside its own cluster instead of the intended one. */
export function inOwnCluster(context: Case): Case {
  const quorum = ownQuorum(context.subject, context.evidence);
  return { ...context, cluster: quorum.state === "held" ? quorum.cluster : undefined };
}

function updateSteps(context: Case): Step[] {
  const { subject, cluster } = context;
  const member = selfIn(cluster?.members ?? subject.members, subject);
  if (!member) return [step("Run `muster doctor` on the node itself.")];
  return stepsOf(context, (node) =>
    moveMember(cluster ? seatsOf(cluster) : [], member, {
      ...node,
      peerUrls: findMovedUrls(subject, cluster) ?? [],
    }),
  );
}

/** Tells the node's own cluster its configured address. */
export function ownUrlSteps(context: Case): Step[] {
  return updateSteps(inOwnCluster(context));
}

const bringBack = step(
  "First try what loses nothing: start the other members, at their old addresses if only for a moment, and run this again. With quorum, `member update` is enough.",
);

/** Has the node's token, if it stood for the lost cluster, stand for the new one. */
function adoption({ subject, evidence: { token } }: Case, node: EtcdNode): Operation[] {
  const isOwn = token?.knowsResets && token.view?.clusterId === subject.clusterId;
  return isOwn && token.url ? [{ kind: "adopt", url: token.url, via: [node], waits: true }] : [];
}

/** Makes the node a new cluster of one, after `gentler` has been tried. */
export function rebuildSteps(context: Case, quorum: Quorum, gentler: Step = bringBack): Step[] {
  const { subject } = context;
  const lastResort = "Only if a majority cannot come back, go on, and risk the last writes.";
  // An agent starts only on a cluster that its token stands for.
  if (siteOf(context).hosts.hasAgent)
    return [
      gentler,
      step(
        `${lastResort} Start the agent on every node that is left, and run \`muster recover\` with the cluster's token and its key.`,
      ),
    ];
  const { lastTerm, lastIndex } = subject.dir?.wal ?? {};
  return [
    gentler,
    step(
      `${lastResort} Stop etcd on every member, wherever it now runs, and keep it stopped. Do the rest on one voter only, the one with the highest term and then index.${lastTerm === undefined ? "" : ` This one's log ends at term ${lastTerm}, index ${lastIndex}.`}`,
    ),
    ...stepsOf(context, (node) => [
      ...rebuild(quorum, requireSourceDir(subject.dir), node, []),
      ...adoption(context, node),
    ]),
    step(
      "Run `muster doctor --local` on each other node, with --endpoints set to this one. It prints how to wipe and add that node.",
    ),
  ];
}

/** For a changed address. Only proof that quorum is lost leads to a rebuild. */
export function adviseMove(context: Case): Advice {
  const { subject, evidence, cluster } = context;
  const recorded = selfIn(cluster?.members ?? subject.members, subject)?.peerUrls;
  const moved = `Its cluster knows it at ${recorded?.join(",")}, but it is configured for ${findMovedUrls(subject, cluster)?.join(",")}. No wipe and no new token is needed.`;
  const quorum = ownQuorum(subject, evidence);
  if (quorum.state === "lost")
    return {
      explanation:
        `${moved} Quorum is lost: most members are stopped, or say that they have no leader. ${evidence.survey?.named?.length ? "" : "If they run elsewhere, give their --endpoints."}`.trim(),
      steps: rebuildSteps(context, quorum),
    };
  const state =
    quorum.state === "held"
      ? "Until the cluster is told, it can look healthy and still be unreachable. Do one member at a time."
      : `Quorum is unknown: ${quorum.doubt}. These steps need quorum, and do no harm without it.`;
  return { explanation: `${moved} ${state}`, steps: updateSteps(context) };
}
