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
import { allowBack, holdLease, markLeft } from "../../cluster/agents/membership.ts";
import type { ShortBeat } from "../../cluster/agents/pulse.ts";
import type { Heartbeat } from "../../cluster/agents/requests.ts";
import { randomKey } from "../../discovery/keys.ts";
import type { Requester } from "../../discovery/policy.ts";
import { Refusal } from "../../discovery/refusal.ts";
import { requireToken } from "../../discovery/token.ts";
import type { AuditKind } from "../../fleet/audit-event.ts";
import { type Changes, type Records, whileLive } from "../../fleet/records.ts";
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
  addTokenRoute(api, service, heartbeat, async ({ id, body, caller, baseUrl, context }) => {
    const { records, result: refusal } = await registry.apply(id, (current, moment) =>
      applyHeartbeat(
        requireToken(current),
        body,
        { source: caller.source, baseUrl, sightings: service.attendance.of(id) },
        moment,
        randomKey(),
      ),
    );
    return { ...show(service, context, requireToken(records)), refusal };
  });
  const pulse: TokenRoute<ShortBeat> = {
    path: "/pulse",
    summary: "Repeat an agent's last heartbeat in short. 409 if the whole one is needed",
    body: shortBeatSchema,
    answer: ["The token", heartbeatAnswerSchema],
    emptyAnswer: "The `knownStamp` still holds",
  };
  addTokenRoute(api, service, pulse, async ({ id, body, context }) => {
    const stamp = await registry.takePulse(id, body);
    if (stamp === undefined)
      throw new Refusal("conflict", "no such pulse is awaited: send the whole heartbeat");
    if (stamp === body.knownStamp) return undefined;
    return {
      ...show(service, context, requireToken(await registry.store.get(id))),
      refusal: null,
    };
  });
  const summary =
    "Take, renew or give up the right to change the membership. 409 while another has it";
  addTokenRoute(api, service, { path: "/lease", summary, body: leaseRequestSchema }, (call) =>
    registry.apply(call.id, (records, { now }) => ({
      cluster: holdLease(whileLive(records).cluster, call.body, now),
    })),
  );

  const add = <Body extends OrderFields>(
    route: TokenRoute<Body>,
    kindOf: (body: Body) => AuditKind,
    rule: (records: Records, body: Body, requester: Requester) => Changes,
  ): void =>
    addTokenRoute(
      api,
      service,
      { ...route, answer: theToken },
      async ({ id, caller, body, context }) => {
        const order = { ...caller, reason: body.reason };
        const records = await service.operator.applyByUrl(
          id,
          kindOf(body),
          order,
          (current, requester) => rule(whileLive(current), body, requester),
        );
        return show(service, context, records);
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
    (records, { reason, ...peer }, requester) => markLeft(records, peer, requester),
  );
  add(
    {
      path: "/rejoin",
      summary: "Let a node that left join again",
      body: peerSchema.pick({ name: true }).extend({ reason }),
    },
    () => "rejoined",
    (records, { name }, requester) => allowBack(records, name, requester),
  );
  add(
    {
      path: "/drain",
      summary: "Keep a stopped node's place. 409 while another is drained",
      body: drainRequestSchema.extend({ reason }),
    },
    ({ duration }) => (duration > 0 ? "drained" : "undrained"),
    (records, { name, duration }, requester) => setDrain(records, name, duration, requester),
  );
}
