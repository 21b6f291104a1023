import { statSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { inspectDataDir } from "../../../src/etcd/data-dir/inspect.ts";
import { root } from "../../support/muster.ts";
import { output } from "../../support/processes.ts";
import { testWith } from "../../support/programs.ts";
import { put, soloNode } from "./real.ts";
import * as made from "./synthetic.ts";

const mebibyte = 2 ** 20;

/** Inspects in a process of its own, and says how far that raised its peak memory. */
async function measure(dataDir) {
  const folder = made.dirWith({
    "package.json": '{ "type": "module" }',
    "main.js": `
      import { readFileSync } from "node:fs";
      import { inspectDataDir } from ${JSON.stringify(join(root, "dist/etcd/data-dir/inspect.js"))};
      const peak = () => /VmHWM:\\s*(\\d+)/.exec(readFileSync("/proc/self/status", "utf8"))[1] * 1024;
      const [before, start] = [peak(), Date.now()];
      const report = await inspectDataDir(process.argv[2]);
      console.log(JSON.stringify({ report, growth: peak() - before, time: Date.now() - start }));`,
  });
  return JSON.parse(await output(process.execPath, [join(folder, "main.js"), dataDir]));
}

testWith("etcd-3.5")("memory stays flat on 150 MB each of real WAL and db", async () => {
  const node = await soloNode("3.5");
  for (let count = 0; count < 150; count++) await put(node, `key${count}`, "x".repeat(mebibyte));
  await node.stop();
  expect(statSync(join(node.dataDir, "member/snap/db")).size).toBeGreaterThan(150 * mebibyte);
  const { report, growth } = await measure(node.dataDir);
  expect(report).toMatchObject({ faults: [], db: { hasData: true }, wal: { isWhole: true } });
  expect(growth).toBeLessThan(64 * mebibyte);
});

test("memory stays flat on many small entries and a large v2 store", async () => {
  const [count, request] = [200_000, made.v2Request("PUT", "/1/key", "value")];
  const entries = Array.from({ length: count }, (_, at) => made.entry(2, 6 + at, request));
  const records = [...made.bootstrap, made.marker(2, 5), ...entries];
  const { report, growth } = await measure(
    made.dirWith({
      [made.segmentPath()]: made.segment(records).bytes,
      [made.snapshotPath(2, 5)]: made.snapshot(2, 5, { 1: { key: "x".repeat(100 * mebibyte) } }),
    }),
  );
  expect(report).toMatchObject({ faults: [], wal: { lastIndex: count + 5 } });
  expect(report.wal.fingerprints.length).toBeLessThan(300);
  expect(growth).toBeLessThan(80 * mebibyte);
});

test("a terabyte of holes is not read", async () => {
  const folder = made.dirWith({ [made.segmentPath()]: made.segment(made.bootstrap).bytes });
  truncateSync(join(folder, made.segmentPath()), 2 ** 40);
  expect((await inspectDataDir(folder)).faults).toMatchObject([{ code: "unknown-layout" }]);
});
