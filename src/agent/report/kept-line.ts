import { Agent as PlainAgent } from "node:http";
import { Agent as SecureAgent } from "node:https";
import type { HeartbeatAnswer } from "../../api/token-view.ts";
import type { Heartbeat } from "../../cluster/agents/requests.ts";
import { type NodeSettings, tokenClientOf } from "../settings/node.ts";

/** The connection of an agent at rest. It saves the service a handshake at every heartbeat. */
export class KeptLine {
  #pool: PlainAgent | undefined;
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
    this.#pool ??= new (/^https:/i.test(node.url) ? SecureAgent : PlainAgent)({ keepAlive: true });
    try {
      const answer = await client.sendPulse(beat, known, this.#pool);
      // That is at least once an hour, so the agent follows the service's name to a new address.
      if (answer !== known) this.close();
      return answer;
    } catch (error) {
      this.close();
      // A proxy may drop an idle connection, or pass no pulses. So the whole heartbeat follows, in this turn or the next.
      this.#hasTimedOut = performance.now() - start >= node.serviceAccess.timeout / 2;
      if (this.#hasTimedOut) throw error;
      return client.sendHeartbeat(beat);
    }
  }

  close(): void {
    this.#pool?.destroy();
    this.#pool = undefined;
  }
}
