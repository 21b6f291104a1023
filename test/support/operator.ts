import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expectFormed } from "./etcd.ts";
import { muster, musterScript } from "./muster.ts";
import { run } from "./processes.ts";
import { pathOf } from "./programs.ts";
import { scratchDir } from "./scratch.ts";

/** `muster doctor --json`, with its exit code. */
export async function doctor(...args) {
  const { code, stdout, stderr } = await muster(["doctor", "--json", ...args]);
  if (stdout === "") throw new Error(stderr);
  return { code, ...JSON.parse(stdout) };
}

export const dirsOf = (nodes) => nodes.flatMap((node) => ["--data-dir", node.dataDir]);

/** check.sh, fetched and run as its usage line says. */
export async function checkSh(url, ...paths) {
  const result = await run("sh", [
    "-c",
    'curl -fsS "$0/check.sh" | sh -s -- "$@"',
    new URL(url).origin,
    url,
    ...paths,
  ]);
  const [, name, verdict, reason, memberId, clusterId] =
    /^NODE.*\n(.+?) {2,}(\S+) +(\S+) +(\S+) +(\S+)/.exec(result.stdout) ?? [];
  return { ...result, name, verdict, reason, memberId, clusterId };
}

/** A shell as an operator has it: `muster`, one version of etcd's tools, and a systemctl that only takes notes. */
export function operatorShell(version) {
  const home = scratchDir();
  writeFileSync(join(home, "muster"), musterScript, {
    mode: 0o755,
  });
  writeFileSync(join(home, "etcd.service"), "[Service]\nExecStart=/usr/bin/etcd --name n\n");
  const systemctl = `#!/bin/sh
echo "$*" >> "$HOME/calls"
case $* in *FragmentPath*) echo "$HOME/etcd.service" ;; esac
`;
  writeFileSync(join(home, "systemctl"), systemctl, { mode: 0o755 });
  const PATH = [home, dirname(pathOf(`etcd-${version}`)), process.env.PATH].join(":");
  return {
    home,
    /** Runs a printed command, which must succeed, and returns what it asked of systemctl. */
    async run(command, env = {}) {
      writeFileSync(join(home, "calls"), "");
      const { code, stdout, stderr } = await run("sh", ["-c", command], {
        cwd: home,
        env: { PATH, HOME: home, ...env },
      });
      if (code !== 0)
        throw new Error(`${command}\nexited with ${code}\n${stdout}${stderr.slice(-3000)}`);
      return readFileSync(join(home, "calls"), "utf8");
    },
  };
}

/** Follows a node's steps. Where one says to start etcd, it starts with the flags that the step names. */
export async function follow(shell, steps, node, { flags = [], env = {} } = {}) {
  for (const { text, command } of steps.filter((step) => step.command)) {
    const calls = await shell.run(command, env);
    if (/^(stop|restart) /m.test(calls)) await node.stop();
    const [, initialCluster] = /--initial-cluster (\S+=\S+), then/.exec(text) ?? [];
    const joining = initialCluster
      ? ["--initial-cluster-state", "existing", "--initial-cluster", initialCluster]
      : flags;
    if (/(^| )(re)?start /m.test(calls)) node.start(...joining);
  }
}

/** The flags that the service hands out: v2 for every etcd that still has it. */
export async function discoveryFlags(token, version) {
  return version === "3.7"
    ? (await token.show()).setup.v3.flags.split(" ")
    : ["--discovery", token.url];
}

/** Boots nodes on a token, and waits for their cluster, which then holds the key `probe`. */
export async function form(token, nodes, ...flags) {
  for (const node of nodes) node.start(...(await discoveryFlags(token, node.version)), ...flags);
  await expectFormed(token, nodes);
}

/** An environment file with these variables. */
export function envFile(variables) {
  const path = join(scratchDir(), "etcd.env");
  writeFileSync(
    path,
    Object.entries(variables)
      .map(([name, value]) => `ETCD_${name}=${value}\n`)
      .join(""),
  );
  return path;
}
