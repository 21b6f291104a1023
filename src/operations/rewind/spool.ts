import { mkdtempSync, openSync, readSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/**
 * Keeps old values from the look to the writes, as their revision may be compacted and their
 * snapshot pruned meanwhile. Its file has no name, so nothing is left however the command ends.
 */
export class Spool {
  readonly #descriptor: number;
  #size = 0;

  constructor() {
    const folder = mkdtempSync(join(tmpdir(), "muster-rewind-"));
    this.#descriptor = openSync(join(folder, "values"), "a+", 0o600);
    rmSync(folder, { recursive: true });
  }

  /** Gives the value's offset. */
  add(value: Buffer): number {
    try {
      writeFileSync(this.#descriptor, value);
    } catch (error) {
      throw new Error(
        `the old values cannot be kept in ${tmpdir()}: ${(error as Error).message}. Set TMPDIR to a folder with room`,
      );
    }
    this.#size += value.length;
    return this.#size - value.length;
  }

  read(offset: number, size: number): Buffer {
    const value = Buffer.alloc(size);
    if (readSync(this.#descriptor, value, 0, size, offset) < size)
      throw new Error("an old value was cut short");
    return value;
  }
}
