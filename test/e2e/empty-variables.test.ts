import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runArgs } from "../support/agents.ts";
import { etcdNode, expectFormed } from "../support/etcd.ts";
import { cli, serve } from "../support/muster.ts";
import { doctor } from "../support/operator.ts";
import { start } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { scratchDir } from "../support/scratch.ts";

testWith("etcd-3.4").for(["ETCD_INITIAL_CLUSTER", "ETCD_NAME", "ETCD_LISTEN_CLIENT_URLS"])(
  "an agent forms its cluster with an empty %s",
  async (variable) => {
    const token = await (await serve()).newToken(1);
    const node = await etcdNode("3.4", "n1");
    const agent = start(process.execPath, [cli, ...runArgs(node, token.url)], {
      env: { [variable]: "" },
    });
    await agent.logged(/"decision":"supervise"|etcd ended with/);
    expect(agent.log).not.toMatch(/conflicting environment variable|etcd ended with/);
    await expectFormed(token, [node]);
  },
);

test("the doctor sees that a flag conflicts with its empty variable", async () => {
  const unit = join(scratchDir(), "etcd.service");
  writeFileSync(
    unit,
    `[Service]
Environment=ETCD_INITIAL_CLUSTER=
ExecStart=/usr/bin/etcd --name n1 --data-dir ${scratchDir()} --initial-cluster n1=http://127.0.0.1:2380
`,
  );
  const { findings } = await doctor("--offline", "--config", unit);
  expect(findings.map(({ code }) => code)).toContain("config-flag-and-variable");
});

testWith("etcd-3.4")(
  "an agent warns only of the variables whose value it does not use",
  async () => {
    const token = await (await serve()).newToken(1);
    const node = await etcdNode("3.4", "n1");
    const words = runArgs(node, token.url);
    words.splice(words.indexOf("--name"), 2);
    const agent = start(process.execPath, [cli, ...words], {
      env: { ETCD_NAME: "n1", ETCD_DATA_DIR: scratchDir() },
    });
    await agent.logged(/not passed on/);
    expect(agent.log).toContain('"variables":["ETCD_DATA_DIR"]');
  },
);
