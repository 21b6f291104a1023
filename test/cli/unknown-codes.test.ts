import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { TokenClient } from "../../src/api/token-client.ts";
import { adminKey, call } from "../support/client.ts";
import { muster } from "../support/muster.ts";
import { startService } from "../support/service.ts";

/** A token that was reset, as a later service would show it: `change` rewrites each JSON answer. */
async function laterToken(change) {
  const service = await startService();
  const token = await service.newToken();
  await token.fill("a", "b", "c");
  await token.order("reset", { force: true });
  const server = createServer(async (request, response) => {
    const { status, body = {} } = await call(service.origin + request.url, { key: adminKey });
    for (const each of [body, ...(body.tokens ?? [])]) change(each);
    response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const origin = `http://127.0.0.1:${server.address().port}`;
  const url = `${origin}/${token.name}`;
  return { origin, url, client: new TokenClient(url, { timeout: 5000 }) };
}

test("commands show the codes that only a later service knows", async () => {
  const { origin, url } = await laterToken(({ events, findings, lineage, counts, clusters }) => {
    if (events) events[0].kind = "moved";
    if (lineage) lineage[0].endedBy = "merger";
    if (counts) counts.frozen = clusters.secure = 1;
    findings?.push({ code: "zones-uneven", severity: "notice", message: "All are in one zone" });
  });
  const [timeline, shown, list, doctor] = await Promise.all([
    muster(["token", "timeline", url]),
    muster(["token", "show", url]),
    muster(["token", "list", origin, "--key", adminKey, "--json"]),
    muster(["doctor", url, "--json"]),
  ]);
  expect(timeline).toMatchObject({ code: 0, stdout: expect.stringContaining(" moved ") });
  expect(shown).toMatchObject({ code: 0, stdout: expect.stringContaining("until its merger") });
  expect(JSON.parse(list.stdout).counts).toMatchObject({ unused: 1, frozen: 1 });
  expect(JSON.parse(doctor.stdout).findings).toContainEqual({
    code: "zones-uneven",
    severity: "error",
    message: "All are in one zone",
  });
});

test.for([
  { verdict: "wipe-later" },
  { reason: "quarantined", verdict: "keep" },
  { reason: "quarantined", verdict: "wipe" },
  { reason: "constructor", verdict: "backup-then-wipe" },
])("a node with %j is neither kept nor wiped", async (later) => {
  const { client } = await laterToken(({ nodes }) => nodes && Object.assign(nodes[0], later));
  const [changed, known] = (await client.diagnose()).nodes;
  expect(changed).toMatchObject({ verdict: "unknown", steps: [], alternatives: [] });
  expect(changed.explanation).toContain("upgrade the command");
  expect(known).toMatchObject({ verdict: "backup-then-wipe", reason: "not-back" });
  expect(known.steps).not.toEqual([]);
});

test("a token with a new health status and a new kind of question can be read", async () => {
  const { client } = await laterToken((view) => {
    view.health.status = "resting";
    view.inquiries = [{ kind: "verify", askedAt: 1 }];
  });
  const view = await client.show();
  expect(view.health.status).toBe("unknown");
  expect(view.inquiries).toEqual([{ kind: "verify", askedAt: 1 }]);
});

test("a token in a state that is not known is not acted on", async () => {
  const { client } = await laterToken((view) => Object.assign(view, { state: "frozen" }));
  await expect(client.show()).rejects.toThrow("answered 200");
});
