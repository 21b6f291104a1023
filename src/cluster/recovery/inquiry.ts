import type * as z from "zod";
import type { Peer } from "../../etcd/peer.ts";
import type { Holdings, storedSnapshotSchema } from "./holdings.ts";

/** `holdings` asks every agent what it has. `snapshot` asks one to take a snapshot. */
export const inquiryKinds = ["holdings", "snapshot"] as const;
export type InquiryKind = (typeof inquiryKinds)[number];

/** What one agent says. */
export interface Answer extends Peer {
  holdings?: Holdings | undefined;
  snapshot?: z.infer<typeof storedSnapshotSchema> | undefined;
  failure?: string | undefined;
}

/** A question to a cluster's agents. */
export interface Inquiry {
  kind: InquiryKind;
  /** It also tells the question from an earlier one. */
  askedAt: number;
  /** The one agent that is asked. */
  to?: Peer | undefined;
  /** A snapshot that is to be listed, however old it is. */
  named?: string | undefined;
  answers: Answer[];
}
