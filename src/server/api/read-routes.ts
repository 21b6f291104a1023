import type { ServerResponse } from "node:http";
import { reportSchema } from "../../api/diagnosis.ts";
import { viewTimeline } from "../../api/show-token.ts";
import { fullSchema, fullWait, timelineSchema } from "../../api/token-view.ts";
import { stateOf } from "../../discovery/token.ts";
import type { Registry } from "../../service/registry.ts";
import type { Watcher } from "../../service/watchers.ts";
import { diagnose, type Routes } from "./routing.ts";
import { addTokenRoute, type TokenCall, theToken } from "./token-route.ts";

/** Resolves to whether a token is full, once it has stopped forming, the wait is over or the client has gone. */
async function awaitFull(
  registry: Registry,
  id: string,
  response: ServerResponse,
): Promise<boolean> {
  let end = (_isFull: boolean): void => {};
  const ended = new Promise<boolean>((resolve) => {
    end = resolve;
  });
  const watcher: Watcher = {
    onChange(token): void {
      const state = token && stateOf(token);
      if (state !== "forming") end(state === "complete");
    },
    onStop: () => end(false),
  };
  const timer = setTimeout(watcher.onStop, fullWait);
  response.once("close", watcher.onStop);
  try {
    await registry.watch(id, watcher);
    return await ended;
  } finally {
    clearTimeout(timer);
    registry.watchers.remove(id, watcher);
  }
}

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
    "/full",
    `Wait up to ${fullWait / 1000} s for a forming token to fill`,
    ["Whether it is full", fullSchema],
    // Not `async`, which would hold the call, and so its token, during the wait.
    ({ id, context }) =>
      service.stopping.aborted
        ? { isFull: false }
        : awaitFull(service.registry, id, context.env.outgoing).then((isFull) => ({ isFull })),
  );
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
