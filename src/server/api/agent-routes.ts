import {
  drainRequestSchema,
  heartbeatSchema,
  leaseRequestSchema,
  leaveRequestSchema,
  peerSchema,
  shortBeatSchema,
} from "../../api/agent-requests.ts";
import { heartbeatAnswerSchema } from "../../api/token-view.ts";
import { setDrain } from "../../cluster/agents/drain.ts";
import { applyHeartbeat } from "../../cluster/agents/heartbeat.ts";
import type { ShortBeat } from "../../cluster/agents/pulse.ts";
import type { Heartbeat } from "../../cluster/agents/requests.ts";
import { allowBack, holdLease, markLeft } from "../../cluster/membership.ts";
import { randomKey } from "../../discovery/keys.ts";
import type { Requester } from "../../discovery/lifecycle.ts";
import { Refusal } from "../../discovery/refusal.ts";
import { type Outcome, requireLive, requireToken, type Token } from "../../discovery/token.ts";
import type { AuditKind } from "../../fleet/audit-event.ts";
import type { Service } from "../service.ts";
import { type Api, show } from "./routing.ts";
import {
  addTokenRoute,
  type OrderFields,
  orderFields,
  type TokenRoute,
  theToken,
} from "./token-route.ts";

/** What `muster run`, `leave` and `drain` use. As in discovery, the token's URL is the credential. */
export function addAgentRoutes(api: Api, service: Service): void {
  const { registry } = service;
  const heartbeat: TokenRoute<Heartbeat> = {
    path: "/heartbeat",
    summary: "Report an agent and the cluster that it sees",
    body: heartbeatSchema,
    answer: ["The token", heartbeatAnswerSchema],
  };
  addTokenRoute(
    api,
    service,
    heartbeat,
    async ({ token: { name }, body, caller, baseUrl, context }) => {
      const { token, refusal } = await registry.apply(name, (current, moment) =>
        applyHeartbeat(
          requireToken(current),
          body,
          { source: caller.source, baseUrl, sightings: service.attendance.of(name) },
          moment,
          randomKey(),
        ),
      );
      return { ...show(service, context, token), refusal };
    },
  );
  const pulse: TokenRoute<ShortBeat> = {
    path: "/pulse",
    summary: "Repeat an agent's last heartbeat in short. 409 if the whole one is needed",
    body: shortBeatSchema,
    answer: ["The token", heartbeatAnswerSchema],
    emptyAnswer: "The `knownStamp` still holds",
  };
  addTokenRoute(api, service, pulse, async ({ token: { name }, body, context }) => {
    const taken = await registry.takePulse(name, body);
    if (!taken) throw new Refusal("conflict", "no such pulse is awaited: send the whole heartbeat");
    if (!taken.pulses) return undefined;
    return {
      ...show(service, context, requireToken(await registry.store.get(name))),
      refusal: null,
    };
  });
  const summary =
    "Take, renew or give up the right to change the membership. 409 while another has it";
  addTokenRoute(api, service, { path: "/lease", summary, body: leaseRequestSchema }, (call) =>
    registry.apply(call.token.name, (token, { now }) =>
      holdLease(requireLive(token), call.body, now),
    ),
  );

  const add = <Body extends OrderFields>(
    route: TokenRoute<Body>,
    kindOf: (body: Body) => AuditKind,
    rule: (token: Token, body: Body, requester: Requester) => Outcome<Token>,
  ): void =>
    addTokenRoute(
      api,
      service,
      { ...route, answer: theToken },
      async ({ token: { name }, caller, body, context }) => {
        const order = { ...caller, reason: body.reason };
        const token = await service.operator.applyByUrl(
          name,
          kindOf(body),
          order,
          (current, requester) => rule(requireLive(current), body, requester),
        );
        return show(service, context, token);
      },
    );
  const { reason } = orderFields;
  add(
    {
      path: "/leave",
      summary: "Keep a node's agent from joining",
      body: leaveRequestSchema.extend({ reason }),
    },
    () => "left",
    (token, { reason, ...peer }, requester) => markLeft(token, peer, requester),
  );
  add(
    {
      path: "/rejoin",
      summary: "Let a node that left join again",
      body: peerSchema.pick({ name: true }).extend({ reason }),
    },
    () => "rejoined",
    (token, { name }, requester) => allowBack(token, name, requester),
  );
  add(
    {
      path: "/drain",
      summary: "Keep a stopped node's place. 409 while another is drained",
      body: drainRequestSchema.extend({ reason }),
    },
    ({ duration }) => (duration > 0 ? "drained" : "undrained"),
    (token, { name, duration }, requester) => setDrain(token, name, duration, requester),
  );
}
