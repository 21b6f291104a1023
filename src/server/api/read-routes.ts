import { reportSchema } from "../../api/diagnosis.ts";
import { viewTimeline } from "../../api/show-token.ts";
import { timelineSchema } from "../../api/token-view.ts";
import type { Service } from "../service.ts";
import { type Api, diagnose, show } from "./routing.ts";
import { addTokenRoute, type TokenCall, theToken } from "./token-route.ts";

/** What anyone with a token's URL may read. None of it counts as use of the token. */
export function addReadRoutes(api: Api, service: Service): void {
  const add = (
    path: string,
    summary: string,
    answer: typeof theToken,
    read: (call: TokenCall<unknown>) => object,
  ): void => addTokenRoute(api, service, { method: "get", path, summary, answer }, read);
  add("", "Show a token", theToken, ({ context, records }) => show(service, context, records));
  add(
    "/timeline",
    "Show what happened to a token",
    ["Its events, oldest first", timelineSchema],
    ({ records }) => ({ events: viewTimeline(records.token) }),
  );
  add(
    "/diagnosis",
    "Say which nodes to wipe, and why a token is stuck",
    ["What the service can infer", reportSchema],
    ({ context, records }) => diagnose(service, context, records),
  );
}
