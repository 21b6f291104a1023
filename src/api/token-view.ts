import * as z from "zod";
import { clusterMemberSchema, namedPeer } from "../cluster/agents/requests.ts";
import { healthStatuses } from "../cluster/health/status.ts";
import { recoverySchema } from "../cluster/recovery/recovery.ts";
import { tokenStates } from "../discovery/states.ts";
import { timelineKinds } from "../discovery/timeline.ts";
import { signedLineageSchema } from "../etcd/data-dir/signed-lineage.ts";
import { searchFields } from "../fleet/search-term.ts";
import { healthSchema, nodeFacts } from "./health-view.ts";
import { openCode } from "./open-code.ts";
import { openInquirySchema } from "./recovery-view.ts";

const time = z.iso.datetime();
const hexId = z.string().regex(/^[0-9a-f]{1,16}$/);

const memberSchema = z
  .object({
    id: hexId.nullable().describe("As etcd prints it; null for a script's entry that reveals none"),
    ...namedPeer,
    source: z.string().describe("The address that it registered from"),
    registeredAt: time,
    key: z.string().optional().describe("Its entry's key. Absent in `lineage`"),
    startedBy: openCode(["agent", "v3"])
      .optional()
      .describe("In `lineage`: an agent ran it, or it was plain etcd on v3 discovery"),
    isWaiting: z
      .boolean()
      .nullable()
      .optional()
      .describe(
        "In a forming token's `members`: whether it still waits; null if that cannot be known. Once complete, only on founders that are (false) or may be (null) missing",
      ),
  })
  .meta({ id: "Member" });

const ancestorSchema = z
  .object({
    token: z.string(),
    life: z.int(),
    lifeId: z.string().optional(),
    // Agents of version 0.1 refuse a token with any other value here, so a recovery is told by its id.
    endedBy: openCode(["reset", "rotation"]),
    recoveryId: z
      .string()
      .optional()
      .describe("The recovery that ended it, which counts as a reset"),
    rolledBackTo: z
      .string()
      .optional()
      .describe("The snapshot for which that recovery gave its live cluster up"),
    endedAt: time,
    completedAt: time.nullable(),
    clusterId: hexId.nullable(),
    members: z.array(memberSchema),
    overflow: z.array(memberSchema),
  })
  .meta({ id: "Ancestor" });

const agentSchema = z
  .object({
    ...namedPeer,
    clientUrls: z.array(z.string()),
    metricsUrl: z.string().optional().describe("The port that its etcd opens for `/metrics`"),
    ...nodeFacts,
    etcdVersion: z.string().optional().describe("A member's as it last ran, or else as installed"),
    zone: z.string().optional(),
    activity: z.string().describe("Its last decision"),
    detail: z.string().describe("The reason for it"),
    seenAt: time,
    isLive: z.boolean(),
    downFor: z
      .int()
      .nullable()
      .describe(
        "Milliseconds since it last reported etcd running; null if it never has. Unless its member was dead already, they start again when the service does",
      ),
    notServingFor: z
      .int()
      .nullable()
      .describe("The same, since it was last in touch with a quorum"),
    memberId: hexId.optional(),
    isProven: z
      .boolean()
      .optional()
      .describe("It runs that member, without a leader, on the member's own dir, and no copy runs"),
    canJoin: z.boolean().optional().describe("It stands by, and nothing keeps it from joining"),
    crash: z.string().optional().describe("etcd's last fatal line, while it keeps crashing"),
    secretId: z
      .string()
      .optional()
      .describe("The oldest secret that its etcd lets in, unless that serves in plain text"),
    newestSecretId: z.string().optional().describe("The newest secret that it holds"),
  })
  .meta({ id: "Agent" });

/** A token as the API shows it to anyone who has its URL. Another discovery server's token is put in this form too, and has no life ids. */
export const tokenViewSchema = z.object({
  token: z.string().describe("Its name in API paths"),
  url: z.string(),
  name: z.string().nullable().describe("What people call it. It passes to a successor"),
  labels: z.record(z.string(), z.string()),
  owner: z.string().nullable().describe("The team whose key manages it"),
  isMonitored: z
    .boolean()
    .optional()
    .describe("False for a token that was made without a key, until it is claimed"),
  // Agents act on the state. One that they do not know must stop them, as a silent service does.
  state: z.enum(tokenStates),
  isStuck: z
    .boolean()
    .describe(
      "It is forming, or awaits its earlier life's nodes or a founder that had stopped, and none has come for five minutes",
    ),
  health: healthSchema,
  readUrl: z
    .string()
    .nullable()
    .describe("It only reads, and does not reveal the token. Null once rotated"),
  size: z.int(),
  targetSize: z.int(),
  life: z.int(),
  clusterLife: z
    .int()
    .describe(
      "The life that its members' data dirs are from. Lower than `life` if a reset was undone",
    ),
  lifeId: z.string().optional().describe("Random, and unlike `life` never the same twice"),
  clusterLifeId: z.string().optional().describe("The id of `clusterLife`"),
  isAdopted: z.boolean().describe("Its cluster was running before the token stood for it"),
  adoptedLifeIds: z
    .array(z.string())
    .describe("The lives that an adopted cluster's data dirs are from"),
  pinned: z.boolean(),
  secretId: z.string().optional().describe("A hash that names its nodes' secret, if they have one"),
  clusterId: hexId.nullable(),
  createdAt: time,
  changedAt: time.describe("When a node last registered or the state last changed"),
  completedAt: time.nullable(),
  endedAt: time.nullable().describe("When it was rotated or expired"),
  expiresAt: time.nullable().describe("Null if never. For a tombstone, when it is forgotten"),
  expiresAfter: z
    .number()
    .nullable()
    .describe(
      "Milliseconds without use after which it expires unless pinned. Null if never, or ended",
    ),
  members: z.array(memberSchema).describe("The list as it stands, without overflow"),
  founders: z.array(memberSchema).describe("The list at completion"),
  overflow: z.array(memberSchema),
  seed: z
    .string()
    .nullable()
    .describe("The spelling of the token that its members' ids hash, if known"),
  limitsHistory: z
    .boolean()
    .optional()
    .describe("Its members keep 10 hours of history, unless their flags say otherwise"),
  inGrace: z.boolean().describe("Its founders may still be booting"),
  roster: z
    .object({ members: z.array(clusterMemberSchema), reportedAt: time })
    .nullable()
    .describe("The current members, where agents report them"),
  agents: z.array(agentSchema),
  left: z.array(
    z.object({
      ...namedPeer,
      at: time,
      until: time.nullable(),
    }),
  ),
  drain: z
    .object({ name: z.string(), until: time })
    .nullable()
    .describe("The node that may be stopped now"),
  marks: z
    .array(z.object({ memberId: hexId, owner: z.string(), term: z.int(), index: z.int() }))
    .describe("Members' high-water marks, each with the hash of the secret that raised it"),
  forkedLifeIds: z
    .array(z.string())
    .optional()
    .describe("The lives in which the cluster went back to older data"),
  inquiries: z.array(openInquirySchema).describe("The questions that agents should answer"),
  recovery: recoverySchema.nullable().describe("The last one in this life"),
  leaseHolder: z.string().nullable().describe("Who is changing the membership"),
  lineage: z.array(ancestorSchema).describe("Earlier lives and predecessors, newest first"),
  signedLineage: signedLineageSchema
    .optional()
    .describe("For agents to keep, once its cluster is of a later life than the first"),
});

/** A timeline event as the API shows it. */
const eventViewSchema = z
  .object({
    at: time,
    kind: openCode(timelineKinds),
    message: z.string(),
    source: z.string().nullable(),
    node: z.string().nullable(),
    key: z.string().nullable(),
    code: z.string().nullable().describe("For a refusal, its reason"),
    peerUrls: z.array(z.string()).optional().describe("A refused node's"),
    entryKey: z.string().optional().describe("The entry that stood in a refused node's way"),
    outage: openCode(["began", "ended"])
      .optional()
      .describe("Of a death, a loss of quorum or a silence of most members, and of its end"),
    count: z.int().describe("How often it happened; `at` is the last time"),
  })
  .meta({ id: "TimelineEvent" });

const snippetsSchema = z.object({
  flags: z.string(),
  env: z.string().describe("Lines for an environment file"),
  yaml: z.string().describe("For etcd's --config-file"),
});

const setupSchema = z
  .object({
    v2: snippetsSchema.describe("For etcd up to 3.6"),
    v3: snippetsSchema
      .extend({ token: z.string(), endpoint: z.string() })
      .nullable()
      .describe("For etcd from 3.6. Null if the listener is off, or the token has another prefix"),
  })
  .meta({ id: "Setup" });

/** A token with what to give etcd for it. */
export const shownTokenSchema = tokenViewSchema
  .extend({ setup: setupSchema })
  .meta({ id: "Token" });

/** The answer to a heartbeat. */
export const heartbeatAnswerSchema = shownTokenSchema.extend({
  refusal: z.string().nullable().describe("Why its registration was refused"),
  stamp: z
    .string()
    .optional()
    .describe(
      "Given once a heartbeat repeats. It stays while nothing changes but times, marks and `health`",
    ),
});

/** A new token. Its key is never shown again. */
export const createdTokenSchema = shownTokenSchema.extend({ key: z.string() });

/** The answer to asking for a token, which has no key if the name had one already. */
export const askedTokenSchema = shownTokenSchema.extend({ key: z.string().optional() });

const matchSchema = z
  .object({
    field: openCode(searchFields),
    text: z.string(),
    node: z.string().optional().describe("Whose address it is"),
    isExact: z.boolean().describe("The search is the whole text, or an address's whole host"),
  })
  .describe("In a search, what the token was found by");

/** A page of the list of tokens. */
export const tokenPageSchema = z.object({
  tokens: z.array(shownTokenSchema.extend({ match: matchSchema.optional() })),
  next: z.string().nullable().describe("The cursor of the next page"),
  counts: z
    .looseRecord(z.enum(tokenStates), z.int())
    .describe("All tokens that the key may see, by state"),
  clusters: z.looseRecord(z.enum(healthStatuses), z.int()).describe("Complete tokens, by health"),
  stuck: z.int().describe("How many tokens are stuck"),
  team: z.string().nullable().describe("The team whose key asked; null for the admin's"),
});

/** A token's timeline, oldest first. */
export const timelineSchema = z.object({ events: z.array(eventViewSchema) });

export type HeartbeatAnswer = z.infer<typeof heartbeatAnswerSchema>;
export type Setup = z.infer<typeof setupSchema>;
export type Snippets = z.infer<typeof snippetsSchema>;
export type ShownToken = z.infer<typeof shownTokenSchema>;
export type TokenView = z.infer<typeof tokenViewSchema>;
export type MemberView = z.infer<typeof memberSchema>;
export type AncestorView = z.infer<typeof ancestorSchema>;
export type AgentView = z.infer<typeof agentSchema>;
export type TokenPage = z.infer<typeof tokenPageSchema>;
export type EventView = z.infer<typeof eventViewSchema>;

/** The longest that the service holds the question whether a token is full. Proxies allow an answer 30 s or more. */
export const fullWait = 20_000;

/** The answer to it. */
export const fullSchema = z.object({ isFull: z.boolean() });
