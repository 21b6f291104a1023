import { expect } from "vitest";
import { rosterIs, startAgent } from "../support/agents.ts";
import { etcdNodes } from "../support/etcd.ts";
import { status } from "../support/health.ts";
import { muster, serve } from "../support/muster.ts";
import { until } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";

const test = testWith("etcd-3.6");

test("a cluster that serves is not called down while its agent is not heard", async () => {
  const token = await (await serve()).newToken(1);
  const [node] = await etcdNodes("3.6", 1);
  startAgent(node, token.url);
  await rosterIs(token, [node]);
  await until(async () => (await token.show()).health.status === "healthy", "health");
  process.kill(node.process.pid, "SIGSTOP");
  await until(async () => (await token.show()).health.status === "down", "the silence");
  const [text, json] = await Promise.all([muster(["status", token.url]), status(token.url)]);
  process.kill(node.process.pid, "SIGCONT");
  expect(text.stdout).toMatch(/^Cluster \w+ is degraded: 1 of 1 voters up, by probes from here/);
  expect(text.code).toBe(1);
  expect(json).toMatchObject({ code: 1, status: "degraded", members: [{ state: "up" }] });
});
