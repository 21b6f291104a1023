import * as z from "zod";
import { limits } from "../../discovery/limits.ts";
import type { Peer } from "../../etcd/peer.ts";
import { peerSchema } from "../agents/requests.ts";
import { holdingsSchema, storedSnapshotSchema } from "./holdings.ts";

/** `holdings` asks every agent what it has. `snapshot` asks one to take a snapshot. */
export const inquiryKinds = ["holdings", "snapshot"] as const;
export type InquiryKind = (typeof inquiryKinds)[number];

/** What one agent says. */
export const answerSchema = peerSchema.extend({
  holdings: holdingsSchema.optional(),
  snapshot: storedSnapshotSchema.optional(),
  failure: z.string().max(limits.sentenceLength).optional(),
});
export type Answer = z.infer<typeof answerSchema>;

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
