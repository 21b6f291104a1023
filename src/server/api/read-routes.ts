import { reportSchema } from "../../api/diagnosis.ts";
import { viewTimeline } from "../../api/show-token.ts";
import { timelineSchema } from "../../api/token-view.ts";
import { diagnose, type Routes } from "./routing.ts";
import { addTokenRoute, type TokenCall, theToken } from "./token-route.ts";

/** What anyone with a token's URL may read. None of it counts as use of the token. */
export function addReadRoutes(routes: Routes): void {
  const { service } = routes;
  const add = (
    path: string,
    summary: string,
    answer: typeof theToken,
    read: (call: TokenCall<unknown>) => object,
  ): void => addTokenRoute(routes, { method: "get", path, summary, answer }, read);
  add("", "Show a token", theToken, ({ show, records }) => show(records));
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
    ({ baseUrl, records }) => diagnose(service, baseUrl, records),
  );
}
