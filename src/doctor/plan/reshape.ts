import type { LiveCluster } from "../../etcd/live/survey.ts";
import type { ClusterMember } from "../../etcd/member.ts";
import { sameUrls, sharesUrl } from "../../etcd/peer.ts";
import { verifyStep } from "./checks.ts";
import { handOverStep, joinSteps, promoteSteps, removeStep } from "./member-steps.ts";
import { type Context, type Node, type PlanStep, Unplannable } from "./model.ts";
import { emptyStep, retireStep, stopStep } from "./node-steps.ts";
import { checkDistinct, namesOf, nodeOf } from "./nodes.ts";
import { preflightStep } from "./preflight.ts";
import { isUp, quorumOf } from "./quorum.ts";
import { withAdoption } from "./token-steps.ts";

/** A change of members. */
export interface Change {
  /** Members that go before any node is added, in this order. */
  first: readonly ClusterMember[];
  /** One that is at a learner's peer URL takes up that learner's join. */
  added: readonly Node[];
  last: readonly ClusterMember[];
}

/** A member as the steps so far have left it. */
interface Seat {
  node: Node;
  id?: string;
  isVoter: boolean;
  isRunning: boolean;
}

const runningVoters = (seats: readonly Seat[]): Node[] =>
  seats.filter(({ isVoter, isRunning }) => isVoter && isRunning).map(({ node }) => node);

function checkQuorumRemains(member: ClusterMember, rest: readonly Seat[]): void {
  const voters = rest.filter(({ isVoter }) => isVoter);
  if (voters.length === 0)
    throw new Unplannable(
      `${member.name} is the last voter: add another first, with \`muster plan scale --add\``,
    );
  const running = runningVoters(rest).length;
  if (running >= quorumOf(voters.length)) return;
  const down = voters.filter(({ isRunning }) => !isRunning).map(({ node }) => node);
  throw new Unplannable(
    `without ${namesOf([member])}, only ${running} of ${voters.length} voters would run, which loses quorum. First start ${namesOf(down)}, or use \`muster plan replace\` or \`muster plan scale --remove\` there`,
  );
}

function checkCanJoin(node: Node, others: readonly Seat[]): void {
  checkDistinct([...others.map((seat) => seat.node), node]);
  const blocker = others.find(({ isVoter, isRunning }) => !isVoter || !isRunning);
  if (!blocker) return;
  throw new Unplannable(
    blocker.isVoter
      ? `etcd adds no member while ${blocker.node.name} is down. Start it, or drop it with \`muster plan scale --remove\`, or use \`muster plan replace\` on it`
      : `the learner ${blocker.node.name} is in the way. Finish its join with \`muster plan scale --add\`, or drop it with \`muster plan scale --remove\``,
  );
}

/** The steps of a change, one member at a time. It refuses if any of them would be unsafe. */
export function reshapeSteps(
  context: Context,
  cluster: LiveCluster,
  { first, added, last }: Change,
): PlanStep[] {
  let seats = cluster.members.map(
    (member): Seat => ({
      node: nodeOf(member),
      id: member.id,
      isVoter: !member.isLearner,
      isRunning: isUp(cluster, member),
    }),
  );
  const remove = (member: ClusterMember): PlanStep[] => {
    seats = seats.filter(({ id }) => id !== member.id);
    checkQuorumRemains(member, seats);
    const staying = runningVoters(seats);
    const heirsFirst = staying.toSorted((a, b) => Number(isLeaving(a)) - Number(isLeaving(b)));
    const mayLead = isUp(cluster, member) && !member.isLearner;
    const returns = added.some(({ peerUrls }) => sameUrls(peerUrls, member.peerUrls));
    return [
      ...(mayLead ? [handOverStep(context, member, heirsFirst)] : []),
      removeStep(context, member, staying),
      // A member that never started has no name to find its unit by, and nothing to stop.
      ...(returns || !member.name ? [] : [retireStep(context, nodeOf(member))]),
    ];
  };
  const isLeaving = ({ name }: Node): boolean => last.some((member) => member.name === name);
  const add = (node: Node): PlanStep[] => {
    const begun = seats.find(
      (seat) => !seat.isVoter && sameUrls(seat.node.peerUrls, node.peerUrls),
    );
    const others = seats.filter((seat) => seat !== begun);
    checkCanJoin(node, others);
    seats = [...others, { node, isVoter: true, isRunning: true }];
    const voters = runningVoters(others);
    if (begun?.isRunning) return promoteSteps(context, node, voters);
    if (begun && begun.node.clientUrls.length > 0)
      throw new Unplannable(
        `the learner ${begun.node.name} has run and is down: start it, or use \`muster plan replace\``,
      );
    return [
      stopStep(context, node, "Stop etcd, in case it runs."),
      emptyStep(context, node),
      ...joinSteps(context, node, voters),
    ];
  };
  const isListed = (node: Node): boolean =>
    cluster.members.some((member) => member.name === node.name || sharesUrl(member, node));
  const changes = [...first.flatMap(remove), ...added.flatMap(add), ...last.flatMap(remove)];
  const running = runningVoters(seats);
  return withAdoption(context, running, [
    ...added.map((node) =>
      isListed(node) ? preflightStep(context, node) : preflightStep(context, node, "vacant"),
    ),
    ...changes,
    verifyStep(
      context,
      seats.map(({ node }) => node),
      running,
    ),
  ]);
}
