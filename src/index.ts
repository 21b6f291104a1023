import { examine } from "./doctor/examine.ts";
import { type DoctorOptions, gather } from "./doctor/gather.ts";
import type { Report } from "./doctor/report.ts";

export type { DoctorOptions } from "./doctor/gather.ts";
export type { Finding, NodeReport, Reason, Report, Step, Verdict } from "./doctor/report.ts";
export { needsAction } from "./doctor/report.ts";
export { renderReport } from "./doctor/text.ts";
export type { Access } from "./etcd/live/access.ts";

/** What `muster doctor` does: reads the evidence, changes nothing, and gives each node a verdict. */
export async function doctor(options: DoctorOptions): Promise<Report> {
  return examine(await gather(options));
}
