import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { backUp, restore } from "../../src/store/backup.ts";
import { adminKey, apiAs, newTeam } from "../support/client.ts";
import { emptyDatabase } from "../support/database.ts";
import { madeUpCluster } from "../support/fleet.ts";
import { muster, serve } from "../support/muster.ts";
import { testWith } from "../support/programs.ts";
import { scratchDir } from "../support/scratch.ts";
import { startService } from "../support/service.ts";

test("a team makes, finds and manages its tokens by name", async () => {
  const { origin } = await serve(["--private"]);
  const as =
    (key) =>
    (line, ...more) =>
      muster([...line.split(" "), ...more], { env: { DISC_HOST: origin, DISC_KEY: key } });
  const admin = as(adminKey);
  const { name, key } = JSON.parse((await admin("key new payments --json")).stdout);
  const team = as(key);
  expect(name).toBe("payments");

  const made = await team("token new --name prod --label env=prod --label note=a=b");
  const url = made.stdout.trim();
  expect(await team("token new --name prod")).toMatchObject({ code: 0, stdout: made.stdout });
  expect(await team("token new --name prod --size 5")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("resize"),
  });
  expect((await team("token list --label note=a=b")).stdout).toMatch(
    /unused .* prod +payments +env=prod,note=a=b/,
  );
  expect((await admin("token show prod")).stdout).toContain(url);

  await madeUpCluster(await apiAs(origin, key).make({ name: "live" }));
  const status = await muster(["status", "live", "--service", origin, "--service-key", key]);
  expect([status.code, status.stdout]).toEqual([
    0,
    expect.stringMatching(/^Cluster live \(\w+\) is healthy/),
  ]);
  expect((await team("endpoints live")).stdout).toContain("http://a.example:2379");

  await admin("token new --name prod");
  expect(await admin("token delete prod")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("admin/prod, payments/prod"),
  });
  const successor = (await admin("token rotate payments/prod --reason", "a leak")).stdout.trim();
  const ownKey = (await team("token rekey prod")).stdout.trim();
  expect((await as(ownKey)("token edit --unlabel note", successor)).stdout).not.toContain("note");
  expect((await team("token edit prod --name staging")).stdout).toMatch(/Name +staging/);
  expect((await team("audit --token", url)).stdout).toMatch(
    /rotated +admin +127.0.0.1 +\w{8} +prod .*reason: a leak\n.* created +payments/,
  );

  expect((await admin("audit --name admin/prod")).stdout).toMatch(/^WHEN.*\n.*created +admin.*\n$/);
  const history = (await team("audit --token", url)).stdout;
  for (const flag of ["--token", "--name"])
    expect((await admin(`audit ${flag} payments/staging`)).stdout).toBe(history);
  expect((await admin("token list --search payments/staging")).stdout).toMatch(
    /^URL .* MATCHED\n.* name staging\n$/,
  );
  expect((await team("token list --search B.example")).stdout).toMatch(
    / live .* http:\/\/b.example:2379 of node b\n$/,
  );

  expect((await admin("key revoke payments")).code).toBe(0);
  expect((await admin("key list")).stdout).toMatch(/payments +\S+Z +\S+Z/);
  expect(await team("token show staging")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("revoked"),
  });
  expect(await admin("token show nothing")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("named nothing"),
  });
  expect(await as("")("status prod")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("--service-key"),
  });
  expect((await admin("token new --label env")).code).toBe(2);
});

test("etcdctl's --key is never taken for the service's, nor printed", async () => {
  const { origin, newToken } = await serve();
  const { url } = await newToken();
  const cert = join(scratchDir(), "cert.pem");
  writeFileSync(cert, "");
  for (const [words, expected] of [
    [["status", "prod", "--service", origin], "in --service-key or DISC_KEY"],
    [["plan", "scale", "prod", "--data-dir", "/d", "--service", origin], "in --service-key"],
    [["drain", url, "--name", "a"], "--key is the certificate's key file"],
    [["doctor", url, "--cert", cert], "--key: ENOENT"],
    [["token", "verify", url, "--endpoints", origin, "--cert", cert], "--cert and --cert-key go"],
  ]) {
    const { code, stderr } = await muster([...words, "--key", adminKey]);
    expect([code, stderr]).toEqual([2, expect.stringContaining(expected)]);
    expect(stderr).not.toContain(adminKey);
  }
});

testWith("postgres").each([
  ["sqlite", "postgres"],
  ["postgres", "sqlite"],
])("names, labels, keys and the audit log go from %s to %s in a backup", async (from, to) => {
  const source = await serve([], { db: await emptyDatabase(from) });
  const [team, revoked] = [
    await newTeam(source.origin, "payments"),
    await newTeam(source.origin, "gone"),
  ];
  const admin = apiAs(source.origin, adminKey);
  await admin.send("DELETE", "/keys/gone");
  const token = await (await team.make({ name: "prod", labels: { env: "prod" } })).rotate();
  const clashing = await admin.make({ name: "both" });
  const [file, db] = [join(scratchDir(), "backup.db"), await emptyDatabase(to)];
  await muster(["backup", file, "--db", source.db]);

  const target = await serve([], { db });
  const there = apiAs(target.origin, adminKey);
  await there.make({ name: "both" });
  await target.process.stop();
  expect((await muster(["restore", file, "--db", db])).stderr).toContain("another is named both");
  expect(await muster(["restore", file, "--db", db])).toMatchObject({ code: 0, stderr: "" });
  await target.start();
  expect((await apiAs(target.origin, team.key).ask({ name: "prod" })).body).toMatchObject({
    token: token.name,
    labels: { env: "prod" },
    owner: "payments",
  });
  expect((await there.get(`/tokens/${clashing.name}`)).name).toBeNull();
  expect((await apiAs(target.origin, revoked.key).get("/tokens")).detail).toContain("revoked");
  expect(await there.get("/keys")).toEqual(await admin.get("/keys"));
  expect((await there.get("/audit")).events.slice(1)).toEqual((await admin.get("/audit")).events);
});

testWith("postgres").each(["sqlite", "postgres"])(
  "a key that a backup knows as revoked does not stay valid on %s",
  async (kind) => {
    const [source, db] = [await emptyDatabase("sqlite"), await emptyDatabase(kind)];
    const admin = apiAs((await startService({ db: source })).origin, adminKey);
    const copy = async () => {
      const file = join(scratchDir(), "backup.db");
      await backUp(source, file);
      return (await restore(file, db)).warnings;
    };
    await admin.send("POST", "/keys", { name: "payments" });
    await copy();
    await admin.send("DELETE", "/keys/payments");
    await admin.send("POST", "/keys", { name: "payments" });
    expect(await copy()).toEqual([]);
    const there = apiAs((await startService({ db })).origin, adminKey);
    expect(await there.get("/keys")).toEqual(await admin.get("/keys"));
  },
);
