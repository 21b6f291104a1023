import * as z from "zod";
import { namedPeer } from "../cluster/agents/requests.ts";
import { noticeCodes } from "../cluster/health/problems.ts";
import { logSignCodes } from "../etcd/log/report.ts";
import { configFaultCodes } from "../node-config/node-config.ts";
import type { Code } from "../text/shell.ts";
import { nodeFacts } from "./health-view.ts";
import { codeOr, openCode } from "./open-code.ts";
import { shownTokenSchema } from "./token-view.ts";
import { isKnownVerdict, type Reason, verdictOfReason, verdicts } from "./verdicts.ts";

/** Every code of a finding. */
export const findingCodes = [
  "token-forming",
  "token-rotated",
  "token-expired",
  "token-not-found",
  "token-unreachable",
  "token-differs",
  "token-full",
  "srv-records",
  "waiter-without-entry",
  "agent-without-quorum",
  "agent-silent",
  "registration-refused",
  "registration-warning",
  "node-stopped-waiting",
  "founder-missing",
  "read-while-full",
  "no-new-token-needed",
  "peers-moved",
  "wipe-can-be-undone",
  "data-dir-not-examined",
  "data-dir-suspect",
  "data-dir-unused",
  "dirs-split",
  "initial-cluster-outdated",
  "former-members",
  "no-node-found",
  "machine-unreadable",
  "restart-pending",
  "pending-change",
  "endpoint-unreachable",
  "endpoint-silent",
  "cluster-starting",
  "no-leader",
  "member-down",
  "user-needed",
  "secret-needed",
  "secret-missing",
  "secret-differs",
  "secret-invalid",
  ...noticeCodes,
  "second-cluster",
  "agent-crash-loop",
  "cluster-problem",
  "agent-cannot-join",
  "agent-on-old-copy",
  "unfit-for-upgrade",
  "alarm-nospace",
  "alarm-corrupt",
  "db-over-quota",
  "member-duplicate",
  "gateway-failing",
  "gateway-lends-user",
  "certificate-rejected",
  "certificate-expired",
  "certificate-not-yet-valid",
  "certificate-wrong-names",
  "certificate-wrong-usage",
  "certificate-wrong-issuer",
  "certificate-wrong-key",
  "tls-file-unusable",
  "disk-full",
  "disk-read-only",
  "wal-dir-is-mount",
  "log-unreadable",
  "log-inconclusive",
  ...logSignCodes.map((code) => `log-${code}` as const),
  ...configFaultCodes,
] as const;

const stepSchema = z
  .object({ text: z.string(), command: z.string().nullable() })
  .meta({ id: "Step" });

const nodeSchema = z
  .object({
    name: z.string().nullable(),
    memberId: z.string().nullable(),
    clusterId: z.string().nullable(),
    dataDir: z.string().nullable(),
    running: z.boolean().nullable().describe("Null if the evidence cannot tell"),
    ...nodeFacts,
    etcdVersion: z.string().optional(),
    verdict: codeOr(verdicts, "unknown"),
    reason: openCode(Object.keys(verdictOfReason) as Reason[]),
    explanation: z.string(),
    inferred: z.boolean().describe("The verdict does not rest on the data dir itself"),
    lastCopy: z.boolean().describe("It may hold data that no live cluster is known to hold too"),
    steps: z.array(stepSchema),
    alternatives: z.array(z.object({ title: z.string(), steps: z.array(stepSchema) })),
    disk: z
      .object({
        walDir: z.string(),
        mayHoldData: z.boolean(),
        clusterVersion: z.string().nullable(),
        term: z.int().nullable(),
        commitIndex: z.int().nullable(),
        lastIndex: z.int().nullable(),
        members: z.array(z.object({ ...namedPeer, id: z.string(), isLearner: z.boolean() })),
      })
      .nullable()
      .describe("What the data dir holds, if it was read"),
  })
  .meta({ id: "NodeReport" });

/** A node whose verdict this release does not know is neither kept nor wiped. */
function withKnownVerdict(node: NodeReport): NodeReport {
  return isKnownVerdict(node)
    ? node
    : {
        ...node,
        verdict: "unknown",
        explanation: `The service is newer than this command: upgrade the command before you act. The service says: ${node.explanation}`,
        steps: [],
        alternatives: [],
      };
}

const findingSchema = z
  .object({
    code: openCode(findingCodes),
    severity: codeOr(["error", "warning", "info"], "error"),
    message: z.string().describe("Its first sentence is the cause, and the rest what to do"),
    command: z.string().optional().describe("The command to run next, if one can help"),
    member: z.string().optional().describe("The node whose agent it is about"),
    entryKey: z.string().optional().describe("The token's entry whose removal would fix it"),
  })
  .meta({ id: "Finding" });

const configSchema = z.object({
  name: z.string().nullable(),
  dataDir: z.string().nullable(),
  walDir: z.string().nullable(),
  discovery: z.string().nullable(),
  discoveryToken: z.string().nullable(),
  discoveryEndpoints: z.array(z.string()),
  peerUrls: z.array(z.string()),
});

const sightingSchema = z.object({
  node: z.string(),
  kind: z.enum(["process", "unit", "container", "settings", "data-dir", "certificate", "log"]),
  place: z.string(),
});

/** What the doctor and the service's diagnosis both report. */
export const reportSchema = z
  .object({
    nodes: z.array(nodeSchema).overwrite((nodes) => nodes.map(withKnownVerdict)),
    config: configSchema.optional(),
    configs: z.array(configSchema).optional().describe("In place of `config`, for several nodes"),
    found: z.array(sightingSchema).optional().describe("What the doctor found by itself"),
    findings: z.array(findingSchema),
  })
  .meta({ id: "Diagnosis" });

export type Step = z.infer<typeof stepSchema>;
export type NodeReport = z.infer<typeof nodeSchema>;
export type Finding = z.infer<typeof findingSchema>;
export type Sighting = z.infer<typeof sightingSchema>;
export type Report = z.infer<typeof reportSchema>;

/** Whether someone has to do something, or to look again, which is what exit code 1 means. */
export function needsAction({ nodes, findings }: Report): boolean {
  return (
    nodes.some(({ verdict, steps }) => verdict !== "keep" || steps.length > 0) ||
    findings.some(({ severity, code }) => severity === "error" || code === "cluster-starting")
  );
}

/** The answer to a reset or a rotation: the token to use, and which nodes to wipe. */
export const restartedSchema = shownTokenSchema.extend({
  diagnosis: reportSchema,
  note: z
    .string()
    .optional()
    .describe("After a rotation: that the read URL still works, and how to end it"),
});

/** A finding. */
export function finding(
  severity: Finding["severity"],
  code: (typeof findingCodes)[number],
  message: string,
  command?: Code,
): Finding {
  return { code, severity, message, ...(command && { command: command.code }) };
}
