import { createHash } from "node:crypto";
import { join } from "node:path";
import { expect } from "vitest";
import { rosterIs, startAgent } from "../support/agents.ts";
import { muster, musterWords } from "../support/muster.ts";
import { start, until } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { clusterToRewind, runPrinted } from "../support/rewind.ts";
import { undoFromHistory, undoFromSnapshots } from "../support/rewind-stories.ts";
import { startS3 } from "../support/s3.ts";
import { scratchDir } from "../support/scratch.ts";

const long = { timeout: 900_000 };
const refusal = (cause) => ({ code: 1, stderr: expect.stringMatching(cause) });

for (const version of ["3.4", "3.5", "3.6", "3.7"]) {
  const test = testWith(`etcd-${version}`);
  test(`${version}: from history`, long, () => undoFromHistory(version));
  test(`${version}: from snapshots`, long, () => undoFromSnapshots(version));

  test(`${version}: a user rewinds only what it may read and write`, long, async () => {
    const { nodes, put, remove, rewind } = await clusterToRewind(version);
    await put("/read/a", "1");
    const revision = await put("/own/a", "1");
    await remove("/", "0");
    for (const words of [
      "user add root:r",
      "user grant-role root root",
      "user add app:p",
      "role add app",
      "role grant-permission app --prefix readwrite /own/",
      "role grant-permission app --prefix read /read/",
      "user grant-role app app",
      "auth enable",
    ])
      await nodes[0].ctl(...words.split(" "));
    const login = ["--user", "app:p", "--snapshot-to", "off"];
    const words = ["--rev", revision, "--yes"];
    expect(await rewind("/own/", words)).toMatchObject(refusal(/--user/));
    for (const prefix of ["/", "/read/"])
      expect(await rewind(prefix, [...words, ...login])).toMatchObject(refusal(/narrower prefix/));
    const [, command] = /deleted.*\n {2}\$ (.*)/.exec((await rewind("/own/", login)).stdout);
    const options = { input: "y\n", env: { ETCDCTL_PASSWORD: "p" } };
    expect(await runPrinted(command, options)).toMatchObject({ code: 0 });
    expect(await nodes[0].ctl("--user=root:r", "get", "--prefix", "/")).toBe("/own/a\n1\n");
  });
}

for (const version of ["3.4", "3.7"]) {
  const test = testWith(`etcd-${version}`);

  test(`${version}: large values, the quota, and agents without a store`, long, async () => {
    const cluster = await clusterToRewind(version, {
      flags: ["--snapshot-to", "off"],
      etcdFlags: [`--quota-backend-bytes=${2 ** 26}`, "--auto-compaction-retention=0"],
    });
    const { put, remove, rewind, all } = cluster;
    for (let n = 10; n < 30; n++) await put(`/big/${n}`, String(n).repeat(750_000));
    const [good, revision] = [await all(), await cluster.revision()];
    await remove("/big/", "/big0");
    expect((await rewind("/big/")).stdout).toContain("20 keys created at revisions 2 to 21");
    const words = ["--rev", revision, "--yes"];
    expect(await rewind("/big/", words)).toMatchObject(refusal(/against a quota of 64 MiB/));
    expect(await rewind("/big/1", words)).toMatchObject(refusal(/no snapshot could be taken/));
    expect(await all()).toEqual({});
    expect(await rewind("/big/1", [...words, "--snapshot-to", "off"])).toMatchObject({ code: 0 });
    const isBack = Object.entries(await all()).map(([key, value]) => good[key] === value);
    expect(isBack).toEqual(Array(10).fill(true));
  });

  test(`${version}: a recovery ends a rewind that waits, and its revisions`, long, async () => {
    const store = scratchDir();
    const flags = ["--snapshot-to", store];
    const cluster = await clusterToRewind(version, { flags });
    const { put, remove, rewind, nodes, token } = cluster;
    const save = async () =>
      JSON.parse((await muster(["snapshot", "save", token.url, "--json"])).stdout).name;
    const revision = await put("/a", "1");
    const name = await save();
    await remove("/a");
    await cluster.compact();
    await save();
    const asking = await cluster.ask("/a", ["--rev", revision]);
    await nodes[0].kill();
    nodes[0].dataDir = join(scratchDir(), "data");
    startAgent(nodes[0], token.url, flags);
    await nodes[0].process.logged(/"decision"/);
    const recover = () => muster(["recover", token.url, "--key", token.key, "--yes"]);
    await until(async () => (await recover()).code === 0, "the recovery", 300_000);
    await rosterIs(token, nodes);
    await asking.agree();
    expect(await asking.exited).toBe(1);
    expect(asking.stderr).toContain("another cluster");
    const refused = await rewind("/a", ["--rev", revision, "--yes"]);
    expect(refused).toMatchObject(refusal(/no snapshot here holds it.*before a recovery/s));
    expect(await nodes[0].keys()).toEqual([]);
    const named = await rewind("/a", ["--from", name, "--yes"]);
    expect(named).toMatchObject({ code: 0, stdout: expect.stringContaining("before a recovery") });
    expect(await nodes[0].keys()).toEqual(["/a"]);
  });
}

testWith("etcd-3.7")(
  "the commands for one key leave the keys that begin like it alone",
  async () => {
    const { put, remove, rewind, all } = await clusterToRewind("3.7");
    await put("/s/app", "1");
    await put("/s/app2", "1");
    await remove("/s/app");
    await put("/s/app2", "later");
    await put("/s/app-new", "later");
    const bad = await all();
    const [, command] = /deleted.*\n {2}\$ (.*)/.exec((await rewind("/s/")).stdout);
    const { stderr } = await runPrinted(`${command} --yes`);
    expect(await all()).toEqual({ ...bad, "/s/app": "1" });
    await put("/s/app3", "later");
    await runPrinted(`${/\$ (.*)/.exec(stderr)[1]} --yes`);
    expect(await all()).toEqual({ ...bad, "/s/app3": "later" });
  },
);

testWith("etcd-3.7", "minio")("off a node, it says how to get at a snapshot", long, async () => {
  const s3 = await startS3();
  const cluster = await clusterToRewind("3.7", {
    flags: ["--snapshot-to", s3.location],
    env: s3.env,
  });
  const { put, remove, token, all } = cluster;
  const revision = await put("/a", "1");
  const { name } = JSON.parse((await muster(["snapshot", "save", token.url, "--json"])).stdout);
  // No node here has the URL in this spelling.
  const url = token.url.replace("127.0.0.1", "localhost");
  const rewind = (...words) => muster(["rewind", url, "--prefix", "/", ...words], { env: s3.env });
  for (const words of [
    ["--from", `${s3.location}/${name}`],
    ["--rev", revision, "--snapshot-to", s3.location],
  ]) {
    await remove("/a");
    await cluster.compact();
    for (const point of [
      ["--from", name],
      ["--rev", revision],
    ])
      expect(await rewind(...point)).toMatchObject(refusal(`Add --snapshot-to ${s3.location} `));
    expect(await rewind(...words, "--yes")).toMatchObject({ code: 0 });
    expect(await all()).toEqual({ "/a": "1" });
  }
});

testWith("etcd-3.4")("30,000 deletions, one to a revision, are one line", long, async () => {
  const { fill, put, remove, rewind } = await clusterToRewind("3.4");
  const revision = await fill(30_000, (n) => `/app/rows/${n}`, String);
  await remove("/app/rows/0");
  for (let from = 1; from < 30_000; from += 100)
    await Promise.all(
      Array.from({ length: 120 }, (_, n) =>
        n % 6 === 5 ? put("/app/beat", "1") : remove(`/app/rows/${from + n - Math.floor(n / 6)}`),
      ),
    );
  expect((await rewind("/app/")).stdout).toMatch(
    new RegExp(`30000 keys deleted at revisions ${revision + 1} to \\d+, under /app/rows/\n`),
  );
  expect((await rewind("/quiet/")).stdout).toContain("Nothing has changed under /quiet/ so far");
});

/** Has a command tell its peak memory and its time on the CPU. */
const measuring = `--import=data:text/javascript,${encodeURIComponent(
  'process.on("exit",()=>{const u=process.resourceUsage();console.error(Math.round(u.maxRSS/1024),"MiB,",Math.round((u.userCPUTime+u.systemCPUTime)/1e5)/10,"s of CPU")})',
)}`;

testWith("etcd-3.7")("100,000 keys, through an interruption and a lost leader", long, async () => {
  const cluster = await clusterToRewind("3.7", { size: 3, flags: ["--dead-after", "5m"] });
  const { nodes, token, remove, rewind } = cluster;
  const range = { key: Buffer.from("/many/"), rangeEnd: Buffer.from("/many0") };
  const count = async () =>
    Number((await cluster.call("Range", { ...range, countOnly: true })).count);
  const digest = async () =>
    createHash("sha256")
      .update(JSON.stringify(await cluster.all()))
      .digest("hex");
  const measure = async (name, words) => {
    const begun = performance.now();
    const result = await rewind("/many/", words, { env: { NODE_OPTIONS: measuring } });
    const seconds = Math.round((performance.now() - begun) / 100) / 10;
    console.log(`${name}: ${seconds} s, ${result.stderr.trim().split("\n").at(-1)}`);
    expect(result.code, result.stderr).toBe(0);
    return result.stdout;
  };
  const revision = await cluster.fill(
    100_000,
    (n) => `/many/${n}`,
    (n) => String(n).padEnd(1000, "x"),
  );
  const good = await digest();
  const words = ["--rev", revision, "--yes"];
  await remove("/many/", "/many0");
  expect(await measure("list", [])).toContain(`100000 keys deleted at revision ${revision + 1}`);
  await measure("from history", words);
  expect(await digest()).toBe(good);

  await remove("/many/", "/many0");
  await cluster.compact();
  await measure("from a snapshot", words);
  expect(await digest()).toBe(good);

  await remove("/many/", "/many0");
  const [program, ...rest] = [...musterWords, "rewind", token.url, "--prefix", "/many/", ...words];
  const first = start(program, rest);
  await until(async () => (await count()) > 5000, "the first writes", 300_000);
  await first.stop("SIGINT");
  const { members } = (await token.show()).health;
  const leader = nodes.find(
    ({ name }) => name === members.find(({ role }) => role === "leader").name,
  );
  cluster.via = nodes.findIndex((node) => node !== leader);
  const before = await count();
  const second = start(program, rest);
  await until(async () => (await count()) > before + 5000, "more writes", 300_000);
  await leader.kill();
  expect(second.hasExited).toBe(false);
  expect(await second.exited, second.log).toBe(0);
  expect(await digest()).toBe(good);
});
