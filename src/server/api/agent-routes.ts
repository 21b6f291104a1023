import type { Context } from "hono";
import type { z } from "zod";
import {
  drainRequestSchema,
  heartbeatSchema,
  leaseRequestSchema,
  leaveRequestSchema,
  peerSchema,
} from "../../api/agent-requests.ts";
import { heartbeatAnswerSchema, shownTokenSchema } from "../../api/token-view.ts";
import { setDrain } from "../../tokens/drain.ts";
import { applyHeartbeat } from "../../tokens/heartbeat.ts";
import type { Requester } from "../../tokens/lifecycle.ts";
import { allowBack, holdLease, markLeft } from "../../tokens/membership.ts";
import type { Moment } from "../../tokens/policy.ts";
import { type Outcome, requireLive, requireToken, type Token } from "../../tokens/token.ts";
import { baseUrlOf, callerOf } from "../caller.ts";
import type { Service } from "../service.ts";
import { type Api, type ApiEnv, findToken, json, problems, show, tokenParams } from "./routing.ts";

/** What `muster run`, `leave` and `drain` use. As in discovery, the token's URL is the credential. */
export function addAgentRoutes(api: Api, service: Service): void {
  const apply = async <Result>(
    context: Context<ApiEnv>,
    rule: (token: Token, requester: Requester, moment: Moment) => Outcome<Result>,
  ): Promise<Result> => {
    const { name } = await findToken(service, context.req.param("token") ?? "");
    const { source } = callerOf(context.env.incoming, service.settings);
    return service.registry.apply(name, (token, moment) =>
      rule(requireToken(token), { source, now: moment.now }, moment),
    );
  };
  const shown = { 200: json("The token", shownTokenSchema), ...problems };

  api.openapi(
    {
      method: "post",
      path: "/api/v1/tokens/{token}/heartbeat",
      summary: "Report an agent and the cluster that it sees",
      request: {
        params: tokenParams,
        body: { ...json("The agent", heartbeatSchema), required: true },
      },
      responses: { 200: json("The token", heartbeatAnswerSchema), ...problems },
    },
    async (context) => {
      const beat = context.req.valid("json");
      const baseUrl = baseUrlOf(context.env.incoming, service.settings);
      const { token, refusal } = await apply(context, (current, { source }, moment) =>
        applyHeartbeat(current, beat, { source, baseUrl }, moment),
      );
      return context.json({ ...show(service, context, token), refusal }, 200);
    },
  );
  api.openapi(
    {
      method: "post",
      path: "/api/v1/tokens/{token}/lease",
      summary:
        "Take, renew or give up the right to change the membership. 409 while another has it",
      request: {
        params: tokenParams,
        body: { ...json("Who, and for how long", leaseRequestSchema), required: true },
      },
      responses: { 204: { description: "Done" }, ...problems },
    },
    async (context) => {
      await apply(context, (token, { now }) =>
        holdLease(requireLive(token), context.req.valid("json"), now),
      );
      return context.body(null, 204);
    },
  );
  const addNodeRoute = <Body>(
    verb: string,
    summary: string,
    schema: z.ZodType<Body>,
    rule: (token: Token, body: Body, requester: Requester) => Outcome<Token>,
  ): void => {
    const body = { ...json("The node", schema as z.ZodType), required: true };
    api.openapi(
      {
        method: "post",
        path: `/api/v1/tokens/{token}/${verb}`,
        summary,
        request: { params: tokenParams, body },
        responses: shown,
      },
      async (context) => {
        const token = await apply(context, (current, requester) =>
          rule(requireLive(current), context.req.valid("json") as Body, requester),
        );
        return context.json(show(service, context, token), 200);
      },
    );
  };
  addNodeRoute("leave", "Keep a node's agent from joining", leaveRequestSchema, markLeft);
  addNodeRoute(
    "rejoin",
    "Let a node that left join again",
    peerSchema.pick({ name: true }),
    (token, { name }, requester) => allowBack(token, name, requester),
  );
  addNodeRoute(
    "drain",
    "Keep a node from being replaced while it is stopped. 409 while another is drained",
    drainRequestSchema,
    (token, { name, duration }, requester) => setDrain(token, name, duration, requester),
  );
}
