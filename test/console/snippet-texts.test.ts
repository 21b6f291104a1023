import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { loopbackWarning, runnersOf } from "../../src/console/snippets/texts.ts";
import { urlOf } from "../../src/discovery/paths.ts";
import { doctor } from "../../src/index.ts";
import { readNodeConfigs } from "../../src/node-config/read.ts";
import { setupOf } from "../../src/server/api/setup.ts";
import { output, run } from "../support/processes.ts";
import { pathOf, testWith } from "../support/programs.ts";
import { scratchDir } from "../support/scratch.ts";

const oddName = `it's "50%h" $(x) \`y\` \\ #: EOF`;

function sourceOf(token, base = "https://discovery.test/etcd", endpoint = "https://grpc.test:443") {
  const url = urlOf({ id: token, minted: /^\w+$/.test(token) }, base);
  return { url, setup: setupOf({ url, token }, endpoint) };
}

function saved(text) {
  const file = join(scratchDir(), "snippet");
  writeFileSync(file, text);
  return file;
}

test.each(["cloud-init", "Butane"])("the doctor finds no error in a %s snippet", async (format) => {
  for (const { snippets } of runnersOf(sourceOf("5c1f0e7a"))) {
    const configFiles = [saved(snippets[format].text)];
    const { findings } = await doctor({ configFiles, offline: true });
    expect(findings.filter(({ severity }) => severity === "error")).toEqual([]);
  }
});

test.each(["Shell", "cloud-init", "Butane"])("a token's name stays text in %s", async (format) => {
  const source = sourceOf(oddName);
  const [, v2, v3] = runnersOf(source).map(({ snippets }) => saved(snippets[format].text));
  expect((await readNodeConfigs([v2]))[0]).toMatchObject({ discovery: source.url });
  expect((await readNodeConfigs([v3]))[0]).toMatchObject({
    discovery: null,
    discoveryToken: oddName,
  });
});

test("the agent's line fetches the installer from the service, and passes it the URL", async () => {
  const source = sourceOf(oddName, "http://[fd00::1]:8087/etcd");
  const { snippets } = runnersOf(source)[0];
  const curl = `curl() { echo "echo '$2'"; echo 'echo "$1"'; }`;
  for (const line of [snippets.Shell.text, parse(snippets["cloud-init"].text).runcmd[0]]) {
    expect(await output("sh", ["-c", `${curl}\n${line}`])).toBe(
      `http://[fd00::1]:8087/etcd/install.sh\n${source.url}\n`,
    );
  }
});

testWith("shellcheck")("every script passes shellcheck", async () => {
  const scripts = runnersOf(sourceOf(oddName)).flatMap(({ snippets }) => [
    snippets.Shell.text,
    ...(parse(snippets["cloud-init"].text).write_files ?? []).map(({ content }) => content),
    ...parse(snippets.Butane.text).storage.files.map(({ contents }) => contents.inline),
  ]);
  const files = scripts.filter((text) => text.startsWith("#!")).map(saved);
  expect(files).toHaveLength(7);
  expect(await run(pathOf("shellcheck"), files)).toMatchObject({ code: 0, stdout: "" });
});

test("v3 is offered only for a token that has it, and that YAML can hold", () => {
  const titlesOf = (token) => runnersOf(sourceOf(token)).map(({ title }) => title);
  expect(titlesOf("a")).toEqual(["Agent", "etcd v2", "etcd v3"]);
  expect(titlesOf("/other/prefix")).toEqual(["Agent", "etcd v2"]);
  expect(titlesOf("a\u2028b")).toEqual(["Agent", "etcd v2"]);
});

test.each([
  ["http://localhost:8087", "grpc.test:1", "`--host`"],
  ["http://127.0.1.1", "grpc.test:1", "`--host`"],
  ["http://[::1]:8087", "grpc.test:1", "`--host`"],
  ["http://0.0.0.0:8087", "grpc.test:1", "`--host`"],
  ["http://discovery.test", "localhost:8088", "`--grpc-host`"],
  ["http://localhost.test", "127.test:8088", undefined],
])("the warning for %s and %s names %s", (base, endpoint, flag) => {
  expect(loopbackWarning(sourceOf("a", base, endpoint))?.match(/`--.*`/)[0]).toBe(flag);
});
