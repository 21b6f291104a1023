import type { HeartbeatAnswer } from "../../api/token-view.ts";
import type { Heartbeat } from "../../cluster/agents/requests.ts";
import { type NodeSettings, tokenClientOf } from "../settings/node.ts";

/** The heartbeats of an agent at rest. */
export class PulseSender {
  #hasTimedOut = false;

  /** Sends a heartbeat, as a pulse if the service takes it, and resolves to the known answer while that holds. */
  async send(
    node: NodeSettings,
    beat: Heartbeat,
    known: HeartbeatAnswer,
  ): Promise<HeartbeatAnswer> {
    const client = tokenClientOf(node);
    const start = performance.now();
    if (this.#hasTimedOut) {
      this.#hasTimedOut = false;
      return client.sendHeartbeat(beat);
    }
    try {
      return await client.sendPulse(beat, known);
    } catch (error) {
      // A proxy may drop an idle connection, or pass no pulses. So the whole heartbeat follows, in this turn or the next.
      this.#hasTimedOut = performance.now() - start >= node.serviceAccess.timeout / 2;
      if (this.#hasTimedOut) throw error;
      return client.sendHeartbeat(beat);
    }
  }
}
