export type { Finding, NodeReport, Report, Step } from "./api/diagnosis.ts";
export { needsAction } from "./api/diagnosis.ts";
export type { Reason, Verdict } from "./api/verdicts.ts";
export { type DoctorOptions, doctor, renderReport } from "./doctor/index.ts";
export type { Access } from "./etcd/live/access.ts";
