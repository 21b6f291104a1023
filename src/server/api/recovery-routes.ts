import { answerRequestSchema, inquirySchema } from "../../api/recovery-view.ts";
import { answer, ask, awaitedAgents, requireInquiry } from "../../cluster/recovery/inquiries.ts";
import { type InquiryKind, subjectSchema } from "../../cluster/recovery/inquiry.ts";
import { recoveryReportSchema } from "../../cluster/recovery/recovery.ts";
import { reportRecovery } from "../../cluster/recovery/steps.ts";
import { whileLive } from "../../fleet/records.ts";
import type { Routes } from "./routing.ts";
import { addTokenRoute } from "./token-route.ts";

function addInquiryRoutes(routes: Routes, kind: InquiryKind, summary: string): void {
  const { registry, operator } = routes.service;
  const path = `/inquiries/${kind}`;
  addTokenRoute(
    routes,
    { path, summary, needsSecret: true, body: subjectSchema },
    async ({ id, body, records: found, order }) => {
      // Agents would tell whoever has the URL of their nodes' files and buckets.
      if (body.outside !== undefined) await operator.requireKey(found, order);
      return registry.apply(id, (records, moment) => ({
        cluster: ask(whileLive(records), kind, moment, body),
      }));
    },
  );
  addTokenRoute(
    routes,
    {
      method: "get",
      path,
      needsSecret: true,
      summary: "Read the answers",
      answer: ["The question", inquirySchema],
    },
    ({ records }) => {
      const inquiry = requireInquiry(whileLive(records).cluster, kind);
      return { ...inquiry, awaited: awaitedAgents(records.cluster, inquiry, registry.moment()) };
    },
  );
  addTokenRoute(
    routes,
    {
      path: `${path}/answers`,
      needsSecret: true,
      summary: "Answer, as an agent",
      body: answerRequestSchema,
    },
    ({ id, body }) =>
      registry.apply(id, (records) => ({ cluster: answer(whileLive(records), kind, body) })),
  );
}

/** What `muster snapshot`, `muster recover` and their agents use. The order is among the action routes. */
export function addRecoveryRoutes(routes: Routes): void {
  const { operator } = routes.service;
  addInquiryRoutes(routes, "holdings", "Ask every agent what data and snapshots it has");
  addInquiryRoutes(routes, "snapshot", "Ask one member's agent to take a snapshot");
  addInquiryRoutes(routes, "verify", "Ask one agent to restore a snapshot on trial");
  addTokenRoute(
    routes,
    {
      path: "/recovery/reports",
      needsSecret: true,
      summary: "Report a step, as an agent",
      body: recoveryReportSchema,
    },
    ({ id, order, body }) =>
      operator.applyByUrl(id, "recovery-reported", order, (records, requester) =>
        reportRecovery(records, body, requester),
      ),
  );
}
