/** The operator's settings that the rules of a token depend on, in milliseconds. */
export interface Policy {
  /** Life of an unused or forming token after its last use. */
  minAge: number;
  /** Life of a complete token after its last use; 0 is forever. */
  keepComplete: number;
  grace: number;
  /** Life of an audit event; 0 or none is forever. */
  keepAudit?: number;
}

/** A span in which the service ran, and could take no heartbeats. */
export type Stall = [from: number, to: number];

/** The circumstances of one decision. Rules never read a clock. */
export interface Moment {
  now: number;
  policy: Policy;
  /** Since when the service has taken heartbeats. Silence before that is its own, and so is that in a stall. */
  listeningSince?: number;
  stalls?: readonly Stall[];
  /** When the service's time was set, as at its start. A span from before that may hold a step of the clock. */
  clockSetAt?: number;
}

/** Who asks for a change, and when. */
export interface Requester {
  source: string;
  now: number;
}

/** Up to this, two clocks count as agreeing. */
export const clockTolerance = 5000;
