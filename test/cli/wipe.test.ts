import {
  chownSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { wipe as carryOut, planWipe } from "../../src/etcd/data-dir/change/move-aside.ts";
import { etcdNode } from "../support/etcd.ts";
import { cli, muster, serve } from "../support/muster.ts";
import { output, run } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { scratchDir } from "../support/scratch.ts";

const files = ["data/member/snap/db", "data/proxy/cluster", "data/notes", "wal/0-0.wal"];
const wipe = (args, options?) => muster(["wipe", ...args], options);
const tree = (root) => readdirSync(root, { recursive: true }).sort();

function layOut(paths = files, root = join(scratchDir(), "it's $(odd)")) {
  for (const path of paths) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), path);
  }
  return {
    root,
    dataDir: join(root, "data"),
    args: ["--data-dir", join(root, "data"), "--wal-dir", join(root, "wal")],
  };
}

test.runIf(process.getuid() === 0)(
  "what root wipes stays readable for the dir's owner, whose agent then need not wait for a volume",
  async () => {
    const { dataDir, args } = layOut();
    chownSync(dataDir, 1234, 4321);
    const { moves } = JSON.parse((await wipe([...args, "--yes", "--json"])).stdout);
    expect(statSync(dirname(moves[0].to))).toMatchObject({ uid: 1234, gid: 4321, mode: 0o40700 });
  },
);

test("moves member, proxy and the WAL aside together, and its undo puts them back", async () => {
  const { root, dataDir, args } = layOut();
  const { moves, undo } = JSON.parse((await wipe([...args, "--yes", "--json"])).stdout);
  expect(moves).toHaveLength(3);
  expect(readdirSync(dataDir)).toEqual(["notes"]);
  expect(readdirSync(root)).toEqual([
    "data",
    expect.stringMatching(/^muster-wiped-\d{8}T\d{6}Z-data$/),
    expect.stringMatching(/^wal\.muster-wiped-/),
  ]);
  expect(await wipe([...args, "--yes"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("nothing to wipe"),
  });

  mkdirSync(join(root, "wal"));
  expect((await run("sh", ["-c", undo])).code).toBe(1);
  await output("sh", ["-c", `rmdir "$0/wal" && ${undo}`, root]);
  for (const path of files) expect(readFileSync(join(root, path), "utf8")).toBe(path);
});

test("moves nothing unless it is told yes", async () => {
  const { root, args } = layOut();
  const before = tree(root);
  expect([
    (await wipe(args)).code,
    (await wipe(args, { input: "n\n" })).code,
    (await wipe([...args, "--dry-run"])).code,
  ]).toEqual([1, 1, 0]);
  expect(tree(root)).toEqual(before);
  expect((await wipe(args, { input: "Y\r\n" })).stdout).toContain("To undo");
});

test.each(
  [0, 1, 2, 3].flatMap((done) => [
    [done, "agent"],
    [done, "anyone"],
  ]),
)(
  "finishes a wipe that was cut after %i moves (%s), even without --wal-dir",
  async (done, startedBy) => {
    const { root, dataDir } = layOut();
    const plan = await planWipe(dataDir, join(root, "wal"), 0, startedBy);
    writeFileSync(join(dataDir, ".muster-wiping"), JSON.stringify(plan));
    mkdirSync(dirname(plan.moves[0].to));
    for (const { from, to } of plan.moves.slice(0, done)) renameSync(from, to);
    expect(
      JSON.parse((await wipe(["--data-dir", dataDir, "--yes", "--json"])).stdout).moves,
    ).toEqual(plan.moves);
    expect(plan.moves.map(({ from, to }) => [existsSync(from), existsSync(to)])).toEqual(
      Array(3).fill([false, true]),
    );
    expect(existsSync(join(dataDir, ".muster-wiping"))).toBe(false);
  },
);

test.each([
  [["data/photos/a.jpg"], "not an etcd data dir"],
  [["data/member/list.csv"], "not an etcd data dir"],
  [["data/proxy/nginx.conf"], "not an etcd data dir"],
  [["data/member/snap/db", "wal/photos/a.jpg"], "not a WAL dir"],
  [["data/member/wal/0.wal", "wal/0.wal"], "has its own WAL"],
  [["other"], "does not exist"],
])("refuses %j", async (paths, cause) => {
  const { root, args } = layOut(paths);
  const before = tree(root);
  expect(await wipe([...args, "--yes"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(cause),
  });
  expect(tree(root)).toEqual(before);
});

test("an empty path is wrong usage", async () => {
  expect((await wipe(["--data-dir", "", "--yes"])).code).toBe(2);
});

test("works when the data dir is a mount point, and moves nothing when the WAL dir is one", async ({
  skip,
}) => {
  const inOwnMounts = (script, ...args) =>
    run("unshare", ["--map-root-user", "--mount", "sh", "-c", script, ...args]);
  const probe = await inOwnMounts("true").catch(() => ({}));
  if (probe.code !== 0 && process.env.CI !== "true") skip("needs unshare and user namespaces");
  const { root, dataDir, args } = layOut();
  const before = tree(root);
  const wipeMounted = (path) =>
    inOwnMounts(
      'mount --bind "$0" "$0" && exec "$@"',
      path,
      process.execPath,
      cli,
      "wipe",
      ...args,
      "--yes",
    );
  expect(await wipeMounted(join(root, "wal"))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("nothing was moved"),
  });
  expect(tree(root)).toEqual(before);
  writeFileSync(join(dataDir, "member_id"), "8e9e05c52164694d");
  expect(await wipeMounted(dataDir)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Bitnami's entry point may delete"),
  });
  rmSync(join(dataDir, "member_id"));
  expect(tree(root)).toEqual(before);
  expect((await wipeMounted(dataDir)).code).toBe(0);
  expect(readdirSync(dataDir)).toContainEqual(expect.stringMatching(/^muster-wiped-/));
  expect(existsSync(join(dataDir, "member"))).toBe(false);
});

testWith("etcd-3.4")(
  "refuses while etcd holds the dir, and without the WAL dir that etcd uses",
  async () => {
    const token = await (await serve()).newToken(2);
    const [node, other] = [await etcdNode("3.4", "n1"), await etcdNode("3.4", "n2")];
    const walDir = join(scratchDir(), "wal");
    const args = ["--data-dir", node.dataDir, "--yes"];
    const running = { code: 1, stderr: expect.stringContaining("is running on") };
    await node.start("--discovery", token.url, "--wal-dir", walDir).logged(/waiting for/);
    expect(await wipe(args)).toMatchObject(running);
    other.start("--discovery", token.url);
    await node.ctlEventually("put", "a", "1");
    expect(await wipe([...args, "--wal-dir", walDir])).toMatchObject(running);
    await node.stop();
    expect(await wipe(args)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("probably has a --wal-dir"),
    });
    expect((await wipe([...args, "--wal-dir", `${walDir}-typo`])).code).toBe(1);
    expect((await wipe([...args, "--wal-dir", walDir])).code).toBe(0);
  },
);

// Bitnami's entry point starts a node as new only if its dir holds nothing but the file system's own
// folders. Otherwise it may delete the dir. Only some of its versions leave files beside `member`.
for (const leftovers of [[], ["member_id", "new_member_envs"]]) {
  testWith("etcd-3.4")(
    `under Bitnami's entry point, with [${leftovers}], a wiped node is empty and its data outlives the dir`,
    async () => {
      const node = await etcdNode("3.4", "n1");
      const { dataDir } = node;
      node.start();
      await node.ctlEventually("put", "old", "1");
      await node.stop();
      layOut([...leftovers, "muster-forced-1a2b", "lost+found/0"], dataDir);
      const { undo } = JSON.parse((await wipe(["--data-dir", dataDir, "--yes", "--json"])).stdout);
      expect(readdirSync(dataDir)).toEqual(["lost+found"]);

      rmSync(dataDir, { recursive: true });
      node.start();
      await node.ctlEventually("put", "new", "1");
      expect(await node.keys()).toEqual(["new"]);
      await node.stop();
      await wipe(["--data-dir", dataDir, "--yes"]);
      await output("sh", ["-c", undo]);
      for (const name of leftovers) expect(readFileSync(join(dataDir, name), "utf8")).toBe(name);
      node.start();
      await node.ctlEventually("put", "later", "1");
      expect(await node.keys()).toEqual(["later", "old"]);
    },
  );
}

test.each([
  ["data", ["member_id", "muster-wiped-20300101T000000Z/member/snap/db"]],
  [
    "bitnami/etcd/data",
    ["member/snap/db", "muster-wiped-20300101T000000Z/member/snap/db", "notes"],
  ],
])("Bitnami's %s is emptied of %j, and so of earlier wipes", async (folder, paths) => {
  const dataDir = join(scratchDir(), folder);
  layOut(paths, dataDir);
  const { moves } = JSON.parse((await wipe(["--data-dir", dataDir, "--yes", "--json"])).stdout);
  expect(readdirSync(dataDir)).toEqual([]);
  for (const path of paths)
    expect(readFileSync(join(dirname(moves[0].to), path), "utf8")).toBe(path);
});

test("the agent keeps old data in the data dir, and Bitnami's files go with their member", async () => {
  const { dataDir } = layOut([
    "data/member/snap/db",
    "data/member_id",
    "data/muster-recovery-1/db",
  ]);
  await carryOut(await planWipe(dataDir, undefined, 0));
  expect(readdirSync(dataDir)).toEqual(["muster-recovery-1", "muster-wiped-19700101T000000Z"]);
  expect(readdirSync(join(dataDir, "muster-wiped-19700101T000000Z"))).toEqual([
    "member",
    "member_id",
  ]);
});
