import { relateLife } from "../../discovery/life-id.ts";
import { sharesUrl } from "../../etcd/peer.ts";
import type { Decision, Facts, StoppedFacts } from "../facts.ts";
import { WipedMembers } from "../observe/wiped-members.ts";
import { decide } from "./decide.ts";

/** How the reason for this wait begins. */
export const missingData = "this node's data is not in";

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

/** A volume that mounts late looks like a lost disk. So data must be missing for `--dead-after` before the agent acts on its loss. */
export class MountWait {
  /** Data has come that this agent did not make. The node's name and address may be in it. */
  hasAppeared = false;
  readonly #wiped = new WipedMembers();
  #emptySince: number | undefined;
  /** Since etcd last ran, the agent has itself made or moved data. */
  #isOwnDoing = false;
  /** Since etcd last served. No founder has booted before its token is full. */
  #hasSeenForming = false;
  /** The life in which it would have founded but for the wait, which must not cost it the grace. */
  #foundingLife: number | undefined;

  /** As `decide`, but a wait in place of a step that it is too early for. */
  async decide(facts: Facts): Promise<Decision> {
    if (facts.state === "running") {
      this.#emptySince = undefined;
      this.#isOwnDoing = false;
      this.#hasSeenForming &&= !facts.isServing;
      return decide(facts);
    }
    const folder = emptyFolderOf(facts);
    this.hasAppeared = !folder && this.#emptySince !== undefined && !this.#isOwnDoing;
    this.#emptySince = folder ? (this.#emptySince ?? performance.now()) : undefined;
    const { view, node } = facts;
    this.#hasSeenForming ||= view !== null && view.state !== "complete";
    const decision = decide(
      view && view.life === this.#foundingLife
        ? { ...facts, view: { ...view, inGrace: true } }
        : facts,
    );
    const isTooEarly =
      this.#emptySince !== undefined &&
      performance.now() - this.#emptySince < node.deadAfter &&
      !this.#isOwnDoing &&
      restsOnLoss(decision, facts, this.#hasSeenForming) &&
      !(await this.#wasWiped(decision, node.dataDir));
    this.#foundingLife = isTooEarly && decision.kind === "found" ? view?.life : undefined;
    this.#isOwnDoing ||= !isTooEarly && makesOrMovesData(decision);
    if (!isTooEarly) return decision;
    return {
      kind: "wait",
      reason: `${missingData} ${folder}. Its volume may be mounted late, so the data counts as lost only after ${node.deadAfter / 1000}s (--dead-after)`,
    };
  }

  /** Data that was moved aside is not on its way. */
  async #wasWiped(decision: Decision, dataDir: string): Promise<boolean> {
    const member = decision.kind === "replace" ? decision.member : undefined;
    return member !== undefined && this.#wiped.includes(dataDir, member.id);
  }
}
