import { howToFinishRebuild } from "../../operations/recipes/restore.ts";
import { sh, variable } from "../../text/shell.ts";
import type { Case } from "../evidence.ts";
import { findDamage } from "../judge/damage.ts";
import { adviseDamagedAlone } from "./damage.ts";
import { hostSeenIn } from "./host.ts";
import { adviseBlank } from "./member.ts";
import { type Advisers, clusterOf, preserveSteps, rejoinSteps } from "./remedies.ts";
import { step } from "./site.ts";
import { returnSteps } from "./token-remedies.ts";

/** Whether the evidence says where the WAL belongs. */
function knowsWalDir(context: Case): boolean {
  const { config } = context.subject;
  return (
    !!hostSeenIn(context).walDir ||
    (config !== null && !config.isOpenEnded && !!context.evidence.placement)
  );
}

/** For the reasons that the files of a dir settle. */
export const dirAdvisers = {
  "nothing-to-wipe": (context) =>
    adviseBlank(
      context,
      `It holds no member, no proxy and no WAL, so etcd will bootstrap from its token or flags.${knowsWalDir(context) ? "" : " If etcd has a --wal-dir, give that too."}`,
    ),
  "never-booted": (context) =>
    adviseBlank(
      context,
      "etcd has started here but never joined a cluster. The dir blocks nothing: a wipe is safe, and will not help. If the node is stuck, the cause is in the token or its settings.",
    ),
  "proxy-dir": (context) => ({
    explanation:
      "It found the token full and fell back to being a proxy. It holds no cluster data, but it cannot become a member while `proxy` is there.",
    steps: returnSteps(context, false),
  }),
  unreadable: (context) => ({
    explanation: `It cannot be judged: ${context.subject.dir?.faults[0]?.message ?? "the dir or the start of its WAL cannot be read"}.`,
    steps: /EACCES|EPERM/.test(context.subject.dir?.faults[0]?.message ?? "")
      ? [step("Run this again as root.")]
      : preserveSteps(
          context,
          step(
            "If the path is right and the other members are healthy, replace this one with `muster plan replace`. If they are not, see `muster plan restore`.",
          ),
        ),
  }),
  "rebuild-unfinished": ({ subject: { dir } }) => ({
    explanation: "A rebuild was cut short here, and etcd must not start until it is finished.",
    steps: dir ? [step(`${howToFinishRebuild(dir)}.`)] : [],
  }),
  "wal-missing": (context) => ({
    explanation:
      "It has a member's db or snapshot but no WAL. Never start etcd on it as it is: it would bootstrap on top of the old data and silently diverge.",
    steps: [
      step(
        knowsWalDir(context)
          ? `Its WAL belongs in ${context.subject.dir?.walDir}. If that is on a disk that is not mounted, mount it; nothing else is needed.`
          : "See whether etcd has a --wal-dir. If so, run this again with it; nothing else is needed.",
      ),
      ...preserveSteps(context),
    ],
  }),
  "db-missing": (context) => ({
    explanation: `It has a WAL, but its \`member\` dir or its db is missing. etcd would restart the old cluster from the WAL${context.subject.dir?.wal?.restoredAt ? ", without the keys that it was restored with" : ""}, or fail on the missing db.`,
    steps: preserveSteps(
      context,
      step(
        "Check that the data dir and the WAL dir are one node's. They are one unit: put the missing part back, or wipe both and replace the member.",
      ),
    ),
  }),
  "proxy-and-wal": (context) => ({
    explanation:
      "It holds both a proxy's state and a real member's WAL, and etcd refuses to start with both.",
    steps: preserveSteps(
      context,
      step(
        "Move only `proxy` aside, then run this again.",
        sh`(cd ${context.subject.dir?.path ?? variable("DATA_DIR")} && mv proxy "proxy-$(date +%Y%m%dT%H%M%S)")`,
      ),
    ),
  }),
  "damaged-member": (context) => ({
    explanation: `${findDamage(context.subject, context.evidence)}. The other members of ${clusterOf(context)} have a leader, and hold its data.`,
    steps: rejoinSteps(context, true),
  }),
  "damaged-alone": adviseDamagedAlone,
} satisfies Advisers;
