import { z } from "zod";
import { limits } from "../tokens/limits.ts";

const text = z.string().max(limits.nameBytes);
const urls = z.array(text).max(16);
const id = z.string().regex(/^[0-9a-f]{1,16}$/);
const span = z
  .int()
  .positive()
  .max(2 ** 31);

/** A node, by name and address. */
export const peerSchema = z.object({ name: text.min(1), peerUrls: urls.min(1) });

/** A member of a live cluster. */
export const clusterMemberSchema = z
  .object({ id, name: text, peerUrls: urls, clientUrls: urls, isLearner: z.boolean() })
  .meta({ id: "ClusterMember" });

/** A live cluster, as someone who reached its leader reports it. */
export const clusterReportSchema = z.object({
  clusterId: id,
  members: z.array(clusterMemberSchema).min(1).max(limits.maxSize),
  raftIndex: z.int().nonnegative(),
});

/** What an agent sends at every turn. */
export const heartbeatSchema = peerSchema.extend({
  clientUrls: urls,
  activity: text,
  detail: z.string().max(1024),
  deadAfter: span.describe("Milliseconds of silence after which it counts as gone"),
  isRunning: z.boolean().describe("Its etcd is running"),
  life: z.int().optional().describe("The life of the token that its data dir is from"),
  lifeId: text.optional().describe("The id of that life"),
  origin: z
    .object({ seed: z.string().max(1024), peerUrls: z.array(urls).max(limits.maxSize) })
    .optional()
    .describe("What its cluster's id derives from: the seed, and each founder's peer URLs"),
  clusterId: id.optional().describe("The cluster that its data dir is from"),
  cluster: clusterReportSchema.optional(),
  register: z
    .string()
    .max(1024)
    .optional()
    .describe("The token's URL as typed, to take a free founding slot"),
});

/** Taking, renewing or giving up the lease. */
export const leaseRequestSchema = z.object({
  holder: z.string().min(1).max(limits.valueBytes),
  duration: z.int().nonnegative().max(limits.leaseDuration).describe("Milliseconds; 0 gives it up"),
});
