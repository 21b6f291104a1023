import * as z from "zod";
import { restartedSchema } from "../../api/diagnosis.ts";
import { createdTokenSchema } from "../../api/token-view.ts";
import { acceptRollback } from "../../cluster/agents/marks.ts";
import { clusterReportSchema, secretIdSchema } from "../../cluster/agents/requests.ts";
import { setSecret } from "../../cluster/agents/secret.ts";
import { recoveryOrderSchema } from "../../cluster/recovery/recovery.ts";
import { cancelRecovery, orderRecovery } from "../../cluster/recovery/steps.ts";
import type { Requester } from "../../discovery/policy.ts";
import { Refusal } from "../../discovery/refusal.ts";
import type { AuditKind } from "../../fleet/audit-event.ts";
import { readUrlNote } from "../../fleet/read-url.ts";
import { type Changes, type Records, whileLive } from "../../fleet/records.ts";
import { orderRules } from "../../service/order-rules.ts";
import { fieldsOf } from "./order-fields.ts";
import { diagnose, type Routes } from "./routing.ts";
import {
  addOrderRoute,
  addTokenRoute,
  type OrderFields,
  orderFields,
  type TokenCall,
  type TokenRoute,
  theToken,
} from "./token-route.ts";

const { force } = fieldsOf.reset;
const restarted: typeof theToken = ["The token to use, and which nodes to wipe", restartedSchema];

/** A route that needs a key, and takes these fields besides an order's. */
function keyed<Fields extends z.ZodRawShape = Record<never, never>>(
  path: string,
  summary: string,
  fields?: Fields,
): Omit<TokenRoute<z.infer<z.ZodObject<Fields>>>, "isDoneIfGone"> {
  const body = z.strictObject({ ...fields, ...orderFields }) as never;
  return { path, summary, body, needsKey: true, answer: theToken };
}

/** Orders that may begin a life or hand out a secret, which the operator carries out in its own way. */
function addOperatorRoutes(routes: Routes): void {
  const { service } = routes;
  const { operator } = service;
  const diagnosed = ({ show, baseUrl }: TokenCall<unknown>, records: Records): object => ({
    ...show(records),
    diagnosis: diagnose(service, baseUrl, records),
  });
  const rotation = keyed(
    "/rotate",
    "Retire a token for one with a new URL. A repeat returns the same successor",
    fieldsOf.rotate,
  );
  addTokenRoute(routes, { ...rotation, answer: restarted }, async (call) => {
    const { size, force = false } = call.body;
    const successor = await operator.rotate(
      call.id,
      call.order,
      { size, force },
      call.body.replaceReadUrl,
    );
    return { ...diagnosed(call, successor), note: readUrlNote(successor) };
  });
  const reset = keyed(
    "/reset",
    "Empty a token and keep its URL. One that has formed a cluster needs `force`",
    fieldsOf.reset,
  );
  addTokenRoute(routes, { ...reset, answer: restarted }, async (call) =>
    diagnosed(call, await operator.reset(call.id, call.order, call.body.force ?? false)),
  );
  const adoption = {
    ...keyed("/adopt", "Make a token stand for a running cluster, such as a restored one"),
    body: clusterReportSchema.extend({
      secretId: secretIdSchema.optional(),
      force,
      ...orderFields,
    }),
  };
  addTokenRoute(routes, adoption, async ({ id, order, body, show }) =>
    show(await operator.adopt(id, order, body, body.force ?? false)),
  );
  const edit = keyed(
    "/edit",
    "Change a token's name, labels or owner. Null takes one away. The token's own key may change only labels",
    {
      ...fieldsOf.edit,
      tokenKey: z.string().optional().describe("The token's own key, for a team that claims it"),
    },
  );
  addTokenRoute(routes, edit, async ({ id, order, body, show }) =>
    show(await operator.retag(id, order, body)),
  );
  const rekeying = keyed("/rekey", "Replace a token's own key");
  const withKey: typeof theToken = ["The token, with its new key", createdTokenSchema];
  addTokenRoute(routes, { ...rekeying, answer: withKey }, async ({ id, order, show }) => {
    const { records, key } = await operator.rekey(id, order);
    return { ...show(records), key };
  });
  const deletion: TokenRoute<OrderFields> = {
    method: "delete",
    path: "",
    summary: "Delete a token, leaving no tombstone. With `lifeId`, a repeat succeeds too",
    needsKey: true,
    takesOrderInQuery: true,
    isDoneIfGone: (order) => order.lifeId !== undefined,
  };
  addTokenRoute(routes, deletion, ({ id, order }) => operator.delete(id, order));
}

/** As in discovery, the token's URL is the credential for this. */
function addEntryRoute(routes: Routes): void {
  const { operator, registry } = routes.service;
  const removal: TokenRoute<OrderFields> = {
    method: "delete",
    path: "/entries/{key}",
    summary: "Remove a node's entry, as DELETE URL/KEY does. Stop the node first",
    params: fieldsOf["remove-entry"],
    takesOrderInQuery: true,
    answer: theToken,
  };
  addTokenRoute(routes, removal, async ({ id, order, context, show }) => {
    const key = context.req.param("key") ?? "";
    const read = async (): Promise<Records> => whileLive(await registry.store.get(id));
    await operator.deleteEntry(id, order, { key }).catch(async (error: unknown) => {
      if (!(error instanceof Refusal && error.code === "key-not-found")) throw error;
      // The answer to an earlier try may have been lost.
      if (!(await read()).token.past.some((entry) => entry.key === key))
        throw new Refusal("key-not-found", "the token has no entry with this key");
    });
    return show(await read());
  });
}

/** An operator's orders on one token. All but the removal of an entry need its key, its team's or the admin's. */
export function addActionRoutes(routes: Routes): void {
  const { policy } = routes.service.registry.moment();
  const add = <Body>(
    kind: AuditKind,
    route: TokenRoute<Body>,
    rule: (records: Records, by: Requester, body: Body) => Changes,
  ): void => addOrderRoute(routes, { ...route, kind }, rule);
  addOperatorRoutes(routes);
  addEntryRoute(routes);
  add(
    "resized",
    keyed(
      "/resize",
      "Set the size of an unused token, or the target size of a complete one",
      fieldsOf.resize,
    ),
    orderRules.resize,
  );
  add(
    "recovery-ordered",
    {
      ...keyed(
        "/recovery",
        "Order a recovery, in place of any other. 409 while a member serves, unless it is a rollback",
      ),
      body: recoveryOrderSchema.extend(orderFields),
    },
    (records, by, { lifeId, orderId, reason, ...order }) =>
      orderRecovery(whileLive(records), order, by),
  );
  add(
    "recovery-cancelled",
    keyed("/recovery/cancel", "End a recovery. 409 once the token stands for the new cluster"),
    cancelRecovery,
  );
  add("pinned", keyed("/pin", "Keep a token from expiring"), (records, by) =>
    orderRules.pin(records, by, { policy }),
  );
  add(
    "unpinned",
    keyed("/unpin", "Let a token expire after `expiresAfter`, if it has one"),
    (records, by) => orderRules.unpin(records, by, { policy }),
  );
  add("rolled-back", keyed("/rollback", "Let old copies of data dirs start"), (records, by) =>
    acceptRollback(whileLive(records), by),
  );
  add(
    "secured",
    keyed(
      "/secure",
      "Move a cluster to a secret. Agents that do not hold it are refused from then on",
      {
        secretId: secretIdSchema,
      },
    ),
    (records, by, { secretId }) => setSecret(whileLive(records), secretId, by),
  );
  add(
    "read-url-replaced",
    keyed("/read-url", "Replace a token's read URL"),
    orderRules["read-url"],
  );
}
