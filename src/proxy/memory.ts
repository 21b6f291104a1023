import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import * as z from "zod";
import { isDialable, type Target } from "./targets.ts";

const memorySchema = z.object({
  members: z.array(
    z.object({ url: z.string().refine(isDialable), name: z.string(), id: z.string().nullable() }),
  ),
});

/** The members on disk. How they stood is left out, as that is soon untrue. */
export class Memory {
  readonly path: string;
  #stored = "";

  /** Each read URL has a file, so that one cluster's clients never start on another's members. */
  constructor(folder: string, readPath: string) {
    const hash = createHash("sha256").update(readPath).digest("hex").slice(0, 16);
    this.path = join(folder, `members-${hash}.json`);
  }

  async read(): Promise<Target[]> {
    this.#stored = await readFile(this.path, "utf8");
    const { members } = memorySchema.parse(JSON.parse(this.#stored));
    return members.map((member) => ({ ...member, standing: "working" }));
  }

  /** Writes only a change. */
  async write(targets: readonly Target[]): Promise<void> {
    const members = targets
      .map(({ url, name, id }) => ({ url, name, id }))
      .sort((a, b) => (a.url < b.url ? -1 : 1));
    const text = `${JSON.stringify({ members })}\n`;
    if (text !== this.#stored) await writeFileAtomic(this.path, text);
    this.#stored = text;
  }
}
