import * as z from "zod";
import { tokenStates } from "../discovery/states.ts";

const time = z.iso.datetime();

const strangerTokenSchema = z.object({
  url: z.string(),
  state: z.enum(tokenStates),
  bytes: z.int().describe("Of the strangers' room. A cluster under agents takes at least 64 KiB"),
  source: z.string().describe("The address that made it, or for IPv6 its network"),
  pinned: z.boolean(),
  usedAt: time,
  clusterId: z.string().nullable(),
  isInUse: z.boolean().describe("It has live agents or waiting nodes, so a purge spares it"),
  isMonitored: z.boolean(),
});

/** The strangers' room, and the largest of their tokens. */
export const strangersSchema = z
  .object({
    limit: z.int().describe("`--stranger-room`, in bytes; 0 is no limit"),
    bytes: z.int().describe("What their tokens and audit events take"),
    count: z.int().describe("Of all their tokens"),
    sources: z
      .array(z.object({ source: z.string(), tokens: z.int(), bytes: z.int() }))
      .describe("The ten that take the most"),
    tokens: z.array(strangerTokenSchema),
    next: z.string().nullable().describe("The cursor of the next page"),
  })
  .meta({ id: "Strangers" });

/** What one request of a purge has deleted, or would. */
export const purgedSchema = z
  .object({
    tokens: z.int(),
    bytes: z.int(),
    clusters: z.int().describe("How many of them have had a cluster"),
    spared: z.int().describe("How many others are in use"),
    at: time.describe("When the request came"),
    next: z
      .string()
      .nullable()
      .describe("Until it is null, send the request again with this as `cursor`"),
  })
  .meta({ id: "Purged" });

export type StrangersView = z.infer<typeof strangersSchema>;
export type PurgedView = z.infer<typeof purgedSchema>;
