import { cpSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterEach, beforeEach, expect, inject, vi } from "vitest";
import { openStore } from "../../src/store/open.ts";
import { withClient } from "../../src/store/postgres/pool.ts";
import { tlsParametersOf } from "../../src/store/postgres/url.ts";
import { makeCertificates } from "../support/certificates.ts";
import { adminKey, tokenAt } from "../support/client.ts";
import { ownPostgres } from "../support/database.ts";
import { muster, serve } from "../support/muster.ts";
import { run } from "../support/processes.ts";
import { pathOf, testWith } from "../support/programs.ts";
import { scratchDir } from "../support/scratch.ts";
import { day, startService } from "../support/service.ts";

const test = testWith("postgres", "openssl");
const modes = ["disable", "require", "verify-ca", "verify-full"];
const howConnected =
  "SELECT CASE WHEN ssl THEN 'tls' ELSE 'plain' END AS how FROM pg_stat_ssl WHERE pid = pg_backend_pid()";

beforeEach(() => void vi.stubEnv("HOME", scratchDir()));
afterEach(() => void vi.unstubAllEnvs());

/** A server with a private authority, as managed ones have. Each user is let in in one way. */
async function tlsServer() {
  const certificates = await makeCertificates();
  const server = await ownPostgres(["-c", "listen_addresses=127.0.0.1,127.0.0.2"]);
  await withClient(server.url, (client) =>
    client.query(
      ["tls", "plain", "root"].map((role) => `CREATE ROLE ${role} LOGIN SUPERUSER`).join(";"),
    ),
  );
  await server.configure({
    "server.crt": readFileSync(certificates.cert),
    "server.key": readFileSync(certificates.key),
    "ca.crt": readFileSync(certificates.ca),
    "postgresql.auto.conf": "ssl = on\nssl_ca_file = 'ca.crt'\n",
    "pg_hba.conf": `local all all trust
host all muster all trust
hostssl all tls all trust
hostnossl all plain all trust
hostssl all root all cert
`,
  });
  return { ...server, ...certificates, as: (user) => server.url.replace("muster@", `${user}@`) };
}

const wayOf = async (url) =>
  (await withClient(url, (client) => client.query(howConnected))).rows[0].how;

async function expectAsPsql(url) {
  const psql = await run(join(dirname(pathOf("postgres")), "psql"), ["-XAtwc", howConnected, url]);
  const ours = await wayOf(url).catch(() => "");
  expect.soft(ours, url).toBe(psql.stdout.trim());
  return ours;
}

test("each sslmode that names one way connects, encrypts and refuses as it does in psql", async () => {
  const [server, stranger] = [await tlsServer(), await makeCertificates()];
  const misnamed = server.url.replace("127.0.0.1", "127.0.0.2");
  const outcomes = new Set();
  for (const url of [
    server.url,
    server.as("tls"),
    server.as("plain"),
    misnamed,
    inject("postgresUrl"),
  ]) {
    for (const root of ["", `&sslrootcert=${server.ca}`, `&sslrootcert=${stranger.ca}`])
      for (const outcome of await Promise.all(
        modes.map((mode) => expectAsPsql(`${url}?sslmode=${mode}${root}`)),
      ))
        outcomes.add(outcome);
  }
  expect([...outcomes].sort()).toEqual(["", "plain", "tls"]);

  const socket = `postgres://muster@/postgres?host=${dirname(dirname(server.pidFile))}&port=${new URL(server.url).port}`;
  expect(await expectAsPsql(`${socket}&sslmode=verify-full`)).toBe("plain");
  const certified = `${server.as("root")}?sslmode=require`;
  expect(await expectAsPsql(certified)).toBe("");
  expect(await expectAsPsql(`${certified}&sslcert=${server.cert}&sslkey=${server.key}`)).toBe(
    "tls",
  );

  for (const mode of modes) {
    vi.stubEnv("PGSSLMODE", mode);
    await expectAsPsql(server.url);
  }
  expect(await expectAsPsql(`${server.url}?sslmode=disable`)).toBe("plain");
  cpSync(server.ca, join(process.env.HOME, ".postgresql/root.crt"));
  expect(await expectAsPsql(server.url)).toBe("tls");
  vi.stubEnv("PGSSLROOTCERT", stranger.ca);
  expect(await expectAsPsql(`${server.url}?sslmode=require`)).toBe("");
});

test("migrations, the pool, the listener and backups all take sslmode=require, and the log says what it leaves out", async () => {
  const server = await tlsServer();
  const db = `${server.as("tls:hunter2")}?sslmode=require`;
  const [one, other] = [await serve([], { db }), await startService({ db, replicaPoll: day })];
  const token = await one.newToken();
  for (const [index, name] of [..."ab"].entries()) {
    const watch = await fetch(tokenAt(`${other.origin}/${token.name}`).watchUrl(index + 2));
    const { text } = await token.register(name);
    expect(await watch.text()).toBe(text);
  }
  const file = join(scratchDir(), "backup.db");
  for (const verb of ["backup", "restore"])
    expect(await muster([verb, file, "--db", db])).toMatchObject({ code: 0, stderr: "" });
  expect(one.process.log).toContain("sslmode=require does not check");
  expect(one.process.log).not.toContain("hunter2");

  // What passed the check in format 1's release still passes it, with no file named.
  const env = { DISC_ADMIN_KEY: adminKey, NODE_EXTRA_CA_CERTS: server.ca };
  const checked = await serve([], { db: `${server.url}?sslmode=verify-full`, env });
  expect(checked.process.log).not.toContain("sslmode");
  await expect(openStore(`${server.url}?ssl=true`)).rejects.toThrow("sslrootcert must name");
  await expect(openStore(`${server.as("plain")}?sslrootcert=${server.ca}`)).rejects.toThrow(
    "pg_hba.conf",
  );
});

// 127.1 is 127.0.0.1, in a spelling that Muster takes for another machine.
const asRemote = (url) => url.replace("127.0.0.1", "127.1");

test("another machine gets plain text only with sslmode=disable, and this one needs no flag", async () => {
  const [server, plainUrl] = [await tlsServer(), inject("postgresUrl")];
  for (const query of ["", "?sslmode=prefer", "?sslmode=allow", "?uselibpqcompat=false"]) {
    expect(await wayOf(asRemote(server.url) + query)).toBe("tls");
    await expect(wayOf(asRemote(plainUrl) + query)).rejects.toThrow("sslmode=disable");
    await expect(wayOf(asRemote(server.as("plain")) + query)).rejects.toThrow("pg_hba.conf");
    expect(await wayOf(plainUrl + query)).toBe("plain");
    await expect(wayOf(server.as("tls") + query)).rejects.toThrow("sslmode=require encrypts");
  }
  for (const query of ["?sslmode=disable", "?ssl=false", "?ssl=0"])
    expect(await wayOf(asRemote(plainUrl) + query)).toBe("plain");
  expect(await wayOf(`${server.url}?sslmode=no-verify`)).toBe("tls");
  vi.stubEnv("PGSSLROOTCERT", server.ca);
  expect(await wayOf(`${server.as("tls:two words")}?sslmode=verify-full`)).toBe("tls");
});

test.each([
  ["postgres://db.example/muster", "", "require"],
  ["postgres://localhost.example/muster", "", "require"],
  ["postgres://localhost/muster?host=db.example", "", "require"],
  ["postgres:///muster", "db.example", "require"],
  ["postgres://db.example/muster?sslmode=verify-ca", "", "verify-full"],
  ["postgres://db.example/muster?sslrootcert=system", "", "verify-full"],
  ["postgres://localhost/muster", "db.example", "disable"],
  ["postgres://[::1]/muster", "", "disable"],
  ["postgres:///muster", "", "disable"],
  ["postgres://%2Frun%2Fpostgresql/muster?sslmode=require", "", "disable"],
])("%s with PGHOST=%s has sslmode=%s", (url, host, mode) => {
  vi.stubEnv("PGHOST", host);
  expect(tlsParametersOf(url).sslmode).toBe(mode);
});

test.each([
  ["hunter2", "sslmode=required", "sslmode must be one of disable, allow, prefer, require"],
  [
    "hunter2",
    "sslmode=verify-ca&sslrootcert=/no/such.pem",
    "no such file or directory, open '/no/such.pem'",
  ],
  ["hunter2", "sslmode=require&sslrootcert=system", "needs sslmode=verify-full"],
  ["hunter2", "sslmode=require", "sslmode=disable connects in plain text"],
  ["hunter2", "application_name=a#b", "URL is not valid"],
  ["hunter2#x", "sslmode=require", "URL is not valid"],
  ["hunter2?x", "sslmode=require", "URL is not valid"],
])("the password %s with %s is a plain error", async (password, query, expected) => {
  const url = `${inject("postgresUrl").replace("@", `:${password}@`)}?${query}`;
  const { message } = await openStore(url).catch((error) => error);
  expect(message).toContain(expected);
  expect(message).not.toContain("hunter2");
});
