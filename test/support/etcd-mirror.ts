import { once } from "node:events";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { toolOf } from "./etcd.ts";
import { output } from "./processes.ts";
import { scratchDir } from "./scratch.ts";

/** Packs a folder of programs as etcd's release scripts do, with an owner that is not root. */
export async function addRelease(folder, version, programs, architecture = "amd64") {
  const name = `etcd-v${version}-linux-${architecture}`;
  const [source, target] = [scratchDir(), join(folder, `v${version}`)];
  mkdirSync(join(source, name));
  mkdirSync(target, { recursive: true });
  writeFileSync(join(source, name, "README.md"), "etcd\n");
  for (const path of programs) symlinkSync(path, join(source, name, path.split("/").at(-1)));
  const pack = `tar -ch --owner=1234 --group=1234 -C "$0" ${name} | gzip -1 > ${name}.tar.gz`;
  await output("sh", ["-ec", `${pack}; sha256sum *.tar.gz > SHA256SUMS`, source], { cwd: target });
}

/** A folder with upstream's layout, made of the real builds of these minor versions. */
export async function mirrorFolder(...minors) {
  const [folder, versions] = [scratchDir(), {}];
  for (const minor of minors) {
    const names = ["etcd", "etcdctl", ...(minor === "3.4" ? [] : ["etcdutl"])];
    const programs = names.map((name) => toolOf(minor, name));
    versions[minor] = /Version: (\S+)/.exec(await output(programs[0], ["--version"]))[1];
    await addRelease(folder, versions[minor], programs);
  }
  return { folder, versions };
}

/** That folder on loopback, behind a redirect as on GitHub. `send` may be replaced, to alter an answer. */
export async function etcdMirror(...minors) {
  const mirror = {
    ...(await mirrorFolder(...minors)),
    url: "",
    requests: [],
    send: (_path, bytes, response) => response.end(bytes),
  };
  const server = createServer(async ({ url }, response) => {
    const [, top, path] = /^\/(\w*)(.*)/.exec(url);
    if (top === "releases") {
      mirror.requests.push(path);
      return response.writeHead(302, { Location: `/assets${path}` }).end();
    }
    await readFile(join(mirror.folder, path)).then(
      (bytes) => mirror.send(path, bytes, response),
      () => response.writeHead(404).end(),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  mirror.url = `http://127.0.0.1:${server.address().port}/releases`;
  return mirror;
}
