import { expect } from "vitest";
import { call } from "../support/client.ts";
import { etcdNodes, expectFormed } from "../support/etcd.ts";
import { status } from "../support/health.ts";
import { serve } from "../support/muster.ts";
import { doctor } from "../support/operator.ts";
import { until } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { leaderFirst } from "../support/scenes.ts";

const big = { key: btoa("big"), value: btoa("x".repeat(50_000)) };
const codesOf = (list) => list.map(({ code }) => code);

testWith("etcd-3.6")("status and the doctor say the same of a cluster as it fails", async () => {
  const token = await (await serve()).newToken(3);
  const nodes = await etcdNodes("3.6", 3);
  for (const node of nodes) node.start("--discovery", token.url, "--quota-backend-bytes=2000000");
  await expectFormed(token, nodes);
  const [leader, second, third] = await leaderFirst(nodes);

  /** Waits for status to show these problems, and for the doctor to tell them in the same words. */
  const agree = (health, problemCodes, findingCodes, words = "") =>
    expect
      .poll(
        async () => {
          const [seen, report] = await Promise.all([status(token.url), doctor(token.url)]);
          const errors = report.findings.filter(({ severity }) => severity === "error");
          const said = [...seen.problems.map(({ message }) => message), seen.doubt ?? ""];
          return {
            health: seen.status,
            codes: [[...new Set(codesOf(seen.problems))], [...new Set(codesOf(errors))]],
            exits: [seen.code, report.code],
            onlyTheDoctorSays: errors.filter(
              ({ message }) => !said.some((text) => text && message.includes(text)),
            ),
            words: said.join(),
          };
        },
        { timeout: 60_000 },
      )
      .toEqual({
        health,
        codes: [problemCodes, findingCodes],
        exits: health === "healthy" ? [0, 0] : [1, 1],
        onlyTheDoctorSays: [],
        words: expect.stringContaining(words),
      });

  await agree("healthy", [], []);

  await third.kill();
  await agree("degraded", ["member-silent"], ["member-down"], `${third.name} is silent`);

  await until(async () => {
    const put = await call(`${leader.clientUrl}/v3/kv/put`, { method: "POST", json: big });
    return /space exceeded/.test(put.text);
  });
  await expect
    .poll(async () => (await status(token.url)).problems[0])
    .toMatchObject({ code: "alarm", alarm: "NOSPACE" });
  await agree(
    "down",
    ["alarm", "member-silent", "db-near-quota"],
    ["alarm-nospace", "member-down", "cluster-problem"],
  );

  await second.kill();
  await agree(
    "down",
    ["no-quorum", "alarm", "member-silent", "member-without-leader", "db-near-quota"],
    ["no-leader"],
    "Quorum is lost",
  );
});

testWith("etcd-3.6")("to neither is a time-out a lost quorum", async () => {
  const token = await (await serve()).newToken(1);
  const [node] = await etcdNodes("3.6", 1);
  node.start("--discovery", token.url);
  await expectFormed(token, [node]);
  process.kill(node.process.pid, "SIGSTOP");
  const [seen, report] = await Promise.all([status(token.url), doctor(token.url)]);
  expect(seen).toMatchObject({ code: 1, status: "unknown", problems: [] });
  expect(seen.doubt).toContain("Quorum is unknown");
  expect(report.findings).toContainEqual({
    code: "no-leader",
    severity: "warning",
    message: seen.doubt,
  });
});

testWith("etcd-3.6")(
  "status claims no more than it has seen of members that are frozen or gone",
  async () => {
    const token = await (await serve()).newToken(3);
    const nodes = await etcdNodes("3.6", 3);
    for (const node of nodes) node.start("--discovery", token.url);
    await expectFormed(token, nodes);
    for (const node of nodes.slice(1)) process.kill(node.process.pid, "SIGSTOP");
    await expect.poll(() => status(token.url)).toMatchObject({ status: "unknown", votersUp: 0 });
    await Promise.all(nodes.map((node) => node.kill()));
    const seen = await status(token.url);
    expect(seen.status).toBe("down");
    expect(JSON.stringify(seen.problems)).not.toContain("never started");
  },
);
