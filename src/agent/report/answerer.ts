import type { Logger } from "pino";
import { isAway } from "../../api/client.ts";
import type { OpenInquiry } from "../../api/recovery-view.ts";
import { type Answer, inquiryKinds } from "../../cluster/recovery/inquiry.ts";
import type { ClusterMember } from "../../etcd/member.ts";
import { isSamePeer } from "../../etcd/peer.ts";
import { keepTrying } from "../../operations/keep-trying.ts";
import type { Facts } from "../facts.ts";
import { readHoldings } from "../recovery/holdings.ts";
import { tokenClientOf } from "../settings/node.ts";
import type { SnapshotTaker } from "../snapshots/taker.ts";
import { SnapshotVerifier } from "../snapshots/verifier.ts";
import { short } from "./short.ts";

/** What answers are made with. */
export interface AnswererOptions {
  etcdPath: string;
  snapshots: SnapshotTaker | undefined;
  log: Logger;
  signal: AbortSignal;
}

// Long enough for the service to restart.
const deliveryTime = 60_000;

/** Answers the questions that commands leave on the token, beside the agent's turns and one of a kind at a time. */
export class Answerer {
  readonly #options: AnswererOptions;
  readonly #verifier: SnapshotVerifier;
  readonly #taken = new Map<string, { askedAt: number; isBusy: boolean }>();

  constructor(options: AnswererOptions) {
    this.#options = options;
    this.#verifier = new SnapshotVerifier(options.etcdPath, options.signal);
  }

  /** `members` are those that the agent has last seen. */
  takeUp(facts: Facts, members: readonly ClusterMember[]): void {
    for (const inquiry of facts.view?.inquiries ?? []) {
      const { kind, askedAt, to } = inquiry;
      // A later service may ask what this agent cannot answer.
      if (!inquiryKinds.some((known) => known === kind)) continue;
      const last = this.#taken.get(kind);
      if (last?.isBusy || last?.askedAt === askedAt || (to && !isSamePeer(to, facts.node)))
        continue;
      const taken = { askedAt, isBusy: true };
      this.#taken.set(kind, taken);
      this.#answer(inquiry, facts, members)
        .catch((error: Error) =>
          this.#options.log.warn(`an answer was not delivered: ${error.message}`),
        )
        .finally(() => {
          taken.isBusy = false;
        });
    }
  }

  async #answer(
    inquiry: OpenInquiry,
    facts: Facts,
    members: readonly ClusterMember[],
  ): Promise<void> {
    const { node } = facts;
    const content = await this.#find(inquiry, facts, members).catch((error: Error) => ({
      failure: short(error.message),
    }));
    const answer = { name: node.name, peerUrls: node.peerUrls, ...content };
    await keepTrying(deliveryTime, () => tokenClientOf(node).answer(inquiry, answer), {
      signal: this.#options.signal,
      mayRetry: isAway,
    });
  }

  async #find(
    { kind, named, outside }: OpenInquiry,
    facts: Facts,
    seen: readonly ClusterMember[],
  ): Promise<Partial<Answer>> {
    const { etcdPath, snapshots } = this.#options;
    const { node, view, clusterId, survey } = facts;
    if (kind === "verify") {
      const { damage, ...verdict } = await this.#verifier.verify(node, named ?? "");
      if (damage) snapshots?.lookAgain();
      return { verdict: { ...verdict, damage: damage && short(damage) } };
    }
    if (kind === "snapshot" || !view) {
      const snapshot = await snapshots?.takeNow();
      return snapshot ? { snapshot } : { failure: "it does not serve, or has --snapshot-to off" };
    }
    const members = [...seen, ...survey.probes.flatMap((probe) => probe.members)];
    return {
      holdings: await readHoldings({
        node,
        view,
        clusterId,
        members,
        survey,
        etcdPath,
        named,
        outside,
      }),
    };
  }
}
