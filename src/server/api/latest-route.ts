import type { Routes } from "./routing.ts";
import { addTokenRoute, theToken } from "./token-route.ts";

/** Tells a key's holder whether it still works, and where. Like a read, it is no use of the token. */
export function addLatestRoute(routes: Routes): void {
  const { operator, registry } = routes.service;
  addTokenRoute(
    routes,
    {
      method: "get",
      path: "/latest",
      summary: "Show a token, or after rotations its last successor that still exists",
      needsKey: true,
      answer: theToken,
    },
    async ({ records, order, show }) => {
      for (let latest = records; ; ) {
        // Each one's, as a key or an owner that a successor has since dropped must not learn its URL.
        await operator.requireKey(latest, order);
        const successor = latest.token.tombstone?.successor;
        const next = successor && (await registry.store.get(successor));
        if (!next) return show(latest);
        latest = next;
      }
    },
  );
}
