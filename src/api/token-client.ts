import * as z from "zod";
import type { ShortBeat } from "../cluster/agents/pulse.ts";
import type { Heartbeat, LeaseRequest } from "../cluster/agents/requests.ts";
import type { Answer, InquiryKind, Subject } from "../cluster/recovery/inquiry.ts";
import type { RecoveryOrder, RecoveryReport } from "../cluster/recovery/recovery.ts";
import type { Access } from "../etcd/live/access.ts";
import type { Peer } from "../etcd/peer.ts";
import { accessForService, ServiceClient } from "./client.ts";
import { type Report, reportSchema } from "./diagnosis.ts";
import { type InquiryView, inquirySchema, type OpenInquiry } from "./recovery-view.ts";
import { parseTokenUrl } from "./token-url.ts";
import {
  fullSchema,
  type HeartbeatAnswer,
  heartbeatAnswerSchema,
  type ShownToken,
  shownTokenSchema,
} from "./token-view.ts";

/** Who gives an order, and why. Where the URL alone allows it, this is only for the audit log. */
export interface Signature {
  key?: string | undefined;
  reason?: string | undefined;
}

/** The routes of one token that agents and their commands use. */
export class TokenClient {
  readonly #client: ServiceClient;
  readonly #path: string;
  readonly #reason: string | undefined;

  /** `access` is for etcd: of it, the service gets only the authority. */
  constructor(
    url: string,
    access: Access,
    { timeout, key, reason }: Signature & { timeout?: number } = {},
  ) {
    const address = parseTokenUrl(url);
    if (!address) throw new Error("it is not a discovery URL");
    const forService = { ...accessForService(access), ...(timeout && { timeout }) };
    this.#client = new ServiceClient(address.baseUrl, forService, key);
    this.#reason = reason;
    this.#path = address.apiPath;
  }

  show(): Promise<ShownToken> {
    return this.#client.call("GET", this.#path, shownTokenSchema);
  }

  /** Resolves to true as soon as the token is full, or to false after `fullWait`. */
  async awaitFull(): Promise<boolean> {
    return (await this.#client.call("GET", `${this.#path}/full`, fullSchema)).isFull;
  }

  diagnose(): Promise<Report> {
    return this.#client.call("GET", `${this.#path}/diagnosis`, reportSchema);
  }

  sendHeartbeat(beat: Heartbeat): Promise<HeartbeatAnswer> {
    return this.#client.call("POST", `${this.#path}/heartbeat`, heartbeatAnswerSchema, beat);
  }

  /** Sends a heartbeat in short. It resolves to the token only if the `knownStamp` no longer holds. */
  sendPulse(body: ShortBeat): Promise<HeartbeatAnswer | { isBusy: boolean }> {
    const schema = heartbeatAnswerSchema.or(z.strictObject({ isBusy: z.boolean().default(false) }));
    // An open connection saves the service a handshake at every heartbeat.
    return this.#client.call("POST", `${this.#path}/pulse`, schema, body, { keepAlive: true });
  }

  /** Takes or renews the lease, and throws if another holds it. */
  holdLease(request: LeaseRequest): Promise<void> {
    return this.#post("lease", request);
  }

  /** If this fails, the lease runs out by itself. */
  releaseLease(holder: string): Promise<void> {
    return this.holdLease({ holder, duration: 0 }).catch(() => {});
  }

  markLeft({ name, peerUrls }: Peer, duration?: number): Promise<void> {
    return this.#post("leave", { name, peerUrls, duration, reason: this.#reason });
  }

  /** With no duration it ends the drain. */
  drain(name: string, duration: number): Promise<void> {
    return this.#post("drain", { name, duration, reason: this.#reason });
  }

  allowBack(name: string): Promise<void> {
    return this.#post("rejoin", { name, reason: this.#reason });
  }

  /** Leaves a question for the agents. One about a snapshot outside their store needs the key. */
  ask(kind: InquiryKind, subject: Subject = {}): Promise<void> {
    return this.#post(`inquiries/${kind}`, subject);
  }

  readAnswers(kind: InquiryKind): Promise<InquiryView> {
    return this.#client.call("GET", `${this.#path}/inquiries/${kind}`, inquirySchema);
  }

  answer({ kind, askedAt }: OpenInquiry, answer: Answer): Promise<void> {
    return this.#post(`inquiries/${kind}/answers`, { ...answer, askedAt });
  }

  /** Needs the key. */
  orderRecovery(order: RecoveryOrder, lifeId: string | undefined): Promise<void> {
    return this.#post("recovery", { ...order, lifeId, reason: this.#reason });
  }

  /** Needs the key. */
  cancelRecovery(): Promise<void> {
    return this.#post("recovery/cancel", { reason: this.#reason });
  }

  /** Needs the key. */
  secure(secretId: string, lifeId: string | undefined): Promise<void> {
    return this.#post("secure", { secretId, lifeId, reason: this.#reason });
  }

  reportRecovery(report: RecoveryReport): Promise<void> {
    return this.#post("recovery/reports", report);
  }

  async #post(route: string, body: object): Promise<void> {
    await this.#client.call("POST", `${this.#path}/${route}`, z.object({}), body);
  }
}
