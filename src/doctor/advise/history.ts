import type { Step } from "../../api/diagnosis.ts";
import { namesOf } from "../../etcd/member.ts";
import { endOf } from "../../etcd/position.ts";
import { sh, variable } from "../../text/shell.ts";
import type { Case } from "../evidence.ts";
import { type Advisers, clusterOf, preserveSteps, rejoinSteps } from "./remedies.ts";
import { step } from "./site.ts";

function describeOldCopy({ subject: { dir, missedMark } }: Case): string {
  const end = dir?.record?.uncheckedFrom ?? (dir?.wal && endOf(dir.wal));
  const proof = missedMark
    ? `its log reached term ${end?.term}, index ${end?.index}, and this member had reached term ${missedMark.term}, index ${missedMark.index}`
    : "it is from before the other members joined";
  return `It is an old copy, as from a VM snapshot or a restored volume: ${proof}. Started as it is, it can crash, or undo acknowledged writes.`;
}

/** One copy, as copies from different moments can contradict each other. The recovery's new id shuts out the rest. */
function rollbackSteps({ evidence, subject }: Case): Step[] {
  const url = evidence.token?.url ?? variable("URL");
  return [
    step(
      "If the rollback is meant, and the later writes are to be lost, stop every agent, and run `muster wipe` on every other member, even one that has an old copy too. Then, with the token's key in DISC_KEY, let this copy start.",
      sh`muster token rollback ${url}`,
    ),
    step(
      "Start all the agents. Unless this copy was its cluster's only member, make a new cluster of it.",
      sh`muster recover ${url} --from ${subject.name ?? variable("NAME")}`,
    ),
  ];
}

/** For a dir that has its cluster's ids, and may not have its history. */
export const historyAdvisers = {
  "old-copy": (context) => ({
    explanation: `${describeOldCopy(context)} The cluster runs without it, and holds all that it lacks.`,
    steps: rejoinSteps(context, true),
  }),
  "rolled-back": (context) => ({
    explanation: `${describeOldCopy(context)} ${context.subject.missedMark?.isProven ? "No running cluster is known to hold what it lacks" : "The dir is too old to prove that its own agent reported that"}, so do not start it or wipe it yet.`,
    steps: [
      step(
        "If the newer data exists, put it back, or start the members that have it. Then run this again.",
      ),
      ...rollbackSteps(context),
    ],
  }),
  "newer-than-cluster": (context) => ({
    explanation: `The running members of ${clusterOf(context)} have never had this member, so they run on older copies of their data. This dir may hold writes that they lack.`,
    steps: [
      step(
        `Stop ${namesOf(context.cluster?.members ?? [])}, unless that rollback was meant. If it was, back up and wipe this node.`,
      ),
    ],
  }),
  "unlisted-member": (context) => ({
    explanation: `The running members of ${clusterOf(context)} do not list it, and their leader has not said whether it was removed. If they run on older copies of their data, this dir holds writes that they lack.`,
    steps: [
      step(
        "Run this as root on that node, where it finds the data dir and the certificates for the leader's peer port.",
        sh`muster doctor`,
      ),
    ],
  }),
  "lost-log": (context) => ({
    explanation:
      "It has a member's id but not the log that this member had acknowledged, so etcd panics with `tocommit ... out of range`.",
    steps: rejoinSteps(context, true),
  }),
  "corrupt-member": (context) => ({
    explanation: `etcd has found that its keys differ from those of the other members of ${clusterOf(context)}, which refuses writes until it is replaced (CORRUPT).`,
    steps: rejoinSteps(context, true),
  }),
  diverged: (context) => ({
    explanation: `The members of ${clusterOf(context)} hold different keys, although they may all look healthy.`,
    steps: preserveSteps(
      context,
      step(
        "Stop the clients, and back up every node. A person must then choose the member whose data is right, and rebuild the others from it.",
      ),
    ),
  }),
  "other-life": (context) => ({
    explanation:
      "Two separate clusters have had these same ids, and the evidence comes from both. etcd cannot tell them apart. Do not start this dir beside the other cluster: they would silently mix.",
    steps: preserveSteps(
      context,
      step(
        "Back up every node. A person must then choose which cluster survives, and wipe and add again the nodes of the other.",
      ),
    ),
  }),
} satisfies Advisers;
