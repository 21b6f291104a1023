import { hasCode } from "../../api/client.ts";
import type { HeartbeatAnswer } from "../../api/token-view.ts";
import { lateAfter } from "../../cluster/agents/agent.ts";
import type { Heartbeat } from "../../cluster/agents/requests.ts";
import { limits } from "../../discovery/limits.ts";
import { type Decision, type ServiceAnswer, upkeepObstacleOf } from "../facts.ts";
import { type NodeSettings, tokenClientOf } from "../settings/node.ts";
import { PulseSender } from "./pulse-sender.ts";
import { short } from "./short.ts";

// Enough for the longest turn, and for the longest pause after a crash. An agent that hangs must fall silent.
const mostRepeats = { running: 2, stopped: 5 };

function beatOf(node: NodeSettings, last: Decision, extra: Partial<Heartbeat>): Heartbeat {
  const { name, peerUrls, clientUrls, deadAfter, certificate, secretId } = node;
  const upkeepObstacle = upkeepObstacleOf(last);
  return {
    ...{ name, peerUrls, clientUrls, deadAfter, certificate, secretId, isRunning: false },
    metricsUrl: node.metricsUrl,
    zone: node.zone,
    agentVersion: node.agentVersion,
    etcdVersion: node.version ?? undefined,
    shared: node.shared,
    agentKeys: node.serviceAccess.service?.agentKeys.slice(),
    ...extra,
    activity: last.kind,
    detail: short(last.reason),
    obstacle: "isUnfit" in last || last.kind === "refuse" ? short(last.reason) : undefined,
    upkeep: {
      obstacle: upkeepObstacle && short(upkeepObstacle),
      awaitsTurn: last.kind === "supervise" ? last.awaitsTurn : undefined,
    },
    failure: extra.failure && short(extra.failure),
    denial: extra.denial && short(extra.denial),
  };
}

/** Sends a node's heartbeats, and keeps what the service last said. */
export class Reporter {
  /** One lost heartbeat must not make the agent forget where the cluster is. */
  lastView: HeartbeatAnswer | null = null;
  /** The next decision needs none of the view's times, so the last view will do unless the service has news. */
  isAtRest = false;
  /** Why the last registration was refused. */
  refusal: string | null = null;
  /** From `tellUntilNext` to the next heartbeat. */
  isInLongStep = false;
  /** What of the last heartbeat can be said again without looking again. */
  #lasting: Partial<Heartbeat> | undefined;
  #repeatTimer: NodeJS.Timeout | undefined;
  /** The steps of upkeep that the service has not had yet. */
  #steps: string[] = [];
  readonly #pulses = new PulseSender();

  /** Tells the service of the last decision. Without one, as in a dry run, it only looks. A failure is part of the answer. */
  async send(
    node: NodeSettings,
    last: Decision | null,
    extra: Partial<Heartbeat>,
  ): Promise<ServiceAnswer> {
    const client = tokenClientOf(node);
    try {
      if (!last) return { view: await client.show(), failure: null };
      this.isInLongStep = false;
      const { cluster, origin, mark, vitals, register, ...lasting } = extra;
      this.#lasting = { ...lasting, isServing: lasting.isServing ?? false };
      this.#repeatWhileBusy(node, last, mostRepeats[extra.isRunning ? "running" : "stopped"]);
      const steps = this.#steps;
      const beat = beatOf(node, last, { ...extra, ...(steps.length > 0 && { steps }) });
      const view =
        this.isAtRest && this.lastView?.stamp !== undefined
          ? await this.#pulses.send(node, beat, this.lastView)
          : await client.sendHeartbeat(beat);
      this.lastView = view;
      this.#steps = this.#steps.filter((step) => !steps.includes(step));
      if (register !== undefined) this.refusal = view.refusal;
      return { view, failure: null };
    } catch (error) {
      const isMissing = hasCode(error, "token-not-found");
      const isShutOut = hasCode(error, "unauthorized");
      return { view: null, failure: { isMissing, isShutOut, message: (error as Error).message } };
    }
  }

  /** Keeps a step for the next heartbeat. Returns whether it is news: under a fast writer, one step repeats many times a second. */
  noteStep(step: string): boolean {
    if (this.#steps.includes(step)) return false;
    this.#steps = [...this.#steps, step].slice(-limits.upkeepSteps);
    return true;
  }

  /** For a long step, which has its own time-out: the node is there, does not serve, and is not to be taken for dead. */
  tellUntilNext(node: NodeSettings, step: Decision): void {
    this.isInLongStep = true;
    this.#lasting = { ...this.#lasting, isServing: false };
    this.#repeatWhileBusy(node, step, Infinity);
  }

  /** Tells at once that etcd no longer runs. Nothing waits for the answer. */
  tellEnded(
    node: NodeSettings,
    last: Decision,
    crash: string | undefined,
    isLastWord: boolean,
  ): void {
    // An agent that has said nothing yet would be taken for a node without data.
    if (!this.#lasting) return;
    this.#lasting = {
      ...this.#lasting,
      isRunning: false,
      isServing: false,
      canJoin: undefined,
      denial: undefined,
      crash,
    };
    this.#repeat(node, last, isLastWord ? 0 : mostRepeats.stopped);
  }

  #repeat(node: NodeSettings, last: Decision, more: number): void {
    this.#repeatWhileBusy(node, last, more);
    tokenClientOf(node)
      .sendHeartbeat(beatOf(node, last, this.#lasting ?? {}))
      .catch(() => {});
  }

  /** A turn that waits on time-outs must not look like this node's own silence. */
  #repeatWhileBusy(node: NodeSettings, last: Decision, times: number): void {
    clearTimeout(this.#repeatTimer);
    if (times > 0)
      this.#repeatTimer = setTimeout(
        () => this.#repeat(node, last, times - 1),
        0.6 * lateAfter(node),
      ).unref();
  }
}
