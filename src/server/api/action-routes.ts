import * as z from "zod";
import { clusterReportSchema } from "../../api/agent-requests.ts";
import { restartedSchema } from "../../api/diagnosis.ts";
import { recoveryOrderSchema } from "../../api/recovery-view.ts";
import { createdTokenSchema } from "../../api/token-view.ts";
import { acceptRollback } from "../../cluster/agents/marks.ts";
import { cancelRecovery, orderRecovery } from "../../cluster/recovery/steps.ts";
import { resize, setPinned } from "../../discovery/lifecycle.ts";
import { randomId } from "../../discovery/paths.ts";
import type { Requester } from "../../discovery/policy.ts";
import type { AuditKind } from "../../fleet/audit-event.ts";
import { replaceReadUrl } from "../../fleet/read-url.ts";
import { type Changes, type Records, whileLive } from "../../fleet/records.ts";
import {
  labelKeySchema,
  labelValueSchema,
  nameSchema,
  ownerSchema,
} from "../../fleet/tag-schemas.ts";
import type { KeyedOrder } from "../../service/operator.ts";
import type { Service } from "../service.ts";
import { type Api, diagnose, show, sizeField } from "./routing.ts";
import {
  addTokenRoute,
  type OrderFields,
  orderFields,
  type TokenRoute,
  theToken,
} from "./token-route.ts";

const force = z.boolean().optional();
const onlyOrder = { body: z.strictObject(orderFields) };
const restarted: typeof theToken = ["The token to use, and which nodes to wipe", restartedSchema];

/** The routes that need the token's key, its team's or the admin's. */
export function addActionRoutes(api: Api, service: Service): void {
  const { operator, registry } = service;
  const add = <Body extends OrderFields>(
    route: TokenRoute<Body>,
    act: (id: string, order: KeyedOrder, body: Body) => Promise<Records>,
  ): void =>
    addTokenRoute(api, service, { answer: theToken, needsKey: true, ...route }, async (call) => {
      const order = { ...call.caller, lifeId: call.body.lifeId, reason: call.body.reason };
      const records = await act(call.id, order, call.body);
      const diagnosis = route.answer === restarted && diagnose(service, call.context, records);
      return { ...show(service, call.context, records), ...(diagnosis && { diagnosis }) };
    });
  add(
    {
      path: "/rotate",
      summary: "Retire a token for one with a new URL. A repeat returns the same successor",
      body: z.strictObject({ size: sizeField.optional(), force, ...orderFields }),
      answer: restarted,
    },
    (id, order, { size, force = false }) => operator.rotate(id, order, { size, force }),
  );
  add(
    {
      path: "/reset",
      summary: "Empty a token and keep its URL. One that has formed a cluster needs `force`",
      body: z.strictObject({ force, ...orderFields }),
      answer: restarted,
    },
    (id, order, { force = false }) => operator.reset(id, order, force),
  );
  const addRule = <Body extends OrderFields>(
    kind: AuditKind,
    route: TokenRoute<Body>,
    rule: (records: Records, requester: Requester, body: Body) => Changes,
  ): void =>
    add(route, (id, order, body) =>
      operator.apply(id, kind, order, (records, by) => rule(records, by, body)),
    );
  addRule(
    "resized",
    {
      path: "/resize",
      summary: "Set the size of an unused token, or the target size of a complete one",
      body: z.strictObject({ size: sizeField, ...orderFields }),
    },
    ({ token }, by, { size }) => ({ token: resize(token, size, by) }),
  );
  add(
    {
      path: "/adopt",
      summary: "Make a token stand for a running cluster, such as a restored one",
      body: clusterReportSchema.extend({ force, ...orderFields }),
    },
    (id, order, { reason, ...cluster }) =>
      operator.adopt(id, order, cluster, cluster.force ?? false),
  );
  addRule(
    "recovery-ordered",
    {
      path: "/recovery",
      summary: "Order a recovery, in place of any other. 409 while a member serves",
      body: recoveryOrderSchema.extend(orderFields),
    },
    (records, by, { lifeId, reason, ...order }) => orderRecovery(whileLive(records), order, by),
  );
  addRule(
    "recovery-cancelled",
    {
      path: "/recovery/cancel",
      summary: "End a recovery. 409 once the token stands for the new cluster",
      body: z.strictObject(orderFields),
    },
    cancelRecovery,
  );
  addRule(
    "pinned",
    { path: "/pin", summary: "Keep a token from expiring", ...onlyOrder },
    ({ token }, by) => ({ token: setPinned(token, true, by, registry.moment().policy) }),
  );
  addRule(
    "unpinned",
    {
      path: "/unpin",
      summary: "Let a token expire after `expiresAfter`, if it has one",
      ...onlyOrder,
    },
    ({ token }, by) => ({ token: setPinned(token, false, by, registry.moment().policy) }),
  );
  addRule(
    "rolled-back",
    { path: "/rollback", summary: "Let old copies of data dirs start", ...onlyOrder },
    (records, by) => acceptRollback(whileLive(records), by),
  );
  addRule(
    "read-url-replaced",
    { path: "/read-url", summary: "Replace a token's read URL", ...onlyOrder },
    (records, by) => replaceReadUrl(records, randomId(), by),
  );
  add(
    {
      path: "/edit",
      summary:
        "Change a token's name, labels or owner. Null takes one away. The token's own key may change only labels",
      body: z.strictObject({
        name: nameSchema.nullable().optional(),
        labels: z.record(labelKeySchema, labelValueSchema.nullable()).optional(),
        owner: ownerSchema.nullable().optional(),
        ...orderFields,
      }),
    },
    (id, order, { name, labels, owner }) => operator.retag(id, order, { name, labels, owner }),
  );
  const rekeying: TokenRoute<OrderFields> = {
    path: "/rekey",
    summary: "Replace a token's own key",
    body: z.strictObject(orderFields),
    needsKey: true,
    answer: ["The token, with its new key", createdTokenSchema],
  };
  addTokenRoute(api, service, rekeying, async ({ id, caller, body, context }) => {
    const { records, key } = await operator.rekey(id, { ...caller, ...body });
    return { ...show(service, context, records), key };
  });
  const deletion: TokenRoute<OrderFields> = {
    method: "delete",
    path: "",
    summary: "Delete a token, leaving no tombstone. With `lifeId`, a repeat succeeds too",
    needsKey: true,
    takesOrderInQuery: true,
    isDoneIfGone: (order) => order.lifeId !== undefined,
  };
  addTokenRoute(api, service, deletion, ({ id, caller, body }) =>
    operator.delete(id, { ...caller, ...body }),
  );
}
