import { expect, test } from "vitest";
import { adminKey, call, peer } from "../support/client.ts";
import { madeUpCluster } from "../support/fleet.ts";
import { cannedServer, copyOf, importJson, runImport } from "../support/old-servers.ts";
import { freePort } from "../support/scratch.ts";
import { startService } from "../support/service.ts";

const size = [200, { action: "get", node: { value: "2" } }];

test("takes the rewrite's answers, and no blank or failed answer for an empty token", async () => {
  const service = await startService();
  const lists = {
    blank: [200, ""],
    page: [200, "<html>Sign in</html>"],
    bare: [200, { action: "get", node: {} }],
    failing: [500, "\n"],
    moved: [301, "", { Location: "https://old.example/moved" }],
    unknown: [400, "unable to GET token\n"],
    nested: [
      200,
      { node: { dir: true, nodes: [{ key: "/nested/x", dir: true, createdIndex: 4 }] } },
    ],
  };
  const old = await cannedServer((url) =>
    url.endsWith("/_config/size") ? size : lists[url.slice(1)],
  );
  // It sorts by key, and its nodes know it by another name than this test does.
  const nodes = ["b", "a"].map((name, position) => {
    const { id, value } = peer(name, "http://old.example/good/");
    return { key: `/good/${id}`, value, createdIndex: 9 - position };
  });
  lists.good = [200, { action: "get", node: { key: "/good", dir: true, nodes } }];
  const urls = Object.keys(lists).map((name) => `${old.origin}/${name}`);
  const closed = `http://127.0.0.1:${await freePort()}/closed`;

  const { code, tokens } = await importJson(
    service,
    [closed, "--from-file", "-", "--old-host", "https://old.example/"],
    {
      input: `\ufeff${urls.join("\r\n")}\r\n"${urls.at(-1)}/"`,
      env: { ETCDCTL_USER: "root:secret" },
    },
  );
  expect(code).toBe(1);
  const why = (text) => ({ outcome: "skipped", detail: expect.stringContaining(text) });
  expect(tokens).toMatchObject([
    ...["ECONNREFUSED", "200", "200", "200", "500", "a redirect", "unable to GET", "directory"].map(
      why,
    ),
    { outcome: "imported", state: "complete" },
  ]);
  expect(
    (await call(`${service.origin}/api/v1/tokens`, { key: adminKey })).body.tokens,
  ).toMatchObject([{ seed: "http://old.example/good/", members: [{ name: "a" }, { name: "b" }] }]);
  expect(old.requests.filter(({ headers }) => headers.authorization)).toEqual([]);
});

test("from another Muster, a token stays complete without an entry, and overflow stays out", async () => {
  const [old, service] = [await startService(), await startService()];
  const [token, rotated] = [await old.newToken(2), await old.newToken()];
  await token.command("reset");
  await token.fill("a", "b", "late");
  await token.remove("a");
  await token.order("resize", { size: 5 });
  await rotated.rotate();
  const { tokens } = await importJson(service, [token.url, rotated.url]);
  expect(tokens).toMatchObject([
    { outcome: "imported" },
    { outcome: "skipped", code: "not-found" },
  ]);
  const { clusterId, seed, lifeId } = await token.show();
  expect(await copyOf(service, token.url).show()).toMatchObject({
    ...{ state: "complete", size: 2, targetSize: 5, life: 2, clusterId, seed, lifeId },
    founders: [{ name: "a" }, { name: "b" }],
    members: [{ name: "b" }],
    overflow: [{ name: "late" }],
  });
});

test("from another Muster, a cluster that went back to older data is still known for it", async () => {
  const [old, service] = [await startService(), await startService()];
  const [steady, forked] = [await old.newToken(), await old.newToken()];
  for (const token of [steady, forked]) await madeUpCluster(token);
  await forked.order("rollback");
  await importJson(service, [steady.url, forked.url]);
  expect(await copyOf(service, steady.url).show()).not.toHaveProperty("forkedLifeIds");
  // No agent has reported to the copy yet.
  await call(`${copyOf(service, steady.url).api}/rollback`, { method: "POST", key: adminKey });
  for (const token of [steady, forked]) {
    const { clusterLifeId } = await token.show();
    expect((await copyOf(service, token.url).show()).forkedLifeIds).toEqual([clusterLifeId]);
  }
});

test("says loudly that a token has formed since, and its way out works", async () => {
  const [old, service] = [await startService(), await startService()];
  const token = await old.newToken(1);
  const copy = copyOf(service, token.url);
  expect(await runImport(service, [token.url, "--label", "from=old", "--pin"])).toMatchObject({
    code: 0,
    stdout: `imported  unused  ${token.url}\n\n1 imported, 0 already there, 0 skipped.\n`,
  });
  expect((await copy.show()).labels).toEqual({ from: "old" });
  await token.fill("a");
  const { code, stdout } = await runImport(service, [token.url]);
  expect(code).toBe(1);
  expect(stdout).toContain("DANGER, a cluster can split");
  expect(stdout).toContain(`  muster token delete ${copy.url}\n`);
  await call(copy.api, { method: "DELETE", key: adminKey });
  expect((await runImport(service, [token.url])).stdout).toContain("imported  complete");
});

test("refuses bad input before it reads anything", async () => {
  const service = await startService();
  const old = await cannedServer(() => undefined);
  const url = `${old.origin}/t`;
  const cases = [
    [[], 2, "give either"],
    [[url, "--from-etcd", old.origin], 2, "give either"],
    [["t"], 2, "whole URL"],
    [["--from-file", "-"], 2, "line 2 is not"],
    [["--from-etcd", url], 2, "--from-etcd"],
    [[url, "--old-host", "old.example"], 2, "what precedes the token"],
    [[url, "--key", "wrong"], 1, "needs a team's key or the admin's"],
    [[url, "--owner", "nobody"], 1, "no team nobody"],
  ];
  for (const [args, code, cause] of cases) {
    expect(await runImport(service, args, { input: `${url}\nprod` })).toMatchObject({
      ...{ code, stdout: "" },
      stderr: expect.stringContaining(cause),
    });
  }
  expect(old.requests).toEqual([]);
});

test("says that an unused token will expire, unless it is pinned", async () => {
  const [old, service] = [await startService(), await startService()];
  const { url } = await old.newToken();
  expect((await runImport(service, [url, "--dry-run"])).stdout).toMatch(/\(1\s+here\).*--pin/s);
  expect((await runImport(service, [url, "--pin"])).stdout).not.toContain("--pin");
});
