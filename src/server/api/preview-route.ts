import * as z from "zod";
import { type Preview, previewSchema } from "../../api/preview.ts";
import { isCarriedOut, requireLife } from "../../discovery/orders.ts";
import { randomId } from "../../discovery/paths.ts";
import type { Policy, Requester } from "../../discovery/policy.ts";
import { Refusal } from "../../discovery/refusal.ts";
import { stateOf } from "../../discovery/token.ts";
import type { Changes, Records } from "../../fleet/records.ts";
import { isSameName } from "../../fleet/tags.ts";
import { orderRules } from "../../service/order-rules.ts";
import { updateOf } from "../../service/registry.ts";
import { describeOrder } from "../effects/describe.ts";
import type { Service } from "../service.ts";
import { fieldsOf } from "./order-fields.ts";
import { diagnose, type Routes, show } from "./routing.ts";
import { addTokenRoute, orderFields, type TokenCall } from "./token-route.ts";

const requestSchema = z.discriminatedUnion("order", [
  z.strictObject({ order: z.literal("rotate"), ...fieldsOf.rotate, ...orderFields }),
  z.strictObject({ order: z.literal("reset"), ...fieldsOf.reset, ...orderFields }),
  z.strictObject({ order: z.literal("resize"), ...fieldsOf.resize, ...orderFields }),
  z.strictObject({ order: z.literal("edit"), ...fieldsOf.edit, ...orderFields }),
  z.strictObject({ order: z.literal("remove-entry"), ...fieldsOf["remove-entry"], ...orderFields }),
  z.strictObject({
    order: z.enum(["pin", "unpin", "delete", "read-url", "rekey"]),
    ...orderFields,
  }),
]);
type Request = z.infer<typeof requestSchema>;

/** Runs an order's rule with made-up secrets. It looks at no other token, team or key, so it tells of none. */
function rehearse(
  records: Records,
  request: Request,
  by: Requester,
  { policy, force }: { policy: Policy; force: boolean },
): Changes {
  switch (request.order) {
    case "rotate": {
      const changes = orderRules.rotate(records, by, {
        ...request,
        force,
        successorId: randomId(),
      });
      const { successor } = changes;
      if (!successor || !request.replaceReadUrl) return changes;
      const { tags = successor.tags } = orderRules["read-url"](successor, by);
      return { ...changes, successor: { ...successor, tags } };
    }
    case "resize":
      return orderRules.resize(records, by, request);
    case "edit": {
      const owner = isSameName(request.owner ?? "", "admin") ? null : request.owner;
      return orderRules.edit(records, by, { ...request, owner });
    }
    case "remove-entry":
      return orderRules["remove-entry"](records, by, request);
    default:
      return orderRules[request.order](records, by, { policy, force, keyHash: randomId() });
  }
}

function previewOf(
  service: Service,
  { records, body, order, baseUrl }: TokenCall<Request>,
): Preview {
  const blank: Preview = {
    state: stateOf(records.token),
    isCarriedOut: isCarriedOut(records.token, order),
    ...{ obstacle: null, needsForce: false, dangers: [], effects: [] },
  };
  if (blank.isCarriedOut) return blank;
  const moment = service.registry.moment();
  const by = { source: order.source, now: moment.now };

  function attempt(force: boolean): Preview {
    try {
      requireLife(records.token, order);
      const changes = rehearse(records, body, by, { policy: moment.policy, force });
      const update = updateOf(changes, records, moment);
      const after = update.successor ?? (update.records === undefined ? records : update.records);
      const described = describeOrder({
        before: { records, view: show(service, baseUrl, records) },
        after: after && { records: after, view: show(service, baseUrl, after) },
        diagnose: (each) => diagnose(service, baseUrl, each),
        now: moment.now,
      });
      return { ...blank, ...described };
    } catch (error) {
      if (!(error instanceof Refusal) || error.code === "invalid-request") throw error;
      if (error.code !== "needs-force" || force)
        return { ...blank, obstacle: { code: error.code, text: error.message } };
      const forced = attempt(true);
      return { ...forced, needsForce: true, dangers: [...forced.dangers, ...error.causes] };
    }
  }
  return attempt(false);
}

/** What an order would do. Like a read it needs no key, stores nothing and is no use of the token. */
export function addPreviewRoute(routes: Routes): void {
  addTokenRoute(
    routes,
    {
      path: "/preview",
      summary: "Say what an order would do, and do nothing",
      body: requestSchema,
      answer: ["Its obstacle, dangers and effects", previewSchema],
    },
    (call) => previewOf(routes.service, call),
  );
}
