import { type ListedNode, presentMembers } from "../../api/present-members.ts";
import type { Effect } from "../../api/preview.ts";
import type { MemberView } from "../../api/token-view.ts";
import { hasSignedOff, isHeard, type StoredAgent } from "../../cluster/agents/agent.ts";
import { indexPeers, urlTest } from "../../etcd/peer.ts";
import { about, type Change, type Consequences, type Standing, when } from "./change.ts";

// test/e2e/console-orders.test.ts holds real agents and real etcd to each of these statements.

/** A token's nodes, by what they are doing. */
interface Nodes {
  /** Agents with no data: they wait for the token to fill, stand by, or have lost their disk. */
  blankAgents: StoredAgent[];
  /** Registered on a token that never filled, and not by one of those agents. */
  waiting: MemberView[];
  stopped: MemberView[];
  /** Of a formed cluster, but for those agents. */
  members: ListedNode[];
  /** Whether agents watch over the token's cluster. */
  isHealed: boolean;
}

/** An agent that refuses to go on, or has left, has exited. One in a recovery names no member, whatever it holds. */
function isBlank({ memberId, runningAt, seenAt, activity }: StoredAgent): boolean {
  return !memberId && runningAt !== seenAt && !["refuse", "left", "recover"].includes(activity);
}

function sortNodes({ before: { records, view }, now }: Change): Nodes {
  const heard = records.cluster.agents.filter(
    (agent) => !view.endedAt && isHeard(agent, now) && !hasSignedOff(agent),
  );
  const blankAgents = heard.filter(isBlank);
  if (view.completedAt) {
    const hasData = urlTest(heard.filter((agent) => !isBlank(agent)));
    const hasNone = urlTest(blankAgents);
    const members = presentMembers(view).filter((member) => hasData(member) || !hasNone(member));
    const isHealed = !view.endedAt && view.agents.some(({ isLive }) => isLive);
    return { blankAgents, waiting: [], stopped: [], members, isHealed };
  }
  const agentOf = indexPeers(heard);
  const others = view.members.filter((member) => !agentOf(member));
  const waits = ({ isWaiting }: MemberView): boolean => !view.endedAt && isWaiting !== false;
  return {
    blankAgents,
    members: [],
    waiting: others.filter(waits),
    stopped: others.filter((member) => !waits(member)),
    isHealed: false,
  };
}

/** An effect on nodes that wait. The service can only count those of one address, so it may not know that they do. */
function aboutWaiting(some: readonly MemberView[], code: Effect["code"], fate: string): Effect[] {
  const doubt = some.every(({ isWaiting }) => isWaiting) ? "" : "If still waiting, ";
  return about(some, code, (who) => `${doubt}${who} will ${fate}.`);
}

/** What becomes of a formed cluster's nodes, and of those from earlier ones, by the diagnosis afterwards. */
function effectsOnData(
  { diagnose }: Change,
  after: Standing,
  { members, blankAgents }: Nodes,
): Effect[] {
  const names = new Set(members.map(({ name }) => name));
  const blank = new Set(blankAgents.map(({ name }) => name));
  const stale = diagnose(after.records).nodes.filter(
    ({ verdict }) => verdict === "backup-then-wipe",
  );
  return [
    ...about(
      stale.filter(({ name }) => names.has(name ?? "")),
      "must-wipe",
      (who) =>
        `The new cluster starts empty. To join it, ${who} must first be stopped, backed up and wiped.`,
    ),
    ...about(
      members,
      "cluster-runs-on",
      (who) =>
        `Nothing is stopped or erased: if still running, ${who} will run on in the old cluster.`,
    ),
    ...about(
      stale.filter(({ name }) => !names.has(name ?? "") && !blank.has(name ?? "")),
      "still-must-wipe",
      (who) =>
        `${who} must still be wiped: that data is from an earlier cluster, and this does not change it.`,
    ),
  ];
}

/** In an outage, starting over looks like the cure. */
export function dangerOfGivingUp({ before: { view } }: Change): Effect[] {
  return when(
    !view.endedAt && view.health.status === "down",
    "cluster-down",
    "The cluster seems to be down, and this will not bring it back. To keep its data, leave the token as it is: start the stopped members, or run `muster recover`.",
  );
}

/** What a reset or a rotation does to the nodes. */
export function effectsOfRestart(change: Change, after: Standing): Effect[] {
  const nodes = sortNodes(change);
  const { blankAgents, waiting, stopped, isHealed } = nodes;
  const { view } = change.before;
  const isSameUrl = after.view.token === view.token;
  const again = `started again${isSameUrl ? "" : " with the new URL"}, with no wipe`;
  const foundsAtOnce =
    blankAgents.length >= after.view.size
      ? ` That fills the token, so ${view.completedAt ? "a second, empty" : "the new"} cluster forms at once.`
      : "";
  return [
    ...effectsOnData(change, after, nodes),
    ...(isSameUrl
      ? about(
          blankAgents,
          "agents-register",
          (who) =>
            `On ${who}, the agent will register by itself within seconds, as a founder.${foundsAtOnce} To keep a node out, stop its agent first.`,
        )
      : about(
          blankAgents,
          "agents-exit",
          (who) => `On ${who}, the agent will exit, and must be ${again}.`,
        )),
    ...aboutWaiting(waiting, "etcd-exits", `stop waiting and exit, and must be ${again}`),
    ...about(
      stopped,
      "never-booted",
      (who) => `${who} registered but never booted, and can be ${again}.`,
    ),
    ...when(
      isHealed,
      "healing-ends",
      `The old cluster's agents will no longer grow or heal it${isSameUrl ? ", or start a member again once it has stopped" : ""}.`,
    ),
  ];
}

/** What a deletion does to the nodes. */
export function consequencesOfDeletion(change: Change): Consequences {
  const { blankAgents, waiting, members, isHealed } = sortNodes(change);
  const { view } = change.before;
  return {
    effects: [
      ...about(blankAgents, "agents-exit", (who) => `On ${who}, the agent will exit.`),
      ...aboutWaiting(waiting, "etcd-exits", "stop waiting and exit"),
      ...about(
        view.endedAt ? [] : members,
        "cluster-runs-on",
        (who) => `If still running, ${who} will run on, and can restart without the token.`,
      ),
    ],
    dangers: about(
      isHealed ? view.agents.filter(({ isLive }) => isLive) : [],
      "healing-ends",
      (who) =>
        `Without this token, the agents of ${who} no longer grow or heal their cluster, and a node with an empty disk cannot start. To restore that, make a token, record the cluster with \`muster token adopt\`, and give the agents its URL.`,
    ),
  };
}

/** What the removal of an entry does to its node, and to those that wait beside it. */
export function consequencesOfRemoval(change: Change, entry: MemberView): Consequences {
  const { view, records } = change.before;
  const { name, key } = entry;
  const removed = `The entry of ${name} (${entry.peerUrls.join(", ")}) is removed`;
  if (view.overflow.includes(entry))
    return {
      effects: when(true, "entry-removed", `${removed}. No member is affected.`),
      dangers: [],
    };
  if (view.completedAt) {
    return {
      effects: when(true, "entry-removed", `${removed}.`),
      dangers: when(
        true,
        "entry-of-founder",
        `The token has filled. This does not take ${name} out of the cluster, and frees no slot: use \`muster leave\` for that.`,
      ),
    };
  }
  const { blankAgents, waiting } = sortNodes(change);
  const agent = indexPeers(blankAgents)(entry);
  // v3 discovery has no way to make a waiting node count again.
  const v3Keys = new Set(
    records.token.entries.filter(({ protocol }) => protocol === "v3").map(({ key }) => key),
  );
  const exiting = waiting.filter((each) => v3Keys.has(each.key ?? ""));
  const waitingOn = waiting.filter((each) => !v3Keys.has(each.key ?? ""));
  return {
    effects: [
      ...when(
        true,
        "entry-removed",
        agent
          ? `${removed}.`
          : `${removed}, and its slot is free. The node can register again, with no wipe.`,
      ),
      ...about(
        agent ? [agent] : [],
        "agents-register",
        (who) =>
          `On ${who}, the agent will register by itself within seconds, and take the slot again. To keep the node out, stop its agent first.`,
      ),
      ...aboutWaiting(
        exiting,
        "etcd-exits",
        "stop waiting and exit, as etcd does in v3 discovery at any removal, and can be started again with no wipe",
      ),
      ...aboutWaiting(
        waitingOn.filter((each) => each.key !== key),
        "etcd-waits-on",
        "go on waiting",
      ),
    ],
    dangers: about(
      waitingOn.filter((each) => each.key === key),
      "still-waiting",
      (who) =>
        `The node ${who} ${entry.isWaiting ? "is still" : "may still be"} waiting. Stop it first: it is never told, so it waits on and does not register again. If another node takes its name, both boot as that member.`,
    ),
  };
}
