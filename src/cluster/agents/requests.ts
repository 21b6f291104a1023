import * as z from "zod";
import { limits } from "../../discovery/limits.ts";
import { alarmKinds } from "../../etcd/alarms.ts";
import { signedLineageSchema } from "../../etcd/data-dir/signed-lineage.ts";
import { sharedSettingsSchema } from "./shared-settings.ts";

const text = z.string().max(limits.nameBytes);
const urls = z.array(text).max(16);
const id = z.string().regex(/^[0-9a-f]{1,16}$/);
const sentence = z.string().max(limits.sentenceLength);
const count = z.int().nonnegative();
// Up to the year 9999, which is what a certificate without an end has.
const time = z.int().min(0).max(253_402_300_799_000);
const span = z
  .int()
  .positive()
  .max(2 ** 31);

/** The public name of a cluster's secret. */
export const secretIdSchema = z.string().regex(/^[\w-]{43}$/);

/** A zone's name. It ends up in commands and in labels, so it has a narrow form. */
export const zoneSchema = z
  .string()
  .regex(
    /^[a-z0-9][a-z0-9._-]{0,62}$/,
    "must be up to 63 letters, digits, dots, hyphens and underscores, such as eu-west-1a",
  );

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
  metricsUrl: text.optional().describe("The port that its etcd opens for `/metrics`, if any"),
  zone: zoneSchema.optional().describe("Nodes of one zone may fail together"),
  agentVersion: z
    .string()
    .regex(/^\d[\w.+-]{0,63}$/)
    .optional()
    .describe("Muster's own version"),
  etcdVersion: text.optional().describe("Of the etcd program that it would start now"),
  activity: text,
  detail: z.string().max(1024),
  deadAfter: span.describe("Milliseconds of silence after which it counts as gone"),
  isRunning: z.boolean().describe("Its etcd is running"),
  isServing: z.boolean().optional().describe("Its etcd is in touch with a quorum"),
  memberId: id.optional(),
  runId: text.optional().describe("Differs at each start of its etcd"),
  canJoin: z.boolean().optional().describe("It has no data, and nothing keeps it from joining"),
  empty: z
    .object({
      hasStore: z.boolean().describe("Besides the default folder"),
      hasDataNearby: z
        .boolean()
        .describe("A wipe's folder or a member's is in, beside or around its data dir"),
    })
    .optional()
    .describe("Present if it reaches no member, and has neither data nor a snapshot"),
  crash: z
    .string()
    .max(1024)
    .optional()
    .describe("etcd's last fatal line, while it keeps crashing"),
  vitals: z
    .object({
      version: text,
      dbSize: count,
      dbQuota: count.describe("0 if there is none"),
      alarms: z.array(z.enum(alarmKinds)).max(alarmKinds.length),
      leaderId: id.nullable(),
      term: count,
    })
    .optional()
    .describe("What its etcd has just said of itself"),
  certificate: z
    .object({ file: sentence, endsAt: time, warnAt: time })
    .optional()
    .describe("Its certificate that ends first. Times are milliseconds since 1970"),
  obstacle: sentence.optional().describe("Why it cannot join"),
  failure: sentence.optional().describe("Why its changes of membership keep failing"),
  denial: sentence
    .optional()
    .describe("How its etcd refuses it, so that it cannot tell whether that serves"),
  snapshots: z
    .object({
      last: z.object({ at: time, revision: count }).optional(),
      hasNone: z.boolean().optional().describe("It has looked, and found none"),
      isLocal: z.boolean().optional().describe("The store is the folder beside its data dir"),
      failure: sentence.optional(),
      damaged: text.optional().describe("The name of the newest damaged one in the store"),
      age: count.optional().describe("Milliseconds since it took that one, if it did"),
    })
    .optional()
    .describe("With a store: its cluster's newest snapshot there, and why the last try failed"),
  shared: sharedSettingsSchema.optional().describe("It counts only with its member's mark"),
  upkeep: z
    .object({
      obstacle: sentence.optional().describe("Why it does not make its db smaller"),
      awaitsTurn: z.boolean().optional().describe("It only waits for its turn"),
    })
    .optional()
    .describe("Present if it compacts and defragments"),
  steps: z
    .array(sentence)
    .max(limits.upkeepSteps)
    .optional()
    .describe("What it has done to its db since its last heartbeat, for the timeline"),
  mark: z
    .object({ term: z.int().nonnegative(), index: z.int().nonnegative(), secret: text.min(16) })
    .optional()
    .describe("What its WAL surely holds, with the secret that it keeps beside its data"),
  secret: text
    .min(16)
    .optional()
    .describe("That secret, while it has no leader, to prove that it runs on its member's own dir"),
  agentKeys: z
    .array(text.min(16))
    .max(2)
    .optional()
    .describe("One from each of the cluster's secrets that it holds, the newest first"),
  secretId: secretIdSchema
    .optional()
    .describe("The oldest of those that its etcd lets in, unless that serves in plain text"),
  life: z.int().optional().describe("The life of the token that its data dir is from"),
  lifeId: text.optional().describe("The id of that life"),
  origin: z
    .object({ seed: z.string().max(1024), peerUrls: z.array(urls).max(limits.maxSize) })
    .optional()
    .describe("What its cluster's id derives from: the seed, and each founder's peer URLs"),
  signedLineage: signedLineageSchema
    .optional()
    .describe("As the token last showed it, for a service that was restored from a backup"),
  clusterId: id.optional().describe("The cluster that its data dir is from"),
  cluster: clusterReportSchema.optional(),
  register: z
    .string()
    .max(1024)
    .optional()
    .describe("The token's URL as typed, to take a free founding slot"),
});

/** What an agent at rest sends in its place. */
export const shortBeatSchema = z.object({
  digest: text.describe("Of the rest of its last heartbeat, as `muster run` works it out"),
  markIndex: count,
  raftIndex: count,
  dbSize: count,
  knownStamp: text.describe("The `stamp` of the last answer"),
});

/** Taking, renewing or giving up the lease. */
export const leaseRequestSchema = z.object({
  holder: z.string().min(1).max(limits.valueBytes),
  duration: z.int().nonnegative().max(limits.leaseDuration).describe("Milliseconds; 0 gives it up"),
  node: text
    .optional()
    .describe("The node that the change concerns, whose own drain is no obstacle"),
  ignoresDrain: z.boolean().optional().describe("The change only gives a member its new address"),
});

/** Marking a node as having left. */
export const leaveRequestSchema = peerSchema.extend({
  duration: span.optional().describe("Milliseconds until the mark lapses"),
});

/** Draining a node, or ending that. */
export const drainRequestSchema = z.object({
  name: peerSchema.shape.name,
  duration: span.or(z.literal(0)).describe("Milliseconds; 0 ends the drain"),
});

/** A name and peer URLs, as answers show them. */
export const namedPeer = { name: z.string(), peerUrls: z.array(z.string()) };

export type ClusterReport = z.infer<typeof clusterReportSchema>;
export type Heartbeat = z.infer<typeof heartbeatSchema>;
export type LeaseRequest = z.infer<typeof leaseRequestSchema>;
