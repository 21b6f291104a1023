import { spokenList } from "../../text/list.ts";
import { sh, variable } from "../../text/shell.ts";
import { isHeard, type StoredAgent } from "../agents/agent.ts";
import { type JudgedMember, nameOf } from "./members.ts";
import { clusterSettings, settingsOf } from "./node-flags.ts";
import { onceEach } from "./once.ts";
import {
  aboutNode,
  asItWas,
  type Notice,
  type Problem,
  type Situation,
  startNode,
} from "./problems.ts";

// What is wrong with a cluster's snapshots, and what an operator should know of them.

const saveAgain = { next: 'muster snapshot save "$URL"', note: "once that is mended" };

/** Stands for a store that the reader must fill in. */
export const storeFromShell: string = sh`--snapshot-to ${variable("STORE")}`.code;

function agentsWithStore({ members, now }: Situation): StoredAgent[] {
  return members.flatMap(({ agent }) => (agent?.snapshots && isHeard(agent, now) ? agent : []));
}

/**
 * Nobody has asked for the default folder, and a cluster may be unable to use it from the day of an upgrade.
 * So its failure is a problem only once that has ended the cluster's backups.
 */
function isProblem({ snapshots }: StoredAgent, situation: Situation): boolean {
  return !snapshots?.isLocal || haveEnded(situation);
}

const haveEnded = onceEach(({ members, cluster }: Situation): boolean => {
  const works = ({ agent }: JudgedMember): boolean =>
    agent?.snapshots !== undefined && !agent.snapshots.failure;
  return cluster.lastSnapshot !== undefined && !members.some(works);
});

/** The members that cannot take a snapshot, where that makes the cluster degraded. */
export function findFailedSnapshots(situation: Situation): Problem[] {
  return agentsWithStore(situation).flatMap((agent) => {
    const { failure } = agent.snapshots ?? {};
    return failure && isProblem(agent, situation)
      ? aboutNode("snapshot-failing", agent.name, `cannot take a snapshot: ${failure}`, saveAgain)
      : [];
  });
}

/** Members that share a store tell of the same one. */
function findDamaged(situation: Situation): Notice[] {
  const finders = new Map(
    agentsWithStore(situation).map((each) => [each.snapshots?.damaged, each]),
  );
  return [...finders].flatMap(([snapshot, { name }]): Notice[] => {
    if (snapshot === undefined) return [];
    const message = `${name} has the damaged snapshot ${snapshot} in its store, and does not count it. Look for a fault in that disk or bucket, and then delete the file`;
    const [next, note] = ['muster snapshot verify "$URL"', "to prove that the newest one restores"];
    return [{ code: "snapshot-damaged", member: name, message, next, note }];
  });
}

function findSkipped(situation: Situation): Notice[] {
  return agentsWithStore(situation).flatMap((agent): Notice[] => {
    const { name, snapshots: { failure } = {} } = agent;
    if (!failure || isProblem(agent, situation)) return [];
    const message = `${name} takes no snapshots: ${failure}`;
    return [{ code: "snapshots-skipped", member: name, message, ...saveAgain }];
  });
}

function findLocalOnly(situation: Situation): Notice[] {
  const stores = situation.members.flatMap(({ agent }) => agent?.snapshots ?? []);
  if (!stores.every(({ isLocal }) => isLocal) || stores.every(({ failure }) => failure)) return [];
  return [
    {
      code: "snapshots-local-only",
      message:
        "Snapshots are kept only beside each member's data dir, and are lost with the machines or containers. Give the agents a store elsewhere: s3://BUCKET/PREFIX, or a shared folder. Where the agent is installed, give these flags to `muster install`",
      ...startNode(situation, `on each node in turn, in place of its agent, ${asItWas}`, {
        flags: storeFromShell,
        settings: { snapshotTo: undefined },
      }),
    },
  ];
}

/** It names no store, as the read URL shows it too. */
function findDisagreement(situation: Situation): Notice[] {
  const { members } = situation;
  const { snapshotTo: usual } = clusterSettings(members);
  const told = members.filter(settingsOf);
  const odd = told.filter((member) => settingsOf(member)?.snapshotTo !== usual);
  if (odd.length === 0) return [];
  const describe = (member: JudgedMember): string => {
    const { snapshotTo } = settingsOf(member) ?? {};
    const named = snapshotTo === "off" ? "has them off" : "has another store";
    return `${nameOf(member)} ${snapshotTo === undefined ? "has no --snapshot-to" : named}`;
  };
  const others = told.filter((member) => settingsOf(member)?.snapshotTo === usual).map(nameOf);
  return [
    {
      code: "snapshot-stores-differ",
      message: `The members disagree about where snapshots go, so they may end when one is replaced. Unlike ${spokenList(others)}, ${spokenList(odd.map(describe))}`,
      ...startNode(
        situation,
        `on ${spokenList(odd.map(nameOf))}, in place of its agent, ${asItWas}`,
      ),
    },
  ];
}

/** The notices about snapshots. */
export function findSnapshotNotices(situation: Situation): Notice[] {
  return [findDamaged, findSkipped, findDisagreement, findLocalOnly].flatMap((find) =>
    find(situation),
  );
}
