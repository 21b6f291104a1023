import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, vi } from "vitest";
import { startUnit } from "../../src/install/start.ts";
import { startAgent } from "../support/agents.ts";
import { etcdNode } from "../support/etcd.ts";
import { serve } from "../support/muster.ts";
import { testWith } from "../support/programs.ts";
import { scratchDir } from "../support/scratch.ts";

/** Stand-ins for systemd's tools, of which one shows what the other was told. A start never ends by itself. */
function fakeSystemd() {
  const folder = scratchDir();
  const file = join(folder, "status");
  const script = (name, text) =>
    writeFileSync(join(folder, name), `#!/bin/sh\n${text}\n`, { mode: 0o755 });
  script("systemd-notify", `echo "\${1#--status=}" > ${file}.new; mv ${file}.new ${file}`);
  script("systemctl", `if [ "$1" = show ]; then cat ${file}; else exec sleep 100; fi`);
  vi.stubEnv("PATH", `${folder}:${process.env.PATH}`);
  onTestFinished(() => void vi.unstubAllEnvs());
  return () => (existsSync(file) ? readFileSync(file, "utf8") : "");
}

testWith("etcd-3.6")("the unit's status tells `muster install` what a node waits for", async () => {
  const token = await (await serve()).newToken(2);
  const node = { ...(await etcdNode("3.6", "n1")), env: { NOTIFY_SOCKET: "unused" } };
  const readStatus = fakeSystemd();
  const start = () => startAgent(node, token.url, ["--dead-after", "5m"]);
  start();
  expect(await startUnit("start")).toBe("wait for founders: registered: 1 of 2");

  // A founder that comes back to a full token with an empty dir may have its data on a late volume.
  await node.process.stop();
  await token.fill("n2");
  node.dataDir = join(scratchDir(), "data");
  start();
  await expect.poll(readStatus).toMatch(/^wait for volume: this node's data is not in /);
});
