import { createReadStream } from "node:fs";
import type { Readable } from "node:stream";
import { type Finding, finding } from "../../api/diagnosis.ts";
import { linesOf } from "../../etcd/log/lines.ts";
import { readLog } from "../../etcd/log/log.ts";
import type { LogReport } from "../../etcd/log/report.ts";

/** Reads a log from a path or a stream. A failure is added to the findings. */
export async function readLogFrom(
  source: string | Readable,
  findings: Finding[],
): Promise<LogReport | null> {
  try {
    return await readLog(linesOf(typeof source === "string" ? createReadStream(source) : source));
  } catch (error) {
    findings.push(
      finding("error", "log-unreadable", `The log cannot be read: ${(error as Error).message}`),
    );
    return null;
  }
}
