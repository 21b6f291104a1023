import { type Logger, pino } from "pino";

/** JSON lines on a file descriptor. A log that cannot be written never stops the program. */
export function createLog(descriptor: 1 | 2): Logger {
  const destination = pino.destination({ dest: descriptor, sync: true, maxLength: 1024 * 1024 });
  destination.on("error", () => {});
  return pino(
    {
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
    },
    destination,
  );
}
