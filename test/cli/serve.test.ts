import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { parseDuration } from "../../src/cli/flags/duration.ts";
import { readServeSettings } from "../../src/cli/serve/settings.ts";
import { makeCertificates } from "../support/certificates.ts";
import { call } from "../support/client.ts";
import { emptyDatabase } from "../support/database.ts";
import { cli, muster, serve } from "../support/muster.ts";
import { output, until } from "../support/processes.ts";
import { pathOf, testWith } from "../support/programs.ts";
import { freePort } from "../support/scratch.ts";

test.each([
  ["168h", 604_800_000],
  ["1h30m", 5_400_000],
  ["500ms", 500],
  ["1.5d", 129_600_000],
  ["0", 0],
  ["10", undefined],
  ["-1s", undefined],
  ["1h 30m", undefined],
  ["", undefined],
])("the duration %j", (text, milliseconds) => {
  expect(parseDuration(text)).toBe(milliseconds);
});

test("has the documented defaults", () => {
  expect(readServeSettings({}, {})).toEqual({
    addr: { port: 8087 },
    minage: 604_800_000,
    gcfreq: 300_000,
    keepComplete: 7_776_000_000,
    keepAudit: 31_536_000_000,
    db: "./data/muster.db",
    grace: 300_000,
    grpcAddr: { port: 8088 },
    pollTimeout: 45_000,
    mintRate: 600,
    strangerRoom: 256 * 1024 * 1024,
    private: false,
  });
});

test("flags outrank variables, which may come as an env file leaves them", () => {
  const env = {
    DISC_MINT_RATE: "5",
    DISC_GRACE: '"1m"\r',
    DISC_PRIVATE: "False",
    DISC_HOST: "",
    DISC_GRPC_ADDR: "OFF",
    DISC_ADDR: "[::1]:9",
  };
  expect(readServeSettings({ mintRate: "7" }, env)).toMatchObject({
    mintRate: 7,
    grace: 60_000,
    private: false,
    host: undefined,
    grpcAddr: undefined,
    addr: { host: "::1", port: 9 },
  });
});

test.each([
  [["--minage", "10"], {}, "--minage"],
  [["--gcfreq", "0"], {}, "--gcfreq"],
  [["--addr", ":99999"], {}, "--addr"],
  [["-h", "example.com"], {}, "--host"],
  [["--trust-proxy", "true"], {}, "name of a header"],
  [["--tls-cert", "a.pem"], {}, "--tls-key"],
  [["--tls-cert", "missing.pem", "--tls-key", "missing.pem"], {}, "missing.pem"],
  [["--db", ":memory:"], {}, "--db"],
  [["--db", "mysql://a:secret@b/c"], {}, "--db"],
  [["--db", "host=db password=secret"], {}, "--db"],
  [["--db", "jdbc:postgresql://db/muster"], {}, "--db"],
  [["--nonsense"], {}, "unknown option"],
  [[], { DISC_MINT_RATE: "fast" }, "DISC_MINT_RATE"],
])("%j %j is wrong usage", async (flags, env, named) => {
  expect(await muster(["serve", ...flags], { env })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(named),
  });
});

test.each(["SIGTERM", "SIGINT"])("%s ends watches and exits with 0", async (signal) => {
  const service = await serve(["-e", "http://127.0.0.1:2379"]);
  const watch = await fetch((await service.newToken()).watchUrl(2));
  expect(await service.process.stop(signal)).toBe(0);
  expect(await watch.text()).toBe("");
  const messages = service.process.stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line).msg);
  expect(messages).toEqual([
    expect.stringContaining("--etcd is ignored"),
    "listening",
    "created",
    "audit",
    "stopping",
  ]);
});

test("a generated admin key is in a private file, and outlives a restart", async () => {
  const service = await serve(["--private"], { env: {} });
  const path = join(dirname(service.db), "admin.key");
  const key = readFileSync(path, "utf8").trim();
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(service.process.log).toContain(path);
  expect(service.process.log).not.toContain(key);
  await service.process.stop();
  await service.start();
  expect((await call(`${service.origin}/new`, { key })).status).toBe(200);
});

test("a port in use is a plain error", async () => {
  const service = await serve();
  const second = await muster([
    "serve",
    "--addr",
    `127.0.0.1:${service.port}`,
    "--grpc-addr",
    "off",
    "--db",
    `${service.db}2`,
  ]);
  expect(second).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^muster: .*address already in use.*\n$/),
  });
});

test("a log that nobody reads stalls neither requests nor the stop", async () => {
  const port = await freePort();
  const args = [
    cli,
    "serve",
    "--addr",
    `127.0.0.1:${port}`,
    "--grpc-addr",
    "off",
    "--mint-rate",
    "0",
    "--db",
    await emptyDatabase(),
  ];
  const child = spawn(process.execPath, args);
  onTestFinished(() => child.kill("SIGKILL"));
  const origin = `http://127.0.0.1:${port}`;
  await until(() => call(`${origin}/health`).catch(() => false));
  for (let round = 0; round < 80; round++)
    await Promise.all(Array.from({ length: 50 }, () => call(`${origin}/new`)));
  child.kill();
  expect(await once(child, "exit")).toEqual([0, null]);
});

test("sweeps run by themselves", async () => {
  const token = await (await serve(["--minage", "200ms", "--gcfreq", "50ms"])).newToken();
  await expect.poll(async () => (await token.show()).state).toBe("expired");
});

testWith("openssl", "curl")("with TLS it hands out https URLs", async () => {
  const { ca, cert, key } = await makeCertificates();
  const { port } = await serve(["--tls-cert", cert, "--tls-key", key]);
  const url = await output(pathOf("curl"), [
    "-fsS",
    "--cacert",
    ca,
    `https://127.0.0.1:${port}/new`,
  ]);
  expect(url).toMatch(new RegExp(`^https://127.0.0.1:${port}/\\w{32}$`));
});
