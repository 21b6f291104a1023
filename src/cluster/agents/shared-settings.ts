import * as z from "zod";
import { limits } from "../../discovery/limits.ts";

// These end up in commands that a person pastes into a shell, so each has a narrow form.

const milliseconds = z
  .int()
  .positive()
  .max(2 ** 31);
const number = z.string().regex(/^-?\d{1,19}$/);

/** The names of `--san`. */
export const sharedNames = z.array(z.string().regex(/^(\*\.|[\w:])[\w.:-]{0,252}$/)).max(16);

/** The flags of etcd's in which members must not differ. */
export const sharedEtcdFlags = {
  "quota-backend-bytes": number.optional(),
  "max-request-bytes": number.optional(),
  "max-txn-ops": number.optional(),
  "heartbeat-interval": number.optional(),
  "election-timeout": number.optional(),
  "auto-compaction-mode": z.enum(["periodic", "revision"]).optional(),
  "auto-compaction-retention": z
    .string()
    .regex(/^\d[\d.hms]{0,19}$/)
    .optional(),
};

/** What a new node must be given to be like a member. What has its default is left out. */
export const sharedSettingsSchema = z
  .object({
    snapshotTo: z
      .string()
      .max(limits.sentenceLength)
      .regex(/^(off$|\/|s3:\/\/).*$/)
      .optional(),
    snapshotEvery: milliseconds.optional(),
    snapshotKeep: z.int().positive().optional(),
    keepHistory: milliseconds.optional(),
    deadAfter: milliseconds.optional(),
    probeAddr: z
      .string()
      .regex(/^(\[[\da-f:]{2,39}\]|[\d.]{7,15}|localhost)?:\d{1,5}$/)
      .optional(),
    san: sharedNames.optional(),
    ...sharedEtcdFlags,
  })
  .meta({ id: "SharedSettings" });

export type SharedSettings = z.infer<typeof sharedSettingsSchema>;
