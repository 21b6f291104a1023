import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { etcdNodes, expectFormed } from "../support/etcd.ts";
import { root, serve } from "../support/muster.ts";
import { output } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { scratchDir } from "../support/scratch.ts";

/** The working tree as a repository of its own, so that packing does not rebuild the `dist` in use. */
async function snapshot() {
  const folder = scratchDir();
  const files = await output(
    "git",
    ["ls-files", "-z", "--cached", "--others", "--exclude-standard"],
    { cwd: root },
  );
  for (const file of files.split("\0").filter(Boolean))
    cpSync(join(root, file), join(folder, file));
  const commit = [
    "-c",
    "user.name=test",
    "-c",
    "user.email=test@example.com",
    "commit",
    "-qm",
    "snapshot",
  ];
  for (const args of [["init", "-q"], ["add", "."], commit])
    await output("git", args, { cwd: folder });
  return folder;
}

/** Offers the checkout's SQLite addon as a prebuilt one, which saves compiling it at each install. */
async function withPrebuiltAddon() {
  const folder = scratchDir();
  const addon = join(root, "node_modules/better-sqlite3");
  const { version } = JSON.parse(readFileSync(join(addon, "package.json"), "utf8"));
  const archive = `better-sqlite3-v${version}-node-v${process.versions.modules}-${process.platform}-${process.arch}.tar.gz`;
  await output("tar", [
    "-czf",
    join(folder, archive),
    "-C",
    addon,
    "build/Release/better_sqlite3.node",
  ]);
  return { npm_config_better_sqlite3_local_prebuilds: folder, npm_config_prefer_offline: "true" };
}

const installs = {
  async "npm pack"(source, target, env) {
    await output("npm", ["ci"], { cwd: source, env });
    await output("npm", ["pack"], { cwd: source, env });
    const { name, version } = JSON.parse(readFileSync(join(source, "package.json"), "utf8"));
    await output(
      "npm",
      ["install", "-g", "--prefix", target, join(source, `${name}-${version}.tgz`)],
      { cwd: target, env },
    );
    return join(target, "bin/muster");
  },
  async "a git URL"(source, target, env) {
    writeFileSync(join(target, "package.json"), "{}");
    await output("npm", ["install", `git+file://${source}`], { cwd: target, env });
    return join(target, "node_modules/.bin/muster");
  },
};

testWith("etcd-3.4", "git").each(Object.keys(installs))(
  "installed from %s, it boots a cluster",
  { timeout: 600_000 },
  async (way) => {
    const target = join(scratchDir(), "target");
    mkdirSync(target);
    const command = await installs[way](await snapshot(), target, await withPrebuiltAddon());
    const service = await serve([], { command: [command], cwd: target });
    // The tarball holds no executable, so installing it must have made one.
    if (way === "npm pack") {
      await output(
        "sh",
        ["-c", `curl -fsS ${service.origin}/install.sh | sh -s -- --prefix node`],
        { cwd: target },
      );
      expect(await output(join(target, "node/bin/muster"), ["--version"])).toBe(
        await output(command, ["--version"]),
      );
    }
    const token = await service.newToken();
    const nodes = await etcdNodes("3.4", 3);
    for (const node of nodes) node.start("--discovery", token.url);
    await expectFormed(token, nodes);
  },
);
