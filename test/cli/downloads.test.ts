import { createHash } from "node:crypto";
import {
  appendFileSync,
  cpSync,
  mkdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { buildMark } from "../../src/program/executable.ts";
import { executable, root, serve } from "../support/muster.ts";
import { scratchDir } from "../support/scratch.ts";

const download = `downloads/muster-linux-${process.arch}.gz`;
const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

/** The built package, without an executable. */
function copyPackage() {
  const folder = scratchDir();
  for (const part of ["package.json", "dist", "public", "proto", "migrations"])
    cpSync(join(root, part), join(folder, part), { recursive: true });
  symlinkSync(join(root, "node_modules"), join(folder, "node_modules"));
  mkdirSync(join(folder, "build"));
  return { folder, command: [process.execPath, join(folder, "dist/cli/main.js")] };
}

test("no request makes an executable, and only one of this build is handed out", async () => {
  const { folder, command } = copyPackage();
  const service = await serve(["--private"], { command });
  const ask = (path, method = "GET") =>
    fetch(`${service.origin}/${path}`, { method, signal: AbortSignal.timeout(5000) });
  expect((await ask("install.sh", "HEAD")).status).toBe(200);
  expect(await (await ask("install.sh")).text()).toContain("its log says how to make one");
  expect((await ask(download)).status).toBe(404);
  await service.process.logged(/has not been made.*dist\/program\/pack\.js/);

  const path = join(folder, "build/muster");
  const head = readFileSync(process.execPath).subarray(0, 20);
  // The mark lies across two of the pieces in which the file is read.
  const current = Buffer.concat([head, Buffer.alloc(65_500), Buffer.from(buildMark())]);
  writeFileSync(path, current);
  writeFileSync(`${path}.gz`, gzipSync("of an older build"));
  expect(await (await ask("install.sh")).text()).toContain(sha256(current));
  expect(sha256(gunzipSync(await (await ask(download)).arrayBuffer()))).toBe(sha256(current));
  writeFileSync(`${path}.gz`, gzipSync(current));
  expect(Buffer.from(await (await ask(download)).arrayBuffer())).toEqual(gzipSync(current));

  appendFileSync(join(folder, "public/check.sh"), "\n");
  writeFileSync(path, current);
  expect((await ask(download)).status).toBe(404);
  await service.process.logged(/of another build/);
});

test.each([
  ["the package", undefined],
  ["the executable", "alone"],
])("downloads from %s cost little memory", async (_, alone) => {
  const copy = join(scratchDir(), "muster");
  if (alone) cpSync(executable, copy);
  const service = await serve([], alone ? { command: [copy] } : {});
  const peak = () =>
    1024 *
    Number(/RssAnon:\s*(\d+)/.exec(readFileSync(`/proc/${service.process.pid}/status`, "utf8"))[1]);
  const before = peak();
  const body = await (await fetch(`${service.origin}/${download}`)).arrayBuffer();
  expect(sha256(gunzipSync(body))).toBe(sha256(readFileSync(executable)));
  expect(peak() - before).toBeLessThan(80e6);
});
