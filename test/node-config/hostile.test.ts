import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { configFaultCodes } from "../../src/node-config/node-config.ts";
import { fixtures, nodeOf, service } from "./files.ts";

const samples = readdirSync(fixtures).map((name) => readFileSync(join(fixtures, name), "utf8"));
const syntax = fc.constantFrom(..."\"'\\\n\t\0\u001b#$%&*:=,-[]{}<>|`", "${", "$(", "- ", "<<: ");
const edit = fc.tuple(fc.nat(), fc.nat(12), fc.oneof(syntax, fc.string({ unit: "binary" })));
const altered = fc
  .tuple(
    fc.constantFrom(...samples),
    fc.array(edit, { maxLength: 4 }),
    fc.option(fc.nat(), { freq: 2 }),
  )
  .map(([sample, edits, cut]) =>
    edits
      .reduce((text, [place, length, insert]) => {
        const at = place % (text.length + 1);
        return text.slice(0, at) + insert + text.slice(at + length);
      }, sample)
      .slice(0, cut === null ? undefined : cut % sample.length),
  );

test("cut and altered files give settings or a fault that names a cause", () => {
  const property = fc.property(fc.array(altered, { minLength: 1, maxLength: 3 }), (texts) => {
    const { settings, faults, hostDataDir } = nodeOf({ ...texts });
    expect(Object.keys(settings).length + faults.length).toBeGreaterThan(0);
    expect(hostDataDir ?? "/").toMatch(/^\//);
    for (const { code, message } of faults) {
      expect(configFaultCodes).toContain(code);
      expect(message).not.toMatch(/\p{Cc}|Cannot read prop|is not a function|is not iterable/u);
    }
  });
  fc.assert(property, { seed: 20_380, numRuns: 2000 });
});

const lines = (count, line) => Array.from({ length: count }, (_, index) => line(index)).join("\n");
const runcmd = (script) => `#cloud-config\nruncmd: [${JSON.stringify(script)}]`;
const writeFile = (fields) =>
  `#cloud-config\nruncmd: [/etcd.sh]\nwrite_files: [{path: /etcd.sh, ${fields}}]`;

function measured(file) {
  const [time, memory] = [process.cpuUsage(), process.memoryUsage.rss()];
  const node = nodeOf({ file });
  expect(process.cpuUsage(time).user / 1e6).toBeLessThan(4);
  expect((process.memoryUsage.rss() - memory) / 2 ** 20).toBeLessThan(400);
  return node;
}

test.for([
  [
    "an alias bomb",
    `name: &a0 x\n${lines(20, (n) => `k${n}: &a${n + 1} [${`*a${n},`.repeat(9)}]`)}`,
  ],
  [
    "a merge bomb",
    `name: &a0 {x: y}\n${lines(40, (n) => `k${n}: &a${n + 1} {<<: [*a${n}, *a${n}]}`)}`,
  ],
  ["a mapping that merges itself", "name: &a {<<: *a}"],
  ["deep lists", `name: ${"[".repeat(50_000)}`],
  ["deep mappings", `${"{name: ".repeat(500)}${"}".repeat(500)}`],
  ["a doubling shell variable", runcmd(`A=x;${"A=$A$A;".repeat(100)}`)],
  [
    "a doubling pod variable",
    `apiVersion: v1\nspec:\n containers:\n - env:\n${lines(100, () => "   - {name: A, value: $(A)$(A)}")}`,
  ],
  ["a script that runs itself", writeFile("content: /etcd.sh")],
  [
    "a gzip bomb",
    writeFile(`encoding: gz+b64, content: ${gzipSync(Buffer.alloc(5e7, 32)).toString("base64")}`),
  ],
])("%s is refused within bounds", ([, file]) => {
  expect(measured(file).faults).toMatchObject([{ code: "config-unreadable" }]);
});

test("a variable that names itself is expanded once", () => {
  const file = service("Environment=A=${A}", "ExecStart=etcd --name ${A}");
  expect(measured(file).name).toBe("${A}");
});

test("long runs of any syntax take bounded time", () => {
  const frames = [
    (run) => `ETCD_DISCOVERY=http://${run}x`,
    (run) => `ETCD_INITIAL_CLUSTER=${run}@`,
    (run) => service(`ExecStart=/bin/etcd ${run}`),
    (run) => `#cloud-config\nruncmd: [${JSON.stringify(`etcd ${run}`)}]`,
    (run) => `services: {a: {image: etcd, command: [${JSON.stringify(run)}]}}`,
  ];
  const unit = fc.array(fc.oneof(syntax, fc.constantFrom(..." a/(1")), {
    minLength: 1,
    maxLength: 2,
  });
  const property = fc.property(fc.constantFrom(...frames), unit, (frame, parts) => {
    const run = parts.join("").repeat(80_000).slice(0, 80_000);
    expect(measured(frame(run)).faults.length).toBeLessThanOrEqual(100);
  });
  fc.assert(property, { seed: 2379, numRuns: 100, endOnFailure: true });
});
