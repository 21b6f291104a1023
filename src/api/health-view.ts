import * as z from "zod";
import { namedPeer } from "../cluster/agents/requests.ts";
import { memberStates } from "../cluster/health/members.ts";
import { everyProblemCode, noticeCodes } from "../cluster/health/problems.ts";
import { healthStatuses } from "../cluster/health/status.ts";
import { codeOr, openCode } from "./open-code.ts";

const problemSchema = z
  .object({
    code: openCode([...everyProblemCode, ...noticeCodes]),
    message: z.string(),
    member: z.string().optional().describe("The node that it concerns"),
    alarm: z.string().optional().describe("Of an `alarm`: NOSPACE or CORRUPT"),
    isNothingLeft: z
      .boolean()
      .optional()
      .describe("Of `no-quorum`: no running agent has data or a snapshot"),
    next: z.string().describe(`The command to run, in which "$URL" stands for the token's URL`),
    note: z.string().optional().describe('Where or when to run it. It follows "Run this"'),
  })
  .meta({ id: "HealthProblem" });

/** What an agent tells of its node, wherever the node is shown. */
export const nodeFacts = {
  zone: z.string().optional(),
  agentVersion: z
    .string()
    .optional()
    .describe("Muster's version on it, or `<0.2.0` if that is too old to tell"),
};

const memberHealthSchema = z
  .object({
    id: z.string().nullable(),
    ...namedPeer,
    clientUrls: z.array(z.string()),
    metricsUrl: z.string().optional().describe("The port that its etcd opens for `/metrics`"),
    role: openCode(["leader", "follower", "learner", "standby"]),
    state: openCode(memberStates),
    drained: z.boolean().optional().describe("It may be stopped at any moment"),
    version: z.string().nullable().describe("etcd's, as it last ran; of a standby, as installed"),
    ...nodeFacts,
    dbSize: z.int().nullable().describe("In bytes"),
    dbQuota: z.int().optional().describe("The size at which its db takes no writes, if known"),
    upkeep: z
      .object({ obstacle: z.string().optional().describe("Why it does not make its db smaller") })
      .optional()
      .describe("Present if its agent compacts and defragments"),
    lastSignAt: z.iso
      .datetime()
      .nullable()
      .describe("When its etcd last ran; of a standby, its last heartbeat"),
  })
  .meta({ id: "MemberHealth" });

/** How a token's cluster stands. */
export const healthSchema = z
  .object({
    status: codeOr(healthStatuses, "unknown"),
    isStarting: z
      .boolean()
      .optional()
      .describe("Its founders are coming up, and nothing is wrong so far. It is not healthy yet"),
    voters: z.int().describe("The present voters, and not the founders"),
    votersUp: z.int().describe("Those that are known to serve"),
    problems: z.array(problemSchema).describe("The gravest first"),
    notices: z
      .array(problemSchema)
      .default([])
      .describe("What an operator should know, and what does not make the cluster degraded"),
    nodeFlags: z
      .array(z.string())
      .optional()
      .describe("What a new node needs after `muster run URL`. The read URL leaves it out"),
    snapshot: z
      .object({ at: z.iso.datetime(), revision: z.int() })
      .optional()
      .describe("The last one. None is taken while nothing changes"),
    judgedAt: z.iso
      .datetime()
      .optional()
      .describe("The service's time, from which to count the age of the other times here"),
    versions: z
      .object({ etcd: z.array(z.string()), agent: z.array(z.string()) })
      .optional()
      .describe("Those of its standbys and of the members that are not dead, the oldest first"),
    members: z.array(memberHealthSchema).describe("The members, and then the standbys"),
  })
  .meta({ id: "Health" });

export type HealthView = z.infer<typeof healthSchema>;
export type ProblemView = z.infer<typeof problemSchema>;
export type MemberHealthView = z.infer<typeof memberHealthSchema>;
