import { relateLife } from "../../discovery/life-id.ts";
import { sharesUrl } from "../../etcd/peer.ts";
import type { Decision, Facts, StoppedFacts } from "../facts.ts";
import { WipedMembers } from "../observe/wiped-members.ts";
import { decide } from "./decide.ts";

/** The folder that lacks its part of a member's data, as one does whose volume is not mounted. */
function emptyFolderOf({ node, dir }: StoppedFacts): string | undefined {
  if (node.walDir && !dir.hasMember) return node.dataDir;
  return dir.hasWal ? undefined : (node.walDir ?? node.dataDir);
}

/**
 * Whether a founder's etcd was started on this very dir, and got nowhere. Its record has the cluster's id
 * only from then on. An earlier one is no proof, as the volume may have been mounted over it since.
 */
function hasFailedToFoundHere({ node, dir, record, view }: StoppedFacts): boolean {
  if (!record?.clusterId || !view || (node.walDir && dir.db)) return false;
  return relateLife(record, view) === "current";
}

/** Whether a decision takes missing data for lost. A node that is new to the cluster has lost none. */
function restsOnLoss(decision: Decision, facts: StoppedFacts, hasSeenForming: boolean): boolean {
  const { node, dir } = facts;
  switch (decision.kind) {
    case "replace":
      return decision.member !== undefined && sharesUrl(decision.member, node);
    case "found":
      return !hasSeenForming && !hasFailedToFoundHere(facts);
    case "start":
    case "update-url":
    case "archive":
    case "refuse":
      // Of the db and a separate WAL, only one is there.
      return node.walDir !== undefined && (dir.hasWal || dir.db !== null);
    default:
      return false;
  }
}

function makesOrMovesData(decision: Decision): boolean {
  return decision.kind === "recover"
    ? decision.step === "install" || decision.step === "give-way"
    : ["found", "join", "archive"].includes(decision.kind);
}

/** How a node's data stands, since its etcd last ran. */
type DataState =
  | { kind: "present" }
  /** `foundingLife`: the life in which the node would have founded but for the wait, which must not cost it the grace. */
  | { kind: "missing"; since: number; foundingLife?: number | undefined }
  /** The agent has itself made or moved data, so neither its lack nor its coming tells of a volume. */
  | { kind: "changed-by-agent" };

/** A volume that mounts late looks like a lost disk. So data must be missing for `--dead-after` before the agent acts on its loss. */
export class MountWait {
  readonly #wiped = new WipedMembers();
  #data: DataState = { kind: "present" };
  /** Since etcd last served. No founder has booted before its token is full. */
  #hasSeenForming = false;

  /** Whether data has come that this agent did not make. The node's name and address may be in it. */
  hasAppeared(facts: Facts): boolean {
    return this.#data.kind === "missing" && facts.state === "stopped" && !emptyFolderOf(facts);
  }

  /** As `decide`, but a wait in place of a step that it is too early for. */
  async decide(facts: Facts): Promise<Decision> {
    if (facts.state === "running") {
      this.#data = { kind: "present" };
      this.#hasSeenForming &&= !facts.isServing;
      return decide(facts);
    }
    const { view, node } = facts;
    const folder = emptyFolderOf(facts);
    if (folder && this.#data.kind === "present")
      this.#data = { kind: "missing", since: performance.now() };
    const missing = this.#data.kind === "missing" ? this.#data : undefined;
    this.#hasSeenForming ||= view !== null && view.state !== "complete";
    const decision = decide(
      view && view.life === missing?.foundingLife
        ? { ...facts, view: { ...view, inGrace: true } }
        : facts,
    );
    const isTooEarly =
      missing !== undefined &&
      performance.now() - missing.since < node.deadAfter &&
      restsOnLoss(decision, facts, this.#hasSeenForming) &&
      !(await this.#wasWiped(decision, node.dataDir));
    if (missing)
      missing.foundingLife = isTooEarly && decision.kind === "found" ? view?.life : undefined;
    if (isTooEarly)
      return {
        kind: "wait",
        awaits: "volume",
        reason: `this node's data is not in ${folder}. Its volume may be mounted late, so the data counts as lost only after ${node.deadAfter / 1000}s (--dead-after)`,
      };
    if (makesOrMovesData(decision)) this.#data = { kind: "changed-by-agent" };
    return decision;
  }

  /** Data that was moved aside is not on its way. */
  async #wasWiped(decision: Decision, dataDir: string): Promise<boolean> {
    const member = decision.kind === "replace" ? decision.member : undefined;
    return member !== undefined && this.#wiped.includes(dataDir, member.id);
  }
}
