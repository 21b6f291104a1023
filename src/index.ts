export type { Finding, NodeReport, Reason, Report, Step, Verdict } from "./api/diagnosis.ts";
export { needsAction } from "./api/diagnosis.ts";
export { type DoctorOptions, doctor, renderReport } from "./doctor/index.ts";
export type { Access } from "./etcd/live/access.ts";
