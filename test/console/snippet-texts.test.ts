import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { admissionBy, admissionTo } from "../../src/api/install-line.ts";
import { arePathsUsable, loopbackWarning, runnersOf } from "../../src/console/snippets/texts.ts";
import { urlOf } from "../../src/discovery/paths.ts";
import { doctor } from "../../src/index.ts";
import { readNodeConfigs } from "../../src/node-config/read.ts";
import { newSecret, parseSecrets } from "../../src/secret/secret.ts";
import { setupOf } from "../../src/server/api/setup.ts";
import { output, run } from "../support/processes.ts";
import { pathOf, testWith } from "../support/programs.ts";
import { scratchDir } from "../support/scratch.ts";

const oddName = `it's "50%h" $(x) \`y\` \\ #: EOF`;
const secret = newSecret();
const paths = { ca: `/ca ${oddName}`, cert: `/cert ${oddName}`, key: `/key ${oddName}` };

function sourceOf(token, base = "https://discovery.test/etcd", endpoint = "https://grpc.test:443") {
  const url = urlOf({ id: token, minted: /^\w+$/.test(token) }, base);
  return { url, setup: setupOf({ url, token }, endpoint), admission: admissionBy(secret) };
}

function saved(text) {
  const file = join(scratchDir(), "snippet");
  writeFileSync(file, text);
  return file;
}

test.each(["cloud-init", "Butane"])("the doctor finds no error in a %s snippet", async (format) => {
  for (const { snippets } of [
    "open",
    { ca: "/ca.crt", cert: "/node.crt", key: "/node.key" },
  ].flatMap((ports) => runnersOf(sourceOf("5c1f0e7a"), ports))) {
    const configFiles = [saved(snippets[format].text)];
    const { findings } = await doctor({ configFiles, offline: true });
    expect(findings.filter(({ severity }) => severity === "error")).toEqual([]);
  }
});

test.each(["Shell", "cloud-init", "Butane"])("a token's name stays text in %s", async (format) => {
  const source = sourceOf(oddName);
  const [, v2, v3] = runnersOf(source, "open").map(({ snippets }) => saved(snippets[format].text));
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
  const scripts = runnersOf(sourceOf(oddName), paths).flatMap(({ snippets }) => [
    snippets.Shell.text,
    ...(parse(snippets["cloud-init"].text).write_files ?? []).map(({ content }) => content),
    ...parse(snippets.Butane.text).storage.files.map(({ contents }) => contents.inline),
  ]);
  const files = scripts.filter((text) => text.startsWith("#!")).map(saved);
  expect(files).toHaveLength(7);
  expect(await run(pathOf("shellcheck"), files)).toMatchObject({ code: 0, stdout: "" });
});

const agentSnippets = (view) =>
  runnersOf({
    ...sourceOf("a"),
    admission: admissionTo({
      members: [],
      agents: [],
      ...view,
      health: { members: [], ...view.health },
    }),
  })[0].snippets;

test("user-data has the secret only in a file that root alone reads", async () => {
  const { snippets } = runnersOf(sourceOf("a"))[0];
  const [cloud, butane] = ["cloud-init", "Butane"].map((format) =>
    parse(snippets[format].text, { version: "1.1" }),
  );
  const [path, text] = ["/root/muster-secret", `${secret}\n`];
  expect(cloud.write_files).toEqual([{ path, permissions: "0600", content: text }]);
  const [file, script] = butane.storage.files;
  expect(file).toEqual({ path, mode: 0o600, contents: { inline: text } });
  const curl = `curl() { echo 'echo "$MUSTER_SECRET"'; }`;
  for (const commands of [`set -x\n${cloud.runcmd[0]}`, script.contents.inline])
    expect(
      await run("bash", ["-c", `${curl}\n${commands.replace(path, saved(text))}`]),
    ).toMatchObject({
      stdout: text,
      stderr: expect.not.stringContaining(secret),
    });
  expect(JSON.stringify([cloud.runcmd, script, butane.systemd, snippets.Flags.text])).not.toContain(
    secret,
  );
});

test.each([
  { state: "unused" },
  { state: "complete", secretId: "id" },
  { state: "complete", agents: [{ newestSecretId: "id" }] },
])("for %j, a snippet stops until it is given the secret", async (view) => {
  const snippets = agentSnippets(view);
  const script = ["-c", `curl() { echo 'echo "$MUSTER_SECRET"'; }\n${snippets.Shell.text}`];
  const unset = await run("sh", script);
  expect([unset.code > 0, unset.stdout]).toEqual([true, ""]);
  expect(unset.stderr).toContain("MUSTER_SECRET");
  expect(await output("sh", script, { env: { MUSTER_SECRET: secret } })).toBe(`${secret}\n`);
  for (const text of [
    parse(snippets["cloud-init"].text).write_files[0].content,
    parse(snippets.Butane.text).storage.files[0].contents.inline,
    snippets.Flags.variables,
  ])
    expect(() => parseSecrets(text)).toThrow("64 hex digits");
});

test.each([
  ["complete", "http://a:2380", false],
  ["complete", "https://a:2380", false],
  ["forming", "https://a:2380", false],
  ["forming", "http://localhost:2380", false],
  ["forming", "http://a:2380", true],
])("a %s cluster at %s without a secret is given none", (state, url, isInsecure) => {
  for (const { text, variables } of Object.values(
    agentSnippets({ state, members: [{ peerUrls: [url] }] }),
  ))
    expect([/secret/i.test(text), variables, text.includes("--insecure")]).toEqual([
      false,
      undefined,
      isInsecure,
    ]);
});

test("plain etcd has no snippet until its ports are chosen", () => {
  expect(runnersOf(sourceOf("a")).map(({ snippets }) => Boolean(snippets))).toEqual([
    true,
    false,
    false,
  ]);
  expect(arePathsUsable(paths)).toBe(true);
  for (const ca of ["", "ca.pem", "~/ca.pem", "/etc/ssl/", "/a\nEOF", "/a\u2028b"])
    expect(arePathsUsable({ ...paths, ca }), ca).toBe(false);
});

test("every plain snippet with certificates checks both ports, and its paths stay text", async () => {
  const expected = Object.fromEntries(
    ["", "peer-"].flatMap((side) => [
      [`${side}cert-file`, paths.cert],
      [`${side}key-file`, paths.key],
      [`${side}trusted-ca-file`, paths.ca],
      [`${side}client-cert-auth`, "true"],
    ]),
  );
  for (const { snippets } of runnersOf(sourceOf("a"), paths).slice(1)) {
    const flags = await output("sh", ["-c", `printf '%s\\n' ${snippets.Flags.text}`]);
    const files = [
      snippets.Flags.variables,
      parse(snippets["cloud-init"].text).write_files[0].content,
      parse(snippets.Butane.text).storage.files[0].contents.inline,
    ];
    const environments = await Promise.all(
      files.map((text) => output("sh", ["-ac", `${text}\nenv`])),
    );
    for (const [flag, value] of Object.entries(expected)) {
      expect(flags).toContain(`--${flag}=${value}\n`);
      for (const environment of environments)
        expect(environment).toContain(`ETCD_${flag.toUpperCase().replaceAll("-", "_")}=${value}\n`);
    }
    for (const { text } of Object.values(snippets)) expect(text).not.toContain("http://");
  }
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
