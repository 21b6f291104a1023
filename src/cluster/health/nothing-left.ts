import { indexPeers, type Peer } from "../../etcd/peer.ts";
import { spokenList } from "../../text/list.ts";
import { isHeard } from "../agents/agent.ts";
import { nameOf } from "./members.ts";
import { clusterSettings } from "./node-flags.ts";
import { askDoctor, type Problem, type Situation } from "./problems.ts";

const reset = "muster token reset --force";

const namesIn = (nodes: readonly Peer[]): string =>
  spokenList([...new Set(nodes.map(({ name }) => name))]);

/** Where data may still be, although no running agent has any. */
function findDoubts({ members, cluster, now }: Situation): string[] {
  const heard = cluster.agents.filter((agent) => isHeard(agent, now));
  const findHeard = indexPeers(heard);
  const named = members.map((member) => ({ ...member, name: nameOf(member) }));
  // A new machine may have the name or the address of one that is only switched off.
  const silent = [...named, ...cluster.agents, ...cluster.left, ...cluster.strays].filter(
    (node) => !findHeard(node),
  );
  const holders = heard.filter(({ empty }) => empty?.hasDataNearby);
  const { snapshotTo = "off" } = clusterSettings(members);
  const hadStore = snapshotTo !== "off" || heard.some(({ empty }) => empty?.hasStore);
  return [
    silent.length > 0 &&
      `The former disks of ${namesIn(silent)} may still have both: start the agents on them`,
    holders.length > 0 &&
      `Data is still on ${namesIn(holders)}, in a wipe's folder or another near the data dir: check --data-dir`,
    hadStore &&
      "Snapshots went to a --snapshot-to: check that the agents have the cluster's, and that it is mounted",
  ].filter((doubt) => doubt !== false);
}

/**
 * The lost quorum of a cluster whose running agents have nothing to recover from. This is the one
 * place that advises a reset. It first says where data may still be, and gives the command as `next` only if it knows of no such place.
 */
export function findNothingLeft(situation: Situation): Problem | undefined {
  const { cluster, now } = situation;
  const heard = cluster.agents.filter((agent) => isHeard(agent, now));
  const areEmpty = heard.every(({ empty, activity }) => empty && activity === "no-quorum");
  if (heard.length === 0 || !areEmpty || cluster.strays.some((stray) => isHeard(stray, now)))
    return undefined;
  const doubts = findDoubts(situation);
  const message = [
    "No running agent has data or a snapshot",
    ...doubts,
    "A volume that is not mounted yet looks the same, as does a wrong --data-dir",
    `Only if every copy is gone for good, \`${reset}\` has the agents form an empty cluster`,
  ].join(". ");
  const startOver = {
    next: `${reset} "$URL" --key "$KEY"`,
    note: "only if every copy is gone for good",
  };
  return {
    code: "no-quorum",
    message,
    isNothingLeft: true,
    ...(doubts.length > 0 ? { next: askDoctor } : startOver),
  };
}
