import type { TokenClient } from "../../api/token-client.ts";
import type { HeartbeatAnswer } from "../../api/token-view.ts";
import { heartbeatInterval, lateAfter } from "../../cluster/agents/agent.ts";
import { type ShortBeat, shortenBeat } from "../../cluster/agents/pulse.ts";
import { type Heartbeat, heartbeatSchema } from "../../cluster/agents/requests.ts";
import { type NodeSettings, tokenClientOf } from "../settings/node.ts";

/** A pulse after which a busy service asked for one to be left out. */
interface Excuse {
  digest: string;
  known: HeartbeatAnswer;
  sentAt: number;
}

// How long before the agent would be late its next pulse is due, and the spare one. A short `--dead-after` leaves no such time.
const leeway = { next: 3000, spare: 2500 };

/** Whether a pulse may be left out: it says nothing new, nothing is going on, and the next will come in good time. */
function mayLeaveOut(
  excuse: Excuse,
  { deadAfter }: NodeSettings,
  { digest }: ShortBeat,
  known: HeartbeatAnswer,
  now: number,
): boolean {
  const nextAt = now + heartbeatInterval(deadAfter);
  const isQuiet = !known.drain && !known.leaseHolder && known.inquiries.length === 0;
  return (
    digest === excuse.digest &&
    known === excuse.known &&
    isQuiet &&
    nextAt - excuse.sentAt < lateAfter({ deadAfter }) - leeway.next
  );
}

/** The heartbeats of an agent at rest. */
export class PulseSender {
  #hasTimedOut = false;
  #excuse: Excuse | undefined;
  #spareTimer: NodeJS.Timeout | undefined;

  /** Sends a heartbeat, as a pulse if the service takes it, and resolves to the known answer while that holds. */
  async send(
    node: NodeSettings,
    beat: Heartbeat,
    known: HeartbeatAnswer,
  ): Promise<HeartbeatAnswer> {
    const client = tokenClientOf(node);
    const start = performance.now();
    const excuse = this.#excuse;
    this.#excuse = undefined;
    if (this.#hasTimedOut) {
      this.#hasTimedOut = false;
      return client.sendHeartbeat(beat);
    }
    try {
      const pulse = { ...shortenBeat(heartbeatSchema.parse(beat)), knownStamp: known.stamp };
      if (excuse && mayLeaveOut(excuse, node, pulse, known, start)) {
        this.#keepSpare(client, pulse, excuse.sentAt + lateAfter(node) - leeway.spare - start);
        return known;
      }
      const answer = await client.sendPulse(pulse);
      clearTimeout(this.#spareTimer);
      if (!("isBusy" in answer)) return answer;
      if (answer.isBusy) this.#excuse = { digest: pulse.digest, known, sentAt: start };
      return known;
    } catch (error) {
      // A proxy may drop an idle connection, or pass no pulses. So the whole heartbeat follows, in this turn or the next.
      this.#hasTimedOut = performance.now() - start >= node.serviceAccess.timeout / 2;
      if (this.#hasTimedOut) throw error;
      return client.sendHeartbeat(beat);
    }
  }

  /** The pulse that was left out goes after all if the next is slow or lost, so that obeying never makes an agent late. */
  #keepSpare(client: TokenClient, pulse: ShortBeat, delay: number): void {
    this.#spareTimer = setTimeout(() => client.sendPulse(pulse).catch(() => {}), delay).unref();
  }
}
