import type { NodeReport, Report } from "../api/diagnosis.ts";
import type { Evidence } from "./evidence.ts";
import { collectFindings } from "./findings.ts";
import { type DoctorOptions, gather } from "./gather.ts";
import { judge } from "./judge.ts";
import { reportNode } from "./node-report.ts";
import { findSubjects } from "./subjects.ts";

/** The service's inferences, for the nodes of which there is no direct evidence. */
function inferRest({ token }: Evidence, seen: readonly NodeReport[]): NodeReport[] {
  const inferred = (token?.isNamed && token.diagnosis?.nodes) || [];
  return inferred.filter(
    (node) =>
      !seen.some(
        ({ name, memberId }) =>
          name === node.name || (memberId !== null && memberId === node.memberId),
      ),
  );
}

/** Evidence in, verdicts out. It is pure. */
export function examine(evidence: Evidence): Report {
  const subjects = findSubjects(evidence);
  const seen = subjects.map((subject) => {
    const { reason, cluster } = judge(subject, evidence);
    return reportNode(reason, { subject, evidence, cluster });
  });
  const nodes = [...seen, ...inferRest(evidence, seen)];
  const findings = collectFindings(evidence, subjects);
  if (!evidence.config) return { nodes, findings };
  const { name, dataDir, walDir, discovery, discoveryToken, discoveryEndpoints, peerUrls } =
    evidence.config;
  return {
    nodes,
    config: { name, dataDir, walDir, discovery, discoveryToken, discoveryEndpoints, peerUrls },
    findings,
  };
}

/** What `muster doctor` does: reads the evidence, changes nothing, and gives each node a verdict. */
export async function doctor(options: DoctorOptions): Promise<Report> {
  return examine(await gather(options));
}
