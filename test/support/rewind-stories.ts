import { copyFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { DirectoryStore } from "../../src/snapshots/directory-store.ts";
import { defaultStoreOf } from "../../src/snapshots/location.ts";
import { muster } from "./muster.ts";
import { until } from "./processes.ts";
import { clusterToRewind, runPrinted } from "./rewind.ts";
import { scratchDir } from "./scratch.ts";

/** A cluster whose agent has taken its one periodic snapshot, so that only those which are asked for hold keys. */
async function startCluster(version, etcdFlag) {
  const options = { flags: ["--snapshot-every", "500h"], etcdFlags: [etcdFlag] };
  const cluster = await clusterToRewind(version, options);
  const store = new DirectoryStore(defaultStoreOf(cluster.nodes[0].dataDir));
  await until(async () => (await store.list()).length > 0, "the first snapshot");
  return cluster;
}

/** A mass delete among churn is listed, undone by the printed command, and that is undone too. */
export async function undoFromHistory(version) {
  const cluster = await startCluster(version, "--max-txn-ops=100");
  const { put, remove, rewind, all } = cluster;
  const [lives, ends, endsLater] = await Promise.all([1, 2, 3].map(cluster.grant));
  const folder = "/app/it's/";
  await cluster.fill(150, (n) => `${folder}k${n}`, String);
  await put(`${folder}\xff\x00\x1b[2J`, "\xfe\x00top-secret");
  await put(`${folder}empty`, "");
  await put(`${folder}same`, "1");
  await put(`${folder}edited`, "1");
  await put(`${folder}registered`, "1", lives.id);
  await put(`${folder}lock`, "1", ends.id);
  await put(`${folder}late`, "1", endsLater.id);
  const [good, revision] = [await all(), await cluster.revision()];
  for (const key of Object.keys(good).filter((key) => !/same|edited/.test(key))) {
    await remove(key);
    await put("/app/beat", key);
  }
  await ends.revoke();
  await put(`${folder}edited`, "2");
  await put(`${folder}new`, "1");
  await put(`${folder}leader`, "1", lives.id);

  const listed = await rewind("/app/");
  const [, command] = new RegExp(
    `155 keys deleted at revisions ${revision + 1} to ${revision + 309}, under ${folder}\n  \\$ (.*)`,
  ).exec(listed.stdout);
  const bad = await all();
  const refused = await runPrinted(command);
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("give --yes") });
  expect(refused.stdout).toContain("Restore 154 keys");
  expect(JSON.parse((await runPrinted(`${command} --dry-run --json`)).stdout)).toMatchObject({
    restore: expect.arrayContaining([`${folder}\\xff\\x00\\x1b[2J`]),
    ...{ revert: [`${folder}edited`], delete: [`${folder}new`], unchanged: 1, result: null },
    ...{ leaseGone: [`${folder}lock`], leaseHeld: [`${folder}leader`] },
    leaseKept: [`${folder}late`, `${folder}registered`],
  });
  expect(await all()).toEqual(bad);

  const asking = await cluster.ask(folder, ["--rev", revision]);
  await put(`${folder}k7`, "appeared");
  await put(`${folder}new`, "changed");
  await remove(`${folder}edited`);
  await endsLater.revoke();
  await cluster.compact();
  const before = await all();
  await asking.agree();
  expect(await asking.exited).toBe(1);
  expect(asking.stdout).toMatch(/Put 152 of 156 keys.*Left 3 keys that another.*Left out 1 key /s);
  expect(asking.log).not.toContain("top-secret");
  const kept = Object.entries(good).filter(([key]) => !/lock|late|edited/.test(key));
  expect(await all()).toEqual({ ...Object.fromEntries(kept), ...before });

  // Now only the snapshot that it took first holds the revision.
  await cluster.compact();
  const undone = await runPrinted(`${/\$ (.*)/.exec(asking.stderr)[1]} --yes`);
  expect(undone).toMatchObject({ code: 0, stdout: expect.stringContaining("_asked.db") });
  expect(await all()).toEqual({ ...before, [`${folder}registered`]: `1@${lives.id}` });
}

/** A snapshot serves for the revisions that it holds and no others, and only if it is whole and the cluster's. */
export async function undoFromSnapshots(version) {
  const cluster = await startCluster(version, "--max-request-bytes=100000");
  const { put, remove, rewind, all, token, nodes } = cluster;
  const tooOld = await put("\xff\xffa", "0");
  await put("\xff\xffa", "1");
  await cluster.compact();
  for (const key of ["b", "c", "d"]) await put(`\xff\xff${key}`, key.repeat(60_000));
  const revision = await put("\xff\xffhuge", "h".repeat(99_965));
  const good = await all();
  await remove("\xff\xff", "\0");
  const { name } = JSON.parse((await muster(["snapshot", "save", token.url, "--json"])).stdout);
  await put("\xff\xfe", "outside");
  await cluster.compact();
  const prefix = "\\xff\\xff";
  const refuses = async (words, cause, given = prefix) =>
    expect(await rewind(given, [...words, "--yes"])).toMatchObject({
      stderr: expect.stringMatching(cause),
      code: expect.toBeOneOf([1, 2]),
    });

  const path = join(defaultStoreOf(nodes[0].dataDir), name);
  const [damaged, foreign] = [name, name.replace(/_[0-9a-f]+_[\w-]+?_/, "_abc_def-123_")].map(
    (each) => join(scratchDir(), each),
  );
  writeFileSync(damaged, readFileSync(path, "latin1").replace("bbbb", "bbbc"), "latin1");
  copyFileSync(path, foreign);
  await put("\xff\xffz", "1");
  await refuses(["--rev", tooOld], /is compacted, and no snapshot here holds it.*--from/s);
  await refuses(["--rev", 999], /lies ahead/);
  await refuses(["--from", damaged], /does not match the hash/);
  await refuses(["--from", foreign], /may be another's/);
  await refuses(["--rev", revision], /unset variable/, "");
  expect((await rewind(prefix)).stdout).toContain(name);

  await cluster.service.process.stop();
  await refuses(["--rev", revision], /no agent can be asked.*--snapshot-to off/);
  expect(Object.keys(await all())).toEqual(["\xff\xfe", "\xff\xffz"]);
  const folder = scratchDir();
  const words = ["--rev", revision, "--snapshot-to", folder, "--json"];
  await refuses(words, /Only the service knows/);
  await refuses(["--from", path, "--snapshot-to", folder], /Only the service knows/);
  const { code, stdout } = await rewind(prefix, words, { input: "y\n" });
  expect({ code, ...JSON.parse(stdout) }).toMatchObject({
    ...{ code: 1, revision, from: path },
    result: {
      done: 5,
      tooLarge: [`${prefix}huge`],
      snapshot: join(folder, readdirSync(folder)[0]),
    },
  });
  expect(await all()).toEqual({ ...good, "\xff\xffhuge": undefined, "\xff\xfe": "outside" });
}
