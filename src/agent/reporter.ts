import { ServiceError } from "../api/client.ts";
import type { TokenView } from "../api/token-view.ts";
import type { Heartbeat } from "../tokens/agents.ts";
import type { Decision, ServiceAnswer } from "./facts.ts";
import { type NodeSettings, tokenClientOf } from "./node.ts";

/** Sends a node's heartbeats, and keeps what the service last said. */
export class Reporter {
  /** One lost heartbeat must not make the agent forget where the cluster is. */
  lastView: TokenView | null = null;
  /** Why the last registration was refused. */
  refusal: string | null = null;

  /** Tells the service of the last decision. Without one, as in a dry run, it only looks. A failure is part of the answer. */
  async send(
    node: NodeSettings,
    last: Decision | null,
    extra: Partial<Heartbeat>,
  ): Promise<ServiceAnswer> {
    const { name, peerUrls, clientUrls, deadAfter } = node;
    const client = tokenClientOf(node);
    try {
      if (!last) return { view: await client.show(), failure: null };
      const told = {
        activity: last.kind,
        detail: last.reason.slice(0, 1024),
        isRunning: false,
        ...extra,
      };
      const view = await client.sendHeartbeat({ name, peerUrls, clientUrls, deadAfter, ...told });
      this.lastView = view;
      if (extra.register !== undefined) this.refusal = view.refusal;
      return { view, failure: null };
    } catch (error) {
      const isMissing = error instanceof ServiceError && error.code === "token-not-found";
      return { view: null, failure: { isMissing, message: (error as Error).message } };
    }
  }
}
