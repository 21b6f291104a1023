import { posix } from "node:path";
import * as z from "zod";
import { reasonSchema } from "../api/audit-view.ts";
import { needsAction } from "../api/diagnosis.ts";
import { viewToken } from "../api/show-token.ts";
import { urlOf } from "../discovery/paths.ts";
import { Refusal } from "../discovery/refusal.ts";
import { requireToken, type Token } from "../discovery/token.ts";
import { dirKinds, judgeDirSummary, renderReport } from "../doctor/index.ts";
import { readUrlNote } from "../fleet/read-url.ts";
import type { KeyedOrder } from "../service/operator.ts";
import { baseUrlOf, callerOf } from "./caller.ts";
import { type Exchange, sendText } from "./exchange.ts";
import { readFields, readSize } from "./form.ts";
import { readFlag } from "./v2/options.ts";
import { findTarget } from "./v2/target.ts";

type Command = (
  exchange: Exchange,
  token: Token,
  fields: URLSearchParams,
  baseUrl: string,
) => Promise<void>;

const id = z
  .string()
  .regex(/^[0-9a-f]{1,16}$/)
  .optional();
const dirSummarySchema = z
  .object({
    kind: z.enum(dirKinds),
    memberId: id,
    clusterId: id,
    running: z.stringbool().optional(),
    madeAt: z.coerce.number().optional(),
    lifeId: z.string().max(64).optional(),
  })
  .refine(({ kind, memberId, clusterId }) => kind !== "member" || (memberId && clusterId));

function orderOf({ request, service }: Exchange, fields: URLSearchParams): KeyedOrder {
  const reason = reasonSchema.safeParse(fields.get("reason") ?? undefined);
  if (!reason.success)
    throw new Refusal("invalid-request", `reason: ${reason.error.issues[0]?.message}`);
  return {
    ...callerOf(request, service.settings),
    lifeId: fields.get("lifeId") ?? undefined,
    reason: reason.data,
  };
}

const commands = new Map<string, Command>([
  [
    "rotate",
    async (exchange, token, fields, baseUrl) => {
      const { response, service } = exchange;
      const successor = await service.operator.rotate(
        token.id,
        orderOf(exchange, fields),
        {
          size: readSize(fields),
          force: readFlag(fields, "force") ?? false,
        },
        readFlag(fields, "replaceReadUrl"),
      );
      // Scripts take the whole body for the URL.
      const note = readUrlNote(successor);
      sendText(
        response,
        200,
        urlOf(successor.token, baseUrl),
        note ? { "X-Muster-Note": note } : {},
      );
    },
  ],
  [
    "reset",
    async (exchange, token, fields, baseUrl) => {
      const { response, service } = exchange;
      if (fields.has("size"))
        throw new Refusal(
          "invalid-request",
          "a reset takes no size: resize the token afterwards, or rotate it",
        );
      const emptied = await service.operator.reset(
        token.id,
        orderOf(exchange, fields),
        readFlag(fields, "force") ?? false,
      );
      sendText(response, 200, urlOf(emptied.token, baseUrl));
    },
  ],
  [
    "check",
    async ({ response, service }, token, fields, baseUrl) => {
      const summary = dirSummarySchema.safeParse(Object.fromEntries(fields));
      if (!summary.success)
        throw new Refusal(
          "invalid-request",
          "this route is for /check.sh: it takes kind, memberId and clusterId",
        );
      const records = requireToken(await service.registry.store.get(token.id));
      const report = judgeDirSummary(
        summary.data,
        viewToken(records, baseUrl, service.registry.moment()),
      );
      sendText(
        response,
        200,
        `${renderReport(report, "omit")}muster-exit ${needsAction(report) ? 1 : 0}`,
      );
    },
  ],
]);

/** Whether a POST to a path with this last segment is a command. */
export function isTokenCommand(segment: string | undefined): boolean {
  return commands.has(segment ?? "");
}

/** `POST URL/rotate`, `URL/reset` and `URL/check`: plain text, for curl. */
export async function serveTokenCommand(exchange: Exchange): Promise<void> {
  const { request, service, path, query } = exchange;
  const fields = await readFields(request, query);
  const { token, key } = await findTarget(posix.dirname(path), service.registry.store);
  const found = requireToken(key === "" ? token : undefined);
  await commands.get(posix.basename(path))?.(
    exchange,
    found,
    fields,
    baseUrlOf(request, service.settings),
  );
}
