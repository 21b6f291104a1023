import { z } from "zod";
import { clusterReportSchema } from "../../api/agent-requests.ts";
import { restartedSchema } from "../../api/diagnosis.ts";
import type { Caller } from "../../tokens/mint.ts";
import type { Token } from "../../tokens/token.ts";
import type { Service } from "../service.ts";
import { type Api, diagnose, show, sizeField } from "./routing.ts";
import { addTokenRoute, type TokenRoute, theToken } from "./token-route.ts";

const force = z.boolean().optional();
const restarted: typeof theToken = ["The token to use, and which nodes to wipe", restartedSchema];

/** The routes that need the token's key or the admin key. */
export function addActionRoutes(api: Api, service: Service): void {
  const { operator } = service;
  const add = <Body>(
    route: TokenRoute<Body>,
    act: (name: string, caller: Caller, body: Body) => Promise<Token>,
  ): void =>
    addTokenRoute(api, service, { answer: theToken, needsKey: true, ...route }, async (call) => {
      const token = await act(call.token.name, call.caller, call.body);
      const diagnosis = route.answer === restarted && diagnose(service, call.context, token);
      return { ...show(service, call.context, token), ...(diagnosis && { diagnosis }) };
    });
  add(
    {
      path: "/rotate",
      summary: "Retire a token for one with a new URL. A repeat returns the same successor",
      body: z.strictObject({ size: sizeField.optional(), force }),
      answer: restarted,
    },
    (name, caller, { size, force = false }) => operator.rotate(name, caller, { size, force }),
  );
  add(
    {
      path: "/reset",
      summary: "Empty a token and keep its URL. One that has formed a cluster needs `force`",
      body: z.strictObject({ force }),
      answer: restarted,
    },
    (name, caller, { force = false }) => operator.reset(name, caller, force),
  );
  add(
    {
      path: "/resize",
      summary: "Set the size of an unused token, or the target size of a complete one",
      body: z.strictObject({ size: sizeField }),
    },
    (name, caller, { size }) => operator.resize(name, caller, size),
  );
  add(
    {
      path: "/adopt",
      summary: "Make a token stand for a running cluster, such as a restored one",
      body: clusterReportSchema.extend({ force }),
    },
    (name, caller, cluster) => operator.adopt(name, caller, cluster, cluster.force ?? false),
  );
  add({ path: "/pin", summary: "Keep a token from expiring" }, (name, caller) =>
    operator.setPinned(name, caller, true),
  );
  add({ path: "/unpin", summary: "Let a token expire" }, (name, caller) =>
    operator.setPinned(name, caller, false),
  );
  add({ path: "/rollback", summary: "Let old copies of data dirs start" }, (name, caller) =>
    operator.acceptRollback(name, caller),
  );
  const summary = "Delete a token, leaving no tombstone";
  addTokenRoute(api, service, { method: "delete", path: "", summary, needsKey: true }, (call) =>
    operator.delete(call.token.name, call.caller),
  );
}
