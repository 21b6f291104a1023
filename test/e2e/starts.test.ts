import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { rosterIs, startAgent } from "../support/agents.ts";
import { etcdNodes } from "../support/etcd.ts";
import { muster, serve } from "../support/muster.ts";
import { until } from "../support/processes.ts";
import { pathOf, testWith } from "../support/programs.ts";
import { scratchDir } from "../support/scratch.ts";
import { sampleStart } from "../support/starts.ts";

testWith("etcd-3.6")("a slow founding and a join raise no alarm at any moment", async () => {
  const service = await serve();
  const token = await service.newToken(3);
  const nodes = await etcdNodes("3.6", 4);
  const slowEtcd = join(scratchDir(), "etcd");
  const script = `#!/bin/sh\ncase $* in *--data-dir*) sleep 2 ;; esac\nexec ${pathOf("etcd-3.6")} "$@"\n`;
  writeFileSync(slowEtcd, script, { mode: 0o755 });
  const run = (node) => startAgent(node, token.url, ["--dead-after", "30s", "--etcd", slowEtcd]);

  const founding = sampleStart(service, token);
  nodes.slice(0, 3).forEach(run);
  await founding.end();
  expect([...founding.states]).toEqual(expect.arrayContaining(["starting", "healthy"]));

  const joining = sampleStart(service, token);
  await token.order("resize", { size: 4 });
  run(nodes[3]);
  await rosterIs(token, nodes);
  await joining.end();
  expect([...joining.states]).toContain("learner starting");
});

testWith("etcd-3.6")(
  "the doctor calls a learner silent only once the service knows of it",
  async () => {
    const token = await (await serve()).newToken(1);
    const [member, learner] = await etcdNodes("3.6", 2);
    startAgent(member, token.url, ["--dead-after", "5m"]);
    await until(async () => (await token.show()).health.status === "healthy");
    // As between the doctor's reading of the token and its probes.
    process.kill(member.process.pid, "SIGSTOP");
    await member.ctlEventually("member", "add", "n2", "--learner", "--peer-urls", learner.peerUrl);
    const report = async () => (await muster(["doctor", token.url])).stdout;
    expect(await report()).not.toContain("is silent");
    process.kill(member.process.pid, "SIGCONT");
    await until(async () => (await token.show()).roster.members.length === 2);
    expect(await report()).toContain(`${learner.peerUrl} is silent`);
  },
);
