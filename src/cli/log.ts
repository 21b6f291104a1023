import type { Writable } from "node:stream";
import { type Logger, pino } from "pino";

const backlogBytes = 4 * 1024 * 1024;

/** JSON lines, written once a turn. Lines are dropped before a stalled reader can stall the program. */
export function createLog(stream: Writable, edit = (line: string): string => line): Logger {
  let pending = "";
  const flush = (): void => {
    if (stream.writableLength < backlogBytes) stream.write(pending);
    pending = "";
  };
  const write = (line: string): void => {
    if (pending === "") setImmediate(flush);
    pending += edit(line);
  };
  return pino(
    {
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
    },
    { write },
  );
}
