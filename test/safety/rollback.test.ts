import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { etcdPidOf } from "../support/agents.ts";
import { muster } from "../support/muster.ts";
import { until } from "../support/processes.ts";
import { versionsOr } from "../support/programs.ts";
import { folderStore, foldersIn, recoverable, revisionOf } from "../support/recovery.ts";
import { startS3 } from "../support/s3.ts";
import { scratchDir } from "../support/scratch.ts";

const slow = { timeout: 240_000 };
const inOneLine = (text) => text.replace(/\s+/g, " ");

test.for(versionsOr("3.7"))("etcd %s is rolled back, and that is undone", slow, async (version) => {
  const scene = await recoverable(version, { size: 1, spares: 0, flags: ["--snapshot-keep", "1"] });
  const { nodes, token } = scene;
  const [n1] = nodes;
  await n1.ctlEventually("put", "k/kept", "1");
  const { name } = await scene.snapshot("save");
  await n1.ctlEventually("del", "k/kept");
  await n1.ctlEventually("put", "k/later", "1");
  const revision = await revisionOf(n1);

  const refused = await scene.recover("--from", name, "--yes");
  expect(refused.code).toBe(1);
  expect(refused.stderr).toContain(`muster rewind ${token.url} --prefix`);
  expect(refused.stderr).toContain(`muster recover ${token.url} --from ${name} --force`);
  expect((await scene.recover("--force", "--yes")).code).toBe(2);
  const dry = await muster([
    "recover",
    token.url,
    "--from",
    name,
    "--force",
    "--dry-run",
    "--json",
  ]);
  expect(JSON.parse(dry.stdout)).toMatchObject({ isRollback: true, savesPresent: true, voters: 1 });

  const printed = await scene.mustRecover("--from", name, "--force", "--yes", "--reason", "oops");
  await scene.expectRecovered(nodes, ["k/kept"]);
  if (version !== "3.4") expect(await revisionOf(n1)).toBeGreaterThan(revision);
  for (const node of nodes) expect(foldersIn(node, "muster-wiped-")).toHaveLength(1);
  expect((await scene.snapshot("list")).snapshots.map((each) => each.name)).toContain(name);

  const undo = /^ {2}muster (recover .*)$/m.exec(printed)[1].split(" ");
  const { events } = await (
    await fetch(token.url.replace(/\/(\w+)$/, "/api/v1/tokens/$1/timeline"))
  ).json();
  expect(events.map(({ message }) => message)).toContain(
    `a rollback to ${name} was ordered, and the present is kept in ${undo[3]}`,
  );
  expect((await muster([...undo, "--key", token.key, "--yes"])).code).toBe(0);
  await scene.expectRecovered(nodes, ["k/later"]);
});

test(
  "a bad source stops no member, and a full cluster without a store is rolled back",
  slow,
  async () => {
    const scene = await recoverable("3.4", {
      ...{ size: 1, spares: 0, flags: ["--snapshot-to", "off"] },
      etcdFlags: ["--quota-backend-bytes", "400000"],
    });
    const [n1] = scene.nodes;
    const [good, bad, text] = ["backup", "bad.db", "notes"].map((name) => join(scratchDir(), name));
    await n1.ctlEventually("put", "k/kept", "1");
    await n1.ctlEventually("snapshot", "save", good);
    const bytes = readFileSync(good);
    writeFileSync(bad, bytes.with(-1, bytes.at(-1) ^ 1));
    writeFileSync(text, "x".repeat(544));
    const pid = etcdPidOf(n1);
    const failure = async (from) =>
      (await scene.recover("--from", from, "--force", "--yes")).stderr;
    expect(await failure(`${good}.gone`)).toMatch(/no agent can read .*\n +n1: .*no such file/);
    expect(await failure(text)).toContain("is not an etcd db");
    expect(await failure(bad)).toMatch(/no data was moved: .* is damaged/);
    await until(() => foldersIn(n1, "muster-").length === 0);
    expect(etcdPidOf(n1)).toBe(pid);

    const fill = () =>
      n1.ctl("put", `k/${Math.random()}`, "x".repeat(100_000)).then(() => "", String);
    await until(async () => (await fill()).includes("space exceeded"));
    const printed = await scene.mustRecover("--from", good, "--force", "--yes");
    expect(inOneLine(printed)).toContain("can take no snapshot of the present");
    await n1.ctlEventually("put", "k/new", "1");
    await scene.expectRecovered([n1], ["k/kept", "k/new"]);
  },
);

test("production is cloned from its bucket, which is only read", slow, async () => {
  const s3 = await startS3({ isTapped: true });
  const production = await recoverable("3.6", { size: 1, spares: 0, store: s3 });
  const [source] = production.nodes;
  await source.ctlEventually("put", "k/real", "1");
  for (const words of ["user add root:pw", "user grant-role root root", "auth enable"])
    await source.ctlEventually(...words.split(" "));
  const file = join(scratchDir(), "prod.db");
  await source.ctlEventually("--user", "root:pw", "snapshot", "save", file);
  await production.kill(source);
  await s3.write("prod.db", readFileSync(file));
  const requests = [];
  s3.tap = ({ method, url }) => void requests.push(`${method} ${url.split("?")[0]}`);

  const store = { ...folderStore(), env: s3.env };
  const staging = await recoverable("3.6", { size: 1, spares: 0, store });
  const [n1] = staging.nodes;
  const from = `${s3.location}/prod.db`;
  expect((await muster(["recover", staging.token.url, "--from", from, "--dry-run"])).code).toBe(2);
  const byStranger = await muster([
    "recover",
    staging.token.url,
    "--from",
    from,
    "--dry-run",
    "--key",
    "x",
  ]);
  expect(byStranger.stderr).toContain("the key is wrong");
  expect(requests).toEqual([]);

  const { code, stdout, stderr } = await staging.recover("--from", from, "--yes");
  expect(inOneLine(stdout)).toContain("you need the root password");
  expect([code, stderr]).toEqual([1, expect.stringContaining("ETCDCTL_PASSWORD")]);
  await n1.process.stop();
  n1.env = { ...n1.env, ETCDCTL_USER: "root", ETCDCTL_PASSWORD: "pw" };
  n1.ctlFlags = ["--user", "root:pw"];
  staging.run(n1);
  await until(async () => (await staging.token.show()).recovery.state === "done");
  expect(await n1.keys("k/")).toEqual(["k/real"]);
  const { name } = await staging.snapshot("save");
  expect(await store.names()).toContain(name);
  expect(new Set(requests)).toEqual(new Set(["GET /backups/etcd/prod/prod.db"]));
});
