import { type EtcdNode, labelOf, namesOf } from "../../etcd/member.ts";
import { type Operation, Unplannable } from "../operation.ts";
import { rebuild, requireForcible } from "../recipes/restore.ts";
import { quorumOf } from "./cluster.ts";
import { type Plan, planOf, type Situation } from "./plan.ts";
import { withAdoption } from "./token.ts";

/** Rebuilds a cluster that has lost quorum around the dir of the member that the operator named. */
export function planRebuild(
  situation: Situation,
  name: string,
  nodes: readonly EtcdNode[],
  isDeclaredLost: boolean,
): Plan {
  const source = requireForcible(situation.dir);
  const { clusterId, memberId, lastTerm, lastIndex, commit } = source.wal;
  const self = source.membership?.members.find(({ id }) => id === memberId);
  if (!self)
    throw new Unplannable(
      `${source.path} does not list itself as a member. If \`etcdctl backup\` made it, use \`muster plan restore --backup-dir\``,
    );
  if (self.name !== name)
    throw new Unplannable(`${source.path} is the dir of ${labelOf(self)}, not of ${name}`);
  const first = nodes.find((node) => node.name === name);
  if (!first)
    throw new Unplannable(`the survivor ${name} must be among the nodes: add it with --node`);
  const quorum = quorumOf(situation);
  const operations = withAdoption(situation, nodes, [
    ...nodes.map(
      (node): Operation => ({ kind: "checkMachine", node, needs: node === first ? ["data"] : [] }),
    ),
    ...rebuild(
      quorum,
      source,
      first,
      nodes.filter((node) => node !== first),
      isDeclaredLost,
    ),
  ]);
  const losses = [
    `Writes that never reached ${name}. Its log ends at term ${lastTerm}, index ${lastIndex}; the best survivor is the voter with the highest term, and then index.`,
  ];
  if (lastIndex > commit)
    losses.push(
      `Possibly the entries after index ${commit}, which it does not know to be committed, even if a client saw them acknowledged.`,
    );
  const notes = [
    "If a majority of the old members can run at their old addresses, even briefly, do that instead: only that keeps every acknowledged write.",
    "The cluster id stays. Old members that start on their old data can form a second cluster under it.",
  ];
  if (quorum.state === "unknown")
    notes.unshift(
      `Quorum is unknown: ${quorum.doubt}. Go on only if you know that those machines are gone, or have stopped etcd on them.`,
    );
  const summary = `Rebuild cluster ${clusterId} from the data dir of ${name}, as ${namesOf(nodes)}. The v2 and v3 keys are kept.`;
  return planOf(situation, summary, operations, { losses, notes });
}
