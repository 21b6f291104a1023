import { once } from "node:events";
import { createServer, request } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { call, tokenAt } from "../support/client.ts";
import { madeUpCluster } from "../support/fleet.ts";
import { muster, serve } from "../support/muster.ts";

const key = "our-admin-key.with/dashes";
const machineId = "9f86d081884c7d659a2feaa0c55ad015";
const clusterSecret = "c0ffee0123456789".repeat(4);
const escaped = (text) => text.replace(/./g, (letter) => `%${letter.charCodeAt(0).toString(16)}`);
const start = (flags = []) => serve(flags, { env: { DISC_ADMIN_KEY: key } });

test("nothing secret leaves by a read URL, the metrics, the log or the audit log", async () => {
  const service = await start();
  const made = await call(`${service.origin}/new`, { key });
  const first = tokenAt(made.text, made.headers.get("x-muster-key"));
  const { body } = await call(`${first.api}/rotate`, { method: "POST", key });
  const token = tokenAt(body.url, first.key);
  const { readUrl } = body;
  const secrets = [token.name, first.name, readUrl.slice(-32), first.key, clusterSecret, key];
  const pasted = secrets.join(" ");
  const name = `n-${token.name}`;
  const cluster = await madeUpCluster(token, [name, machineId, "c"]);
  await cluster.beat(name, {
    zone: first.name,
    certificate: { file: `/${pasted}`, endsAt: 1, warnAt: 0 },
    vitals: { version: `3.5.9-${token.name.toUpperCase()}` },
  });
  await cluster.beat(machineId, { vitals: { dbSize: 9000 }, upkeep: {} });
  for (const secret of secrets)
    await cluster.standBy(secret.toUpperCase().replace(/^[A-Z\d]{32}$/, secret), {
      obstacle: escaped(secret),
    });
  for (const [verb, reason] of [
    ["pin", pasted],
    ["unpin", `x${escaped(key)} ${key.toUpperCase()}`],
  ])
    expect((await token.order(verb, { reason })).status).toBe(200);

  const read = async (url) => (await call(url, { key })).text;
  const paths = ["api/v1/audit", "api/v1/prometheus", "metrics", "metrics/clusters"];
  const urls = [
    readUrl,
    `${readUrl}/health`,
    `${readUrl}/prometheus`,
    ...paths.map((path) => `${service.origin}/${path}`),
  ];
  await service.process.logged(/"unpinned"/);
  for (const text of [...(await Promise.all(urls.map(read))), service.process.log])
    for (const secret of [...secrets, ...secrets.map(escaped)])
      expect(text.toLowerCase()).not.toContain(secret.toLowerCase());

  // A machine's id is no token, so its node is still reached, and named in commands.
  expect(await read(readUrl)).toContain(`http://${machineId}.example:2379`);
  expect(await read(`${readUrl}/prometheus`)).toContain(`"${machineId}.example:2379"`);
  expect(await read(`${service.origin}/metrics/clusters`)).toContain(`member="${machineId}"`);
  const { problems } = JSON.parse(await read(`${readUrl}/health`));
  expect(problems.map(({ next }) => next)).toEqual(
    expect.arrayContaining([`muster drain "$URL" --name ${machineId}`, 'muster status "$URL"']),
  );
});

const oddValues = [
  "",
  "a:99999",
  "a:000080",
  "1.2.3.4.5",
  "256.1.1.1",
  "0x7f.1",
  "[:]",
  "xn--a",
  "a..b",
  "a b",
  "a/b",
  "u@h",
  "é",
  "fe80::1%x",
];

test.each([[[]], [["--host", "https://muster.example"]]])(
  "an odd header gets 400 or works, with the flags %j",
  async (flags) => {
    const service = await start([...flags, "--trust-proxy", "X-Forwarded-For"]);
    const { body } = await call(`${service.origin}/api/v1/tokens`, { method: "POST", key });
    const api = `/api/v1/tokens/${body.token}`;
    const routes = [
      ...["/", "/new", "/health", "/install.sh", "/api/v1/tokens", api, `${api}/diagnosis`].map(
        (path) => ["GET", path],
      ),
      ["GET", `/${body.token}`],
      ["GET", `${new URL(body.readUrl).pathname}/health`],
      ...[
        "/api/v1/tokens",
        `${api}/pin`,
        `${api}/heartbeat`,
        `${api}/pulse`,
        `/${body.token}/reset`,
      ].map((path) => ["POST", path]),
    ];
    const statusOf = (method, path, headers) =>
      new Promise((resolve, reject) => {
        const options = {
          method,
          setHost: false,
          headers: {
            authorization: `Bearer ${key}`,
            "content-type": "application/json",
            "content-length": 2,
            ...headers,
          },
        };
        request(service.origin + path, options, (answer) => resolve(answer.resume().statusCode))
          .on("error", reject)
          .end("{}");
      });
    for (const [method, path] of routes)
      for (const odd of oddValues) {
        const forwarded = {
          "x-forwarded-for": odd,
          "x-forwarded-proto": odd,
          "x-forwarded-host": odd,
        };
        for (const headers of [{ host: odd }, { host: "h", ...forwarded }])
          expect([200, 201, 400], `${path} ${JSON.stringify(headers)}`).toContain(
            await statusOf(method, path, headers),
          );
      }
    expect(service.process.log).not.toContain("request failed");
  },
);

test("a secret that is pasted into --reason reaches neither the service nor a proxy's log", async () => {
  const sent = [];
  const service = createServer(async (request, response) => {
    sent.push(`${request.url} ${Buffer.concat(await request.toArray())}`);
    response.writeHead(404).end();
  });
  await once(service.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => service.close().closeAllConnections());
  const origin = `http://127.0.0.1:${service.address().port}`;
  const flags = ["--key", "any-key", "--reason", `leaked ${clusterSecret}`];
  await muster(["token", "pin", `${origin}/prod`, ...flags]);
  await muster(["key", "revoke", "payments", ...flags], { env: { DISC_HOST: origin } });
  expect(sent).toEqual([expect.stringContaining("leaked"), expect.stringContaining("leaked")]);
  expect(sent.join()).not.toContain(clusterSecret);
});
