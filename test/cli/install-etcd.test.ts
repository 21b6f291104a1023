import {
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { newSecret } from "../../src/secret/secret.ts";
import { etcdNode } from "../support/etcd.ts";
import { addRelease, etcdMirror } from "../support/etcd-mirror.ts";
import { debianMachine } from "../support/machine.ts";
import { executable, serve } from "../support/muster.ts";
import { expectReadiness } from "../support/probes.ts";
import { output, run } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { freePort, scratchDir } from "../support/scratch.ts";

/** A folder of small programs, each of which is a line of shell. */
function standIns(lines) {
  const folder = scratchDir();
  for (const [name, line] of Object.entries(lines))
    writeFileSync(join(folder, name), `#!/bin/sh\n${line}\n`, { mode: 0o755 });
  return folder;
}

function programsSaying(version, guard = "") {
  const names = ["etcd", "etcdctl", ...(version.startsWith("3.4") ? [] : ["etcdutl"])];
  const folder = standIns({
    etcd: `${guard}echo "etcd Version: ${version}"`,
    etcdctl: `echo "etcdctl version: ${version}"`,
    etcdutl: `echo "etcdutl version: ${version}"`,
  });
  return names.map((name) => join(folder, name));
}

/** A host whose `muster` is up to date, and a mirror with a small 3.6.5. */
async function smallHost(shell = "dash") {
  const { origin } = await serve();
  const input = await (await fetch(`${origin}/install.sh`)).text();
  const [home, mirror] = [scratchDir(), await etcdMirror()];
  const bin = join(home, "a prefix/bin");
  mkdirSync(bin, { recursive: true });
  symlinkSync(executable, join(bin, "muster"));
  await addRelease(mirror.folder, "3.6.5", programsSaying("3.6.5"));
  const tryWords = (words, { script = input, PATH = process.env.PATH } = {}) =>
    run(`/bin/${shell}`, ["-s", "--", ...words], { cwd: home, input: script, env: { PATH } });
  const flags = (version) => [
    ...["--etcd-mirror", `${mirror.url}/`, `--etcd-version=${version}`, "--prefix", "a prefix"],
  ];
  return {
    ...{ input, home, bin, mirror, tryWords },
    install: (version, options?) => tryWords(flags(version), options),
    files: () => readdirSync(bin).map((name) => `${name} ${statSync(join(bin, name)).ino}`),
  };
}

const failure = (code, pattern) => ({ code, stderr: expect.stringMatching(pattern) });

test.each(["dash", "bash"])("under %s, a failure leaves the old etcd", async (shell) => {
  const { home, bin, mirror, tryWords, install, files } = await smallHost(shell);
  const odd = [
    "3.6",
    "latest",
    "3.3.27",
    "2.4.0",
    "3.6.5.1",
    "3.06.5",
    "3.6.x",
    "3.6.5/..",
    "3.6.5 ",
  ];
  for (const version of odd)
    expect(await install(version)).toMatchObject(failure(2, /with all three numbers/));
  for (const [words, pattern] of [
    [["--etcd-version"], /needs a value/],
    [["--etcd-version", "--etcd-mirror", mirror.url], /needs a value/],
    [["--etcd-mirror", mirror.url], /needs --etcd-version/],
    [["--etcd-version", "3.6.5", "--etcd-mirror", "mirror.test"], /takes an https/],
    [["--etcd-version", "3.6.5", "--etcd-mirror", mirror.url, "--", "--prefix"], /^.*usage/],
    [[mirror.url, "--etcd=e", "--etcd-version=3.6.5", "--etcd-mirror", mirror.url], /cannot go/],
  ])
    expect(await tryWords(["--prefix=p", ...words])).toMatchObject(failure(2, pattern));
  expect([readdirSync(home), mirror.requests]).toEqual([["a prefix"], []]);

  expect(await install("v3.6.5")).toMatchObject({ code: 0, stderr: "" });
  expect(readdirSync(bin)).toEqual(["etcd", "etcdctl", "etcdutl", "muster"]);
  expect(statSync(join(bin, "etcd"))).toMatchObject({ uid: process.getuid(), mode: 0o100755 });
  const before = files();
  mirror.requests.length = 0;
  expect((await install("3.6.5")).stdout).not.toContain("Installed");
  expect(mirror.requests).toEqual([]);

  await addRelease(mirror.folder, "3.6.6", programsSaying("3.6.6"));
  await addRelease(mirror.folder, "3.6.7", programsSaying("3.6.70"));
  await addRelease(mirror.folder, "3.6.8", programsSaying("3.6.8").slice(0, 2));
  expect(await install("3.6.7")).toMatchObject(failure(1, /is not 3.6.7/));
  expect(await install("3.6.8")).toMatchObject(failure(1, /has no etcdutl/));
  expect(await install("3.6.9")).toMatchObject(failure(1, /404.*v3.6.9.SHA256SUMS failed/s));
  const alter = (ending, send) => {
    mirror.send = (path, bytes, response) =>
      path.endsWith(ending) ? send(bytes, response) : response.end(bytes);
    return install("3.6.6");
  };
  const cut = (bytes, response) =>
    response
      .writeHead(200, { "Content-Length": bytes.length })
      .write(bytes.subarray(0, 50), () => response.destroy());
  const rewritten = (change) => (bytes, response) => response.end(change(String(bytes)));
  expect(await alter(".gz", cut)).toMatchObject(failure(1, /cut short/));
  expect(await alter(".gz", rewritten(String))).toMatchObject(failure(1, /not match its checksum/));
  const forDarwin = rewritten((text) => text.replace("linux", "darwin"));
  expect(await alter("SUMS", forDarwin)).toMatchObject(failure(1, /has no checksum for/));
  expect(files()).toEqual(before);

  const fromWindows = rewritten((text) =>
    text.replace(/(\w+) {2}(.*)\n/, (_, sum, name) => `\ufeff${sum.toUpperCase()} *./${name}\r`),
  );
  expect(await alter("SUMS", fromWindows)).toMatchObject({ code: 0 });
  expect(await output(join(bin, "etcdutl"), [])).toContain("3.6.6");
});

test("it asks upstream by default, names a missing tar, and runs 3.4 on arm64", async () => {
  const { input, bin, mirror, tryWords, install } = await smallHost();
  const before = (folder) => `${folder}:${process.env.PATH}`;
  const curl = standIns({ curl: 'echo "$@" >&2; exit 22' });
  const words = ["--prefix", "a prefix", "--etcd-version", "3.6.5"];
  expect((await tryWords(words, { PATH: before(curl) })).stderr).toContain(
    " https://github.com/etcd-io/etcd/releases/download/v3.6.5/SHA256SUMS\n",
  );
  const uname = (machine) => `[ "$1" = -m ] && echo ${machine} || echo Linux`;
  const bare = standIns({ curl: "", gzip: "", sha256sum: "", uname: uname("x86_64") });
  expect(await install("3.6.5", { PATH: bare })).toMatchObject(failure(1, /this needs tar/));

  const guard = '[ "$ETCD_UNSUPPORTED_ARCH" = arm64 ] && ';
  await addRelease(mirror.folder, "3.4.3", programsSaying("3.4.3", guard), "arm64");
  const script = input.replace(/muster-linux-x64 (\w+) /, "muster-linux-arm64 $1 aarch64 ");
  const PATH = before(standIns({ uname: uname("aarch64") }));
  expect((await install("3.4.3", { script, PATH })).stdout).toMatch(/Installed.*_ARCH=arm64/);
  expect(readdirSync(bin)).toEqual(["etcd", "etcdctl", "muster"]);
});

testWith(
  "etcd-3.4",
  "etcd-3.5",
  "etcd-3.6",
  "unshare",
  "nsenter",
)(
  "a host with Debian's etcd gets the release, and its member only a version that it can run",
  { timeout: 300_000 },
  async () => {
    const service = await serve();
    const [token, mirror] = [await service.newToken(1), await etcdMirror("3.5", "3.6")];
    const node = await etcdNode("3.4", "n1");
    const machine = await debianMachine(node);
    await node.keys();
    const bin = join(machine.home, "opt/bin");
    const env = { MUSTER_SECRET: newSecret() };
    const script = `curl -fsS ${service.origin}/install.sh | sh -s -- --prefix opt`;
    node.probePort = await freePort();
    const asNode = `${token.url} --probe-addr 127.0.0.1:${node.probePort} --peer-url ${node.peerUrl} --client-url ${node.clientUrl} --dead-after 3s`;
    const release = (version) =>
      `--etcd-version ${mirror.versions[version] ?? version} --etcd-mirror ${mirror.url}`;
    const install = (words, options = { env }) => machine.trySh(`${script} ${words}`, options);
    const runs = async (minor) => {
      const status = () => machine.trySh("muster etcdctl endpoint status");
      await expect.poll(async () => (await status()).stdout).toContain(mirror.versions[minor]);
      await machine.sh("muster etcdctl put key 1");
    };
    const state = () =>
      machine.sh(`ls -Ai ${bin}; systemctl show -p MainPID muster-node; systemctl cat muster-node`);

    const taken = `--probe-addr 127.0.0.1:${service.port}`;
    expect(await install(`${asNode} ${release("3.5")} ${taken}`)).toMatchObject(
      failure(2, /cannot listen for probes/),
    );
    expect(readdirSync(machine.home)).not.toContain("opt");
    expect(await install(`${asNode} ${release("3.5")}`)).toMatchObject({ code: 0 });
    await runs("3.5");
    await expectReadiness(node, "200 ok");
    const before = await state();
    expect(before).toContain(` --etcd=${bin}/etcd `);
    mirror.requests.length = 0;
    for (const words of [`${release("3.5")} ${asNode}`, asNode])
      expect(await install(words)).toMatchObject({ code: 0 });
    for (const words of [release("3.4.30"), `${asNode} ${release("3.7.0")}`])
      expect(await install(words)).toMatchObject(failure(2, /cannot run the member in/));
    expect(await install(`${asNode} --etcd etcd`)).toMatchObject(failure(2, /3.4.* cannot run/));
    expect(mirror.requests).toEqual([]);
    const wrongSecret = { env: { MUSTER_SECRET: newSecret() } };
    expect(await install(`${asNode} ${release("3.6")}`, wrongSecret)).toMatchObject(
      failure(2, /another secret/),
    );
    expect(await state()).toBe(before);

    expect(await install(release("3.6"))).toMatchObject({ code: 0 });
    expect(readFileSync(join(bin, "etcd")).includes(mirror.versions["3.6"])).toBe(true);
    await runs("3.5");
    await machine.restart("muster-node");
    await runs("3.6");
  },
);
