import type { z } from "zod";
import { shownTokenSchema } from "../tokens/view.ts";
import { reportSchema } from "./report.ts";

/** The answer to a reset or a rotation: the token to use, and which nodes to wipe. */
export const restartedSchema = shownTokenSchema.extend({ diagnosis: reportSchema });
export type Restarted = z.infer<typeof restartedSchema>;
