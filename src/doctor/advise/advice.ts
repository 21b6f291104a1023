import type { Step } from "../../api/diagnosis.ts";
import { type Reason, verdictOfReason } from "../../api/verdicts.ts";
import { sharesUrl } from "../../etcd/peer.ts";
import { sh } from "../../text/shell.ts";
import { type Case, isOwnCluster } from "../evidence.ts";
import { selfIn } from "../judge/subjects.ts";
import { dirAdvisers } from "./dir.ts";
import { historyAdvisers } from "./history.ts";
import { hasAgent } from "./host.ts";
import { adviseLearner, adviseLostDisk, adviseSoundMember, adviseUnstarted } from "./member.ts";
import { adviseMove, describeMove } from "./move.ts";
import {
  adviseAloneWithData,
  adviseBootedAlone,
  adviseOnlyCopy,
  adviseOtherCluster,
  adviseOutvoted,
  adviseSeveralClusters,
  describeLoneBoot,
} from "./other-cluster.ts";
import {
  type Advice,
  type Advisers,
  clusterOf,
  freeSpaceSteps,
  rejoinSteps,
  seatToReplace,
} from "./remedies.ts";
import { restoreAdvisers } from "./restores.ts";
import { step } from "./site.ts";
import { tokenAdvisers } from "./token.ts";

/** The evidence that is still missing, and none that was given. */
function askForMore({ subject, evidence: { survey, placement } }: Case): Step {
  if (subject.dir === null && !placement)
    return step("On the node, have the doctor find its data dir and the rest.", sh`muster doctor`);
  if (!survey) return step("Run this again without --offline, so that its cluster is asked.");
  return step(
    survey.named?.length
      ? "Start the members of the cluster that it should be in, and run this again once that has a leader."
      : `Run this again with ${placement ? "--local and " : ""}the --endpoints of the cluster that it should be in, or compare the members' dirs in one run.`,
  );
}

const advisers: Required<Advisers> = {
  ...dirAdvisers,
  ...tokenAdvisers,
  ...historyAdvisers,
  ...restoreAdvisers,
  "sound-member": adviseSoundMember,
  learner: adviseLearner,
  "unstarted-member": adviseUnstarted,
  "booted-alone": adviseBootedAlone,
  "alone-with-data": adviseAloneWithData,
  outvoted: adviseOutvoted,
  "only-copy": adviseOnlyCopy,
  "live-member": (context) => `It is a member of ${clusterOf(context)}, which has a leader.`,
  "peer-url-changed": adviseMove,
  "lost-disk": adviseLostDisk,
  "other-cluster-empty": (context) => ({
    explanation: `${describeLoneBoot(context) ?? `It bootstrapped ${clusterOf(context)} instead of joining the intended one.`} It holds no data, and correcting its flags does nothing until it is wiped.`,
    steps: rejoinSteps(context, false),
  }),
  "out-of-space": (context) => ({
    explanation: `It is a member of ${clusterOf(context)}, which refuses writes because a db has reached its quota (NOSPACE). A wipe would not help. ${hasAgent(context) ? "Running agents clear that by themselves if the live keys fit, and `muster status` says what holds them up. Otherwise run" : "Run"} these steps once, and not on every member.`,
    steps: freeSpaceSteps(context),
  }),
  "learner-moved": (context) => ({
    explanation:
      "It is a learner at a new peer URL. Updating a learner leaves a voter that never votes on most etcd patches, so it must join again. A learner's dir is only a copy.",
    steps: rejoinSteps(context, true),
  }),
  "other-cluster": adviseOtherCluster,
  "removed-member": (context) => ({
    explanation: `It is no longer a member of ${clusterOf(context)}. It was removed, or left out by --force-new-cluster, in which case it may hold writes that the cluster lacks.`,
    steps: rejoinSteps(context, true),
  }),
  "several-clusters": adviseSeveralClusters,
  "nothing-to-compare": (context) => ({
    explanation:
      context.subject.clusterId === null
        ? "Its data dir was not seen, and the rest of the evidence gives no ids."
        : `It belongs to ${clusterOf(context)}, but there is no token and no live cluster to compare that with.`,
    steps: [askForMore(context)],
  }),
};

/** Whether the member that the steps would remove or move runs, and on another dir than this one. */
function isSuperseded(context: Case): boolean {
  const { subject, cluster } = context;
  const peerUrls = selfIn(subject.members, subject)?.peerUrls ?? [];
  const successor = cluster?.members.find(
    (member) => member.id !== subject.memberId && sharesUrl(member, { peerUrls }),
  );
  const seat = seatToReplace(context);
  const isItself =
    seat?.id === subject.memberId && isOwnCluster(context) && subject.dir?.holder.isHeld !== false;
  return (
    (!!seat?.isUp && !isItself) ||
    !!cluster?.nodes.some(({ memberId }) => memberId === successor?.id)
  );
}

/** Explains a reason, and fills in its steps. */
export function advise(reason: Reason, context: Case): Advice {
  const given = advisers[reason](context);
  const advice = typeof given === "string" ? { explanation: given } : given;
  const movesMember =
    reason === "cluster-in-use" || reason === "token-ignored" ? describeMove(context) : undefined;
  const changesMember =
    movesMember ||
    verdictOfReason[reason].endsWith("wipe") ||
    ["peer-url-changed", "lost-disk"].includes(reason);
  if (!changesMember || !isSuperseded(context)) return advice;
  return {
    explanation: `${advice.explanation} A healthy member already runs at this node's address, or under its id, from another dir, so this one is a leftover or a copy.`,
    steps: [
      step(
        "Leave the running member alone. Keep this dir as a backup, and never start etcd on it. If this is meant to be a further node, give it a name and a peer URL of its own and an empty data dir, and run this again.",
      ),
    ],
  };
}
