import * as z from "zod";
import {
  answerRequestSchema,
  inquirySchema,
  recoveryReportSchema,
} from "../../api/recovery-view.ts";
import { answer, ask, awaitedAgents, requireInquiry } from "../../cluster/recovery/inquiries.ts";
import type { InquiryKind } from "../../cluster/recovery/inquiry.ts";
import { reportRecovery } from "../../cluster/recovery/steps.ts";
import { limits } from "../../discovery/limits.ts";
import { whileLive } from "../../fleet/records.ts";
import type { Service } from "../service.ts";
import type { Api } from "./routing.ts";
import { addTokenRoute } from "./token-route.ts";

const questionSchema = z.strictObject({
  named: z
    .string()
    .max(limits.nameBytes)
    .optional()
    .describe("A snapshot that is to be listed, however old it is"),
});

function addInquiryRoutes(api: Api, service: Service, kind: InquiryKind, summary: string): void {
  const { registry } = service;
  const path = `/inquiries/${kind}`;
  addTokenRoute(api, service, { path, summary, body: questionSchema }, ({ id, body }) =>
    registry.apply(id, (records, moment) => ({
      cluster: ask(whileLive(records), kind, moment, body.named),
    })),
  );
  addTokenRoute(
    api,
    service,
    { method: "get", path, summary: "Read the answers", answer: ["The question", inquirySchema] },
    ({ records }) => {
      const inquiry = requireInquiry(whileLive(records).cluster, kind);
      return { ...inquiry, awaited: awaitedAgents(records.cluster, inquiry, registry.moment()) };
    },
  );
  addTokenRoute(
    api,
    service,
    { path: `${path}/answers`, summary: "Answer, as an agent", body: answerRequestSchema },
    ({ id, body }) =>
      registry.apply(id, (records) => ({ cluster: answer(whileLive(records), kind, body) })),
  );
}

/** What `muster snapshot`, `muster recover` and their agents use with the URL alone. The order is among the action routes. */
export function addRecoveryRoutes(api: Api, service: Service): void {
  const { operator } = service;
  addInquiryRoutes(api, service, "holdings", "Ask every agent what data and snapshots it has");
  addInquiryRoutes(api, service, "snapshot", "Ask one member's agent to take a snapshot");
  addTokenRoute(
    api,
    service,
    {
      path: "/recovery/reports",
      summary: "Report a step, as an agent",
      body: recoveryReportSchema,
    },
    ({ id, caller, body }) =>
      operator.applyByUrl(id, "recovery-reported", caller, (records, requester) =>
        reportRecovery(records, body, requester),
      ),
  );
}
