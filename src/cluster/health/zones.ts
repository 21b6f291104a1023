import { votersOf } from "../../etcd/cluster.ts";
import { indexPeers } from "../../etcd/peer.ts";
import { spokenList } from "../../text/list.ts";
import { quote } from "../../text/shell.ts";
import { byName } from "../agents/agent.ts";
import { activeDrain } from "../agents/drain.ts";
import { betterThan, bySpread, costsQuorum, crowding, type Zoned } from "../agents/zones.ts";
import { leftNodes } from "../cluster.ts";
import { isWorking, type JudgedMember } from "./members.ts";
import { type Advice, hasSecret, type Notice, type Situation, startNode } from "./problems.ts";

/** A voter, or a node that could be one. */
interface Place extends Zoned {
  member?: JudgedMember;
  standby?: string;
}

/** One voter leaves. Nobody comes if the cluster is above its size. */
interface Swap {
  goes: Place;
  comes: Place | undefined;
}

function placesOf({ members }: Situation): Place[] {
  return votersOf(members)
    .sort(byName)
    .map((member) => ({ member, zone: member.agent?.zone }));
}

/** The zones in which a new node could be started. */
function knownZones(situation: Situation): Place[] {
  const { standbys, cluster } = situation;
  const zones = [...placesOf(situation), ...standbys].flatMap(({ zone }) => zone ?? []);
  return [...new Set([...zones, ...(cluster.lostZones ?? [])])].sort().map((zone) => ({ zone }));
}

/** The known zone in which one more voter does the most good. */
export function emptiestZone(situation: Situation): string | undefined {
  return bySpread(knownZones(situation), placesOf(situation))[0]?.zone;
}

/** Every member is a voter that serves and has a zone, and nobody is joining, leaving or drained. */
function isSettled({ members, cluster, targetSize, now }: Situation): boolean {
  const findLeft = indexPeers(leftNodes(cluster, now));
  return (
    members.length >= targetSize &&
    !activeDrain(cluster, now) &&
    members.every(
      (member) => !member.isLearner && isWorking(member) && member.agent?.zone && !findLeft(member),
    )
  );
}

/** The swaps after which no zone can cost the quorum, or nothing if there are none. */
function planSwaps(situation: Situation): Swap[] | undefined {
  const { members, targetSize } = situation;
  const zones = knownZones(situation);
  let voters = placesOf(situation);
  let standbys: Place[] = situation.standbys
    .filter(({ canJoin, name }) => canJoin && !members.some((member) => member.name === name))
    .map(({ name, zone }) => ({ standby: name, zone }));
  const swaps: Swap[] = [];
  for (;;) {
    const goes = bySpread(voters, voters).at(-1);
    if (!goes) return undefined;
    if (!costsQuorum(crowding(goes, voters), voters.length)) return swaps;
    const rest = voters.filter((voter) => voter !== goes);
    const [comes] =
      rest.length < targetSize
        ? [standbys, zones].flatMap((places) => betterThan(goes, places, rest))
        : [];
    if (!comes && rest.length < targetSize) return undefined;
    swaps.push({ goes, comes });
    // It goes first, so that one of today's voters is the next to leave.
    voters = comes ? [{ ...comes }, ...rest] : rest;
    standbys = standbys.filter((standby) => standby !== comes);
  }
}

/** A name is another's text, and `muster leave` needs one that is no other member's. */
function wordFor({ id, name }: JudgedMember, { members }: Situation): string {
  const isUnique = members.filter((member) => member.name === name).length === 1;
  return isUnique && quote(name) === name ? name : id;
}

function leaveCommand(leaving: readonly JudgedMember[], situation: Situation): Advice {
  const words = leaving.map((member) => wordFor(member, situation));
  const command =
    words.length === 1
      ? `muster leave "$URL" --name ${words[0]}`
      : `for name in ${words.join(" ")}; do muster leave "$URL" --name "$name" || break; done`;
  return hasSecret(situation)
    ? { next: command, note: "with the cluster's secret in MUSTER_SECRET, or as root on a node" }
    : { next: command };
}

/** The notice that one zone can cost the quorum, where the zones that the cluster knows allow better. */
export function findUnevenZones(situation: Situation): Notice[] {
  const swaps = (isSettled(situation) && planSwaps(situation)) || [];
  const fullest = swaps[0]?.goes;
  if (!fullest) return [];
  const voters = placesOf(situation);
  const notice = (way: string, advice: Advice): Notice[] => {
    const message = `Zone ${fullest.zone} has ${crowding(fullest, voters)} of the ${voters.length} voters, so the cluster takes no writes without it. ${way}`;
    return [{ code: "zones-uneven", message, ...advice }];
  };
  const coming = swaps.flatMap(({ comes }) => comes ?? []);
  const lacking = coming.find(({ standby }) => standby === undefined)?.zone;
  if (lacking !== undefined)
    return notice(
      `It lacks a standby in zone ${lacking}. With that, this notice names the member that should leave`,
      startNode(situation, `on a new machine in zone ${lacking}`, { zone: lacking }),
    );
  const leaving = swaps.flatMap(({ goes }) => goes.member ?? []);
  const heirs = spokenList(coming.map(({ standby, zone }) => `${standby} in zone ${zone}`));
  return notice(
    `Have ${spokenList(leaving.map(({ name }) => name))} leave${coming.length > 0 ? `: ${heirs} can take over` : ""}`,
    leaveCommand(leaving, situation),
  );
}
