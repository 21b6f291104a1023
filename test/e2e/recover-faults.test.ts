import { cpSync, existsSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { inspectDataDir } from "../../src/etcd/data-dir/inspect.ts";
import { decides, etcdPidOf, rosterIs, startAgent, tappedUrl } from "../support/agents.ts";
import { grpcClient } from "../support/grpc.ts";
import { muster, serve } from "../support/muster.ts";
import { until } from "../support/processes.ts";
import { alsoWhenWide, pathOf, testWith, versionsOr } from "../support/programs.ts";
import { folderStore, foldersIn, recoverable, revisionOf } from "../support/recovery.ts";
import { startS3 } from "../support/s3.ts";
import { scratchDir } from "../support/scratch.ts";

const test = testWith("etcd-3.4", "etcd-3.5", "etcd-3.6", "etcd-3.7");
const testWithS3 = testWith("etcd-3.7", "minio");
const slow = { timeout: 300_000 };
const stateOf = async ({ token }) => (await token.show()).recovery?.state;

test.for(versionsOr("3.7"))(
  "on %s an acknowledged write survives that is only in the WAL, above its commit index",
  slow,
  async (version) => {
    const scene = await recoverable(version, { spares: 0 });
    const client = grpcClient(new URL(scene.nodes[0].clientUrl).host);
    const keys = Array.from({ length: 200 }, (_, count) => `k/${1000 + count}`);
    for (const key of keys) expect((await client.put(key, "1")).header).toBeDefined();
    await scene.kill(...scene.nodes);
    const dirs = await Promise.all(scene.nodes.map(({ dataDir }) => inspectDataDir(dataDir)));
    const last = Math.max(...dirs.map(({ wal }) => wal.lastIndex));
    const place = dirs.findIndex(({ wal }) => wal.lastIndex === last && wal.commit < last);
    const survivor = scene.nodes[place];
    scene.run(survivor);
    await decides(survivor, "no-quorum");
    await scene.mustRecover("--yes");
    await scene.expectRecovered([survivor], keys);
  },
);

test("users and roles stay, a NOSPACE alarm goes, and a WAL dir is kept apart", slow, async () => {
  const scene = await recoverable("3.6", { size: 1, spares: 1, flags: ["--user", "root:secret"] });
  const [n1, n2] = scene.nodes;
  const walDir = join(scratchDir(), "wal");
  const quota = "--quota-backend-bytes=1000000";
  scene.token = await scene.service.newToken(2);
  await n1.kill();
  n1.dataDir += "-2";
  startAgent(n1, scene.token.url, scene.flags, [quota, `--wal-dir=${walDir}`]);
  startAgent(n2, scene.token.url, scene.flags, [quota]);
  await n1.ctlEventually("put", "k/1", "kept");
  for (const words of ["user add root:secret", "role add reader", "auth enable"])
    await n1.ctl(...words.split(" "));
  n1.ctlFlags = ["--user", "root:secret"];
  await rosterIs(scene.token, [n1, n2]);
  // Or they would make room.
  for (const node of [n1, n2]) process.kill(node.process.pid, "SIGSTOP");
  await until(async () =>
    /space exceeded/.test((await n1.tryCtl("put", "big", "x".repeat(100_000))).stderr),
  );
  await n2.kill();
  process.kill(n1.process.pid, "SIGCONT");
  await decides(n1, "no-quorum");
  await scene.mustRecover("--yes");
  await scene.expectRecovered([n1], ["k/1"]);
  expect(await n1.ctl("alarm", "list")).toBe("");
  expect(await n1.ctl("role", "list")).toContain("reader");
  expect((await inspectDataDir(n1.dataDir, walDir)).wal.clusterId).toBe(
    (await scene.token.show()).clusterId,
  );
  expect(existsSync(join(n1.dataDir, "member/wal"))).toBe(false);
  n1.ctlFlags = [];
  expect((await n1.tryCtl("get", "k/1")).code).not.toBe(0);
});

test(
  "a damaged snapshot is passed over with a message, and nothing happens without consent",
  slow,
  async () => {
    const store = folderStore();
    const scene = await recoverable("3.5", { size: 1, spares: 1, store });
    const [n1, n2] = scene.nodes;
    await n1.ctlEventually("put", "k/1", "1");
    await scene.snapshot("save");
    await n1.ctl("put", "k/2", "2");
    const { name } = await scene.snapshot("save");
    const bytes = readFileSync(join(store.location, name));
    bytes[bytes.length - 100] ^= 1;
    writeFileSync(join(store.location, name), bytes);
    await n1.kill();
    scene.run(n2);
    await decides(n2, "no-quorum");

    expect(await scene.recover()).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("nothing was changed"),
    });
    expect(JSON.parse((await scene.recover("--dry-run", "--json")).stdout).source.name).toBe(name);
    const withoutKey = ["recover", scene.token.url, "--yes"];
    expect((await muster(withoutKey)).code).toBe(2);
    expect((await muster([...withoutKey, "--key", "wrong"])).stderr).toContain("the key is wrong");
    expect(await stateOf(scene)).toBeUndefined();
    expect(await scene.recover("--yes", "--from", name)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("is damaged"),
    });

    const { code, stdout, stderr } = await scene.recover("--yes");
    expect(stderr).toContain(`${name} is damaged`);
    expect(stdout).toContain("Passed over");
    expect(code).toBe(0);
    await scene.expectRecovered([n2], ["k/1"]);
  },
);

test.for([...alsoWhenWide(["before", 1]), ["after", 2]])(
  "a new service and token take the data from the same store, %s an empty cluster has formed",
  slow,
  async ([, started]) => {
    const scene = await recoverable("3.7", { size: 1, spares: 2, store: folderStore() });
    const [old, ...fresh] = scene.nodes;
    await old.ctlEventually("put", "k/1", "1");
    const { name } = await scene.snapshot("save");
    await Promise.all([old.kill(), scene.service.process.kill()]);
    scene.token = await (await serve()).newToken(2);
    scene.run(...fresh.slice(0, started));
    await scene.heard(fresh[0]);
    if (started === 2) {
      await rosterIs(scene.token, fresh);
      expect(await scene.recover("--yes")).toMatchObject({
        code: 1,
        stderr: expect.stringContaining(`--from ${name}`),
      });
    }
    await scene.mustRecover("--yes", ...(started === 2 ? ["--from", name] : []));
    scene.run(...fresh.slice(started));
    await scene.expectRecovered(fresh, ["k/1"]);
  },
);

test.for([...alsoWhenWide("stopped"), "restored", "serving"])(
  "killing the agents, the command and the service as the step %s is reported leaves one cluster",
  slow,
  async (step) => {
    const scene = await recoverable("3.6", { size: 2, spares: 1 });
    const [n1, n2, n3] = scene.nodes;
    await n1.ctlEventually("put", "k/1", "1");
    await scene.kill(n1, n2);
    let killing = null;
    let command = null;
    const url = await tappedUrl(scene.token, async (route, body) => {
      if (route !== "reports" || body.step !== step || killing) return false;
      // The report may or may not arrive.
      killing = Promise.all([n1.kill(), n3.kill(), command.kill()]);
      return false;
    });
    for (const node of [n1, n3]) startAgent(node, url, scene.flags);
    await Promise.all([decides(n1, "no-quorum"), decides(n3, "no-quorum")]);
    command = scene.startRecover("--yes");
    await until(() => killing && command.hasExited && n1.process.hasExited && n3.process.hasExited);
    await scene.service.process.kill();

    scene.run(n1, n2, n3);
    if (step !== "serving") await n1.process.logged(/needs the service to know|"start"/);
    await n2.kill();
    await scene.service.start();
    await until(async () => ["done", "failed"].includes(await stateOf(scene)));
    // The lost member's return may have given the old cluster a leader, which ends the recovery.
    if ((await stateOf(scene)) === "failed") expect((await scene.recover("--yes")).code).toBe(0);
    await scene.expectRecovered([n1, n3], ["k/1"]);
    await expect
      .poll(() => [n1, n3].flatMap((node) => foldersIn(node, "muster-recovery")))
      .toEqual([]);
  },
);

test(
  "a founder that is lost before it starts gives way to the next source, and stays out",
  slow,
  async () => {
    const scene = await recoverable("3.5", { size: 5, spares: 0 });
    const [n1, n2, ...lost] = scene.nodes;
    await n1.ctlEventually("put", "k/1", "1");
    await n2.ctlEventually("get", "k/1");
    await scene.kill(n1, ...lost);
    const url = await tappedUrl(scene.token, async (route, body) => {
      if (route === "reports" && body.step === "restored") await n1.kill();
    });
    startAgent(n1, url, scene.flags);
    await decides(n1, "no-quorum");
    const first = scene.startRecover("--yes", "--from", "n1");
    await n2.process.logged(/does not serve yet/);
    await first.kill();
    const doctor = await muster(["doctor", scene.token.url, "--data-dir", n2.dataDir]);
    expect(doctor.stdout).toMatch(/Do\s+not\s+wipe\s+it/);
    expect(await scene.recover("--cancel")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("too late"),
    });
    expect(await scene.recover("--yes")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("the data dir of n2"),
    });
    scene.run(n1);
    await scene.expectRecovered([n1, n2], ["k/1"]);
  },
);

test(
  "a majority that was only frozen is stopped when it returns, and keeps its data",
  slow,
  async () => {
    const scene = await recoverable("3.6", { spares: 0 });
    const [n1, ...frozen] = scene.nodes;
    await n1.ctlEventually("put", "k/1", "1");
    for (const {
      process: { pid },
    } of frozen)
      process.kill(-pid, "SIGSTOP");
    await decides(n1, "no-quorum");
    await scene.mustRecover("--yes");
    for (const {
      process: { pid },
    } of frozen)
      process.kill(-pid, "SIGCONT");
    for (const node of frozen) {
      expect(await node.process.exited).toBe(1);
      expect(node.process.log).toContain("was given up for the recovered cluster");
      expect(foldersIn(node, "m")).toEqual(["member"]);
    }
    await scene.expectRecovered([n1], ["k/1"]);
  },
);

test("an agent refuses an order if the leader is back, or its data has changed", slow, async () => {
  const scene = await recoverable("3.6", { size: 1, spares: 0 });
  const [n1] = scene.nodes;
  await n1.ctlEventually("put", "k/1", "1");
  const nodes = [{ name: "n1", peerUrls: [n1.peerUrl], end: { term: 1, index: 1 } }];
  const order = (id, more = {}) =>
    scene.token.order("recovery", { id: id.repeat(16), nodes, revisionFloor: 0, ...more });
  const failure = async () => {
    await until(async () => (await stateOf(scene)) === "failed");
    return (await scene.token.show()).recovery.failure;
  };
  expect((await order("a")).status).toBe(409);

  const pid = etcdPidOf(n1);
  process.kill(n1.process.pid, "SIGSTOP");
  await until(async () => (await order("b")).status === 200);
  process.kill(n1.process.pid, "SIGCONT");
  expect(await failure()).toContain("reaches a leader");
  expect(etcdPidOf(n1)).toBe(pid);

  await n1.kill();
  await until(async () => (await order("c")).status === 200);
  scene.run(n1);
  expect(await failure()).toContain("has changed since");
  await n1.ctlEventually("get", "k/1");
  await order("d", { isOverEmpty: true });
  expect(await failure()).toContain("no longer empty");
  await scene.expectRecovered([n1], ["k/1"]);
  expect(foldersIn(n1, "m")).toEqual(["member"]);
});

test("a node without etcdutl says so before anything stops", slow, async () => {
  const scene = await recoverable("3.7", { size: 2, spares: 0 });
  const [n1] = scene.nodes;
  await scene.kill(...scene.nodes);
  const etcd = join(scratchDir(), "etcd");
  cpSync(pathOf("etcd-3.7"), etcd);
  startAgent(n1, scene.token.url, ["--etcd", etcd]);
  await decides(n1, "no-quorum");
  expect(await scene.recover("--yes")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("there is no etcdutl 3.7 beside"),
  });
  expect(await stateOf(scene)).toBeUndefined();
});

test.for(versionsOr("3.4"))(
  "on %s a learner's data comes back, with its users and passwords",
  slow,
  async (version) => {
    const flags = ["--user", "root:secret"];
    const scene = await recoverable(version, { size: 1, spares: 2, flags });
    const [n1, n2, n3] = scene.nodes;
    await n1.ctlEventually("put", "k/1", "1");
    for (const words of ["user add root:secret", "auth enable"]) await n1.ctl(...words.split(" "));
    for (const node of scene.nodes) node.ctlFlags = flags;
    await scene.addLastingLearner(n2);
    await until(async () => (await inspectDataDir(n2.dataDir)).db?.hasData);
    await n1.ctlEventually("put", "k/2", "2");
    const { lastIndex } = (await inspectDataDir(n1.dataDir)).wal;
    await until(async () => (await inspectDataDir(n2.dataDir)).wal.lastIndex >= lastIndex);
    await scene.kill(n1, n2);
    const { wal, membership } = await inspectDataDir(n2.dataDir);
    expect(membership.members.find(({ id }) => id === wal.memberId).isLearner).toBe(true);

    scene.run(n2, n3);
    await Promise.all([decides(n2, "start"), decides(n3, "no-quorum")]);
    expect(await scene.mustRecover("--yes")).toContain("the data dir of n2");
    await scene.expectRecovered([n2, n3], ["k/1", "k/2"]);
    n3.ctlFlags = [];
    expect((await n3.tryCtl("get", "k/1")).code).not.toBe(0);
  },
);

test(
  "a damaged survivor founds from a file saved by hand, in a store that only it has",
  slow,
  async () => {
    const store = folderStore();
    const scene = await recoverable("3.5", { size: 2, spares: 1, store });
    const [n1, n2, n3] = scene.nodes;
    await n1.ctlEventually("put", "k/1", "1");
    await scene.snapshot("save");
    await n1.ctlEventually("put", "k/2", "2");
    await n1.ctl("snapshot", "save", join(store.location, "backup.db"));
    await scene.kill(n1, n2);
    truncateSync(join(n1.dataDir, "member/snap/db"), 5000);
    scene.run(n1);
    startAgent(n3, scene.token.url, ["--snapshot-to", folderStore().location]);
    await Promise.all([decides(n1, "crash-loop"), decides(n3, "no-quorum")]);
    expect((await scene.recover("--dry-run")).stderr).toMatch(
      /--from backup\.db.*Passed over the data dir of n1/s,
    );
    const { code, stderr } = await scene.recover("--yes", "--from", "backup.db");
    expect(stderr).not.toContain("crashing");
    expect(code).toBe(0);
    await scene.expectRecovered([n1, n3], ["k/1", "k/2"]);
  },
);

test("a dir that cannot be moved aside ends a recovery before the switch", slow, async () => {
  const scene = await recoverable("3.6", { size: 2, spares: 0 });
  const [n1, n2] = scene.nodes;
  await n1.ctlEventually("put", "k/1", "1");
  const { clusterId } = await scene.token.show();
  await n2.kill();
  await decides(n1, "no-quorum");
  const byHand = ["restore", scene.token.url, "--survivor=n1", "--data-dir", n1.dataDir, "--json"];
  const planned = await muster(["plan", ...byHand]);
  expect(planned.code, planned.stderr).toBe(0);
  expect(JSON.parse(planned.stdout).notes[0]).toContain("muster recover");
  writeFileSync(join(n1.dataDir, ".muster-wiping"), "{}");
  expect(await scene.recover("--yes")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("stop its agent to do without it"),
  });
  scene.run(n2);
  expect(await scene.expectRecovered([n1, n2], ["k/1"])).toBe(clusterId);
});

test(
  "a lost member that returns is the source when the recovered cluster is lost too",
  slow,
  async () => {
    // If the service had heard of a snapshot of the recovered cluster, n2 would have to be named.
    const scene = await recoverable("3.6", { size: 2, spares: 0, flags: ["--snapshot-to", "off"] });
    const [n1, n2] = scene.nodes;
    await n1.ctlEventually("put", "k/1", "1");
    await n2.ctlEventually("get", "k/1");
    await n2.kill();
    await decides(n1, "no-quorum");
    await scene.mustRecover("--yes");
    const revision = await revisionOf(n1);
    await n1.kill();
    scene.run(n2);
    await scene.heard(n2);
    expect(await scene.mustRecover("--yes")).toMatch(/data dir of n2.*recovered\s+since/s);
    expect(await revisionOf(n2)).toBeGreaterThan(revision);
    startAgent(n1, scene.token.url, ["--on-stale", "archive"]);
    await scene.expectRecovered([n1, n2], ["k/1"]);
  },
);

testWithS3("while S3 is down, a survivor comes back once it is named", slow, async () => {
  const store = await startS3();
  const scene = await recoverable("3.7", { size: 2, spares: 0, store });
  const [n1, n2] = scene.nodes;
  await n1.ctlEventually("put", "k/1", "1");
  await Promise.all([n2.kill(), store.process.kill()]);
  await decides(n1, "no-quorum");
  expect(await scene.recover("--yes")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/cannot be listed.*s3:\/\/backups.*--from/s),
  });
  expect(await stateOf(scene)).toBeUndefined();
  await scene.mustRecover("--yes", "--from", "n1");
  await scene.expectRecovered([n1], ["k/1"]);
});

testWithS3(
  "a download that S3 refuses or cuts short never leads to an older snapshot",
  slow,
  async () => {
    const store = await startS3({ isTapped: true });
    const scene = await recoverable("3.7", { size: 1, spares: 1, store });
    const [n1, n2] = scene.nodes;
    await n1.ctlEventually("put", "k/1", "1");
    await scene.snapshot("save");
    await n1.ctlEventually("put", "k/2", "2");
    const { name } = await scene.snapshot("save");
    const { clusterId } = await scene.token.show();
    await n1.kill();
    scene.run(n2);
    await scene.heard(n2);
    for (const [fate, cause] of [
      ["refuse", /s3:\/\/backups.*Access Denied/],
      ["cut", /s3:\/\/backups.*aborted/],
    ]) {
      store.tap = ({ url }) => decodeURIComponent(url).includes(name) && fate;
      expect(await scene.recover("--yes")).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(cause),
      });
      expect((await scene.token.show()).clusterId).toBe(clusterId);
    }
    store.tap = () => {};
    await scene.mustRecover("--yes");
    await scene.expectRecovered([n2], ["k/1", "k/2"]);
  },
);
