import { adviseLargerQuota } from "../../etcd/alarms.ts";
import { formatBytes } from "../../text/bytes.ts";
import { quote } from "../../text/shell.ts";
import { iso } from "../../text/time.ts";
import { isHeard, isNearQuota, type StoredAgent } from "../agents/agent.ts";
import { activeDrain } from "../agents/drain.ts";
import type { Cluster } from "../cluster.ts";
import { findLostQuorum } from "./cluster-problems.ts";
import { isDefragmenting, type JudgedMember, nameOf } from "./members.ts";
import { onceEach } from "./once.ts";
import {
  type Advice,
  aboutNode,
  asItWas,
  askDoctor,
  hasSecret,
  type Problem,
  reporting,
  type Situation,
  startNode,
} from "./problems.ts";
import { findOverQuota } from "./space.ts";

// The problems of one member.

function explainMove({ peerUrls, detail }: StoredAgent): string {
  return `it reports from a new address, ${peerUrls}. Its agent said: ${detail}`;
}

function explainAbsence({ agent, moved, name }: JudgedMember, { cluster, now }: Situation): string {
  if (moved) return explainMove(moved);
  if (!agent) return "it was added and has never started";
  if (isDefragmenting(agent, now)) return agent.detail;
  if (agent.empty) return "its agent has found no data and no snapshot";
  const sign =
    agent.runningAt === null
      ? "its etcd does not answer"
      : `its last sign of life was at ${iso(agent.runningAt)}`;
  const drain = activeDrain(cluster, now);
  if (drain?.name === name) return `${sign}. It is drained until ${iso(drain.until)}`;
  return agent.runningAt !== agent.seenAt && agent.detail
    ? `${sign}. Its agent said: ${agent.detail}`
    : sign;
}

const hasQuorum = onceEach((situation: Situation) => findLostQuorum(situation).length === 0);

const hasHeardAgent = ({ agent, moved }: JudgedMember, now: number): boolean =>
  !!moved || (!!agent && isHeard(agent, now));

/** Nothing where its agent runs already, so that the cause is on that machine. */
function howToRevive(member: JudgedMember, situation: Situation): Advice | undefined {
  const { cluster, now } = situation;
  const { agent } = member;
  const name = nameOf(member);
  if (hasHeardAgent(member, now)) return undefined;
  const canHeal = hasQuorum(situation) && !activeDrain(cluster, now);
  const zone = agent?.zone;
  const instead = `, or on a new machine${zone ? " in its zone" : ""} that replaces it`;
  return startNode(situation, `on ${name} again, ${asItWas}${canHeal ? instead : ""}`, { zone });
}

function findStateProblems(situation: Situation): Problem[] {
  return situation.members.flatMap((member) => {
    const { state, agent, moved, absence } = member;
    const name = nameOf(member);
    const cause = (): string => absence?.cause ?? explainAbsence(member, situation);
    switch (state) {
      case "dead": {
        const next = absence?.advice ?? howToRevive(member, situation);
        return aboutNode("member-dead", name, `is dead: ${cause()}`, next);
      }
      case "late": {
        const how = hasHeardAgent(member, situation.now) ? "does not serve" : "is silent";
        return aboutNode("member-silent", name, `${how}: ${cause()}`, absence?.advice);
      }
      case "crash-looping":
        return aboutNode("member-crash-looping", name, `keeps crashing: ${agent?.crash}`);
      case "no-leader":
        return aboutNode(
          "member-without-leader",
          name,
          `runs, but is not in touch with a leader${moved ? `: ${explainMove(moved)}` : ""}`,
        );
      default:
        return [];
    }
  });
}

/** When a learner counts as stuck: once it has been one for as long as a member may be silent. */
export function stuckTime(
  { id, agent }: JudgedMember,
  { roster, agents }: Cluster,
): number | undefined {
  const [since, patience] = [roster?.learnersSince?.[id], (agent ?? agents[0])?.deadAfter];
  return since === undefined || patience === undefined ? undefined : since + patience;
}

function findStuckLearners({ members, cluster, now }: Situation): Problem[] {
  return members
    .filter((member) => now >= (stuckTime(member, cluster) ?? Number.POSITIVE_INFINITY))
    .map((member) => {
      const since = iso(cluster.roster?.learnersSince?.[member.id] ?? now);
      const name = nameOf(member);
      const next = member.agent
        ? undefined
        : {
            next: `muster leave "$URL" --name ${quote(member.id)}`,
            note: "to remove it, or start etcd there",
          };
      return aboutNode(
        "learner-stuck",
        name,
        `has been a learner since ${since}, and no other node can join meanwhile`,
        next,
      );
    });
}

function findFullDbs(situation: Situation): Problem[] {
  const live = situation.probed?.cluster;
  // That problem says more, and its fix is for every member.
  if (live && findOverQuota(live).length > 0) return [];
  return reporting(situation)
    .filter(({ vitals }) => isNearQuota(vitals))
    .map(({ name, clientUrls, vitals, agent }) => {
      const sizes = `has a db of ${formatBytes(vitals.dbSize)}, and takes no writes from ${formatBytes(vitals.dbQuota)}`;
      if (!agent?.upkeep) {
        const defrag = `${hasSecret(situation) ? "muster " : ""}etcdctl --endpoints=${quote(clientUrls[0] ?? "")} defrag`;
        const note = "after a compaction; or raise --quota-backend-bytes";
        return aboutNode("db-near-quota", name, sizes, { next: defrag, note });
      }
      // Defragmenting by hand would pass by the agent's care for old patches.
      const { obstacle } = agent.upkeep;
      const more = obstacle
        ? `Its agent says that ${obstacle}`
        : `If its agent cannot make it smaller, the keys need more room. ${adviseLargerQuota(vitals.dbSize)}`;
      const drain = {
        next: `muster drain "$URL" --name ${quote(name)}`,
        note: "before each restart",
      };
      return aboutNode(
        "db-near-quota",
        name,
        `${sizes}. ${more}`,
        obstacle ? { next: askDoctor } : drain,
      );
    });
}

/** What is wrong with single members. */
export function findMemberProblems(situation: Situation): Problem[] {
  return [findStateProblems, findStuckLearners, findFullDbs].flatMap((find) => find(situation));
}
