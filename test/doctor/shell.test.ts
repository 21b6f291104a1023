import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { findingCodes } from "../../src/api/diagnosis.ts";
import { verdictOfReason } from "../../src/api/verdicts.ts";
import { blankSubject, noEvidence } from "../../src/doctor/evidence.ts";
import { reportNode } from "../../src/doctor/report/node-report.ts";
import { renderReport } from "../../src/doctor/report/text.ts";
import { quote } from "../../src/text/shell.ts";
import { root } from "../support/muster.ts";
import { output } from "../support/processes.ts";
import { scratchDir } from "../support/scratch.ts";

const hostile = "-'\"$(touch ran)`touch ran`;touch ran\u001b[2J\u009b\u202e\n%s\\ *";
const pieces = fc.constantFrom(..."'\"$`\\%-~#! \t\n\r\u001b\u009bé😀a", "$(id)", "\\033");

test.each(["sh", "bash"])("%s reads any quoted text back as it was", async (shell) => {
  const texts = [
    hostile,
    "",
    ...fc.sample(fc.string({ unit: pieces, maxLength: 8 }), { seed: 7, numRuns: 400 }),
  ];
  const printed = await output(shell, ["-c", `printf '%s\\0' ${texts.map(quote).join(" ")}`]);
  expect(printed.split("\0").slice(0, -1)).toEqual(texts);
});

test("names, paths and URLs stay text in every command of every reason", async () => {
  const member = {
    id: "a1",
    name: hostile,
    peerUrls: [`http://${hostile}:1`],
    clientUrls: [],
    isLearner: false,
  };
  const dir = {
    path: `/${hostile}`,
    walDir: `/wal/${hostile}`,
    exists: true,
    holder: { isHeld: true },
    faults: [{ message: hostile }],
    mayHoldData: true,
    clusterVersion: null,
  };
  const config = {
    name: hostile,
    unit: hostile,
    peerUrls: ["http://'\"&;:1"],
    clientUrls: [],
    settings: { "initial-cluster": `${hostile}=http://a:1,b=http://b:1`, discovery: hostile },
    files: [{ path: hostile, kind: "environment-file" }],
  };
  const cluster = {
    clusterId: "c1",
    members: [member, { ...member, id: "a2", name: `${hostile}2`, peerUrls: ["http://other:1"] }],
    nodes: ["a1", "a2"].map((memberId) => ({ memberId, url: hostile, version: "3.5.0" })),
    alarms: [],
  };
  const evidence = {
    ...noEvidence,
    token: { url: `http://h/${hostile}`, seeds: [hostile], knowsResets: true },
    etcdctlFlags: [`--cacert=${hostile}`],
    survey: { clusters: [cluster], probes: [] },
  };
  const subject = {
    ...blankSubject,
    name: hostile,
    memberId: "a1",
    clusterId: "c1",
    members: [member],
    kind: "member",
    dir,
    config,
  };
  const invocation = {
    words: [hostile, hostile],
    variables: { ETCD_NAME: hostile },
    directory: hostile,
    log: hostile,
    process: null,
  };
  const supervisors = [
    { kind: "process", invocation },
    { kind: "pod", manifest: `/${hostile}` },
    { kind: "compose", files: [hostile], service: hostile, project: hostile },
    { kind: "container", engine: "docker", name: hostile },
    { kind: "k3s" },
  ];
  const nodes = Object.keys(verdictOfReason).flatMap((reason) => [
    reportNode(reason, { subject, evidence, cluster }),
    ...supervisors.map((supervisor) =>
      reportNode(reason, {
        subject,
        evidence: { ...evidence, placement: { supervisor } },
        cluster,
      }),
    ),
    reportNode(reason, {
      subject: { ...subject, dir: null },
      evidence: { ...evidence, survey: null },
      cluster: undefined,
    }),
  ]);
  const steps = nodes.flatMap((node) => [node, ...node.alternatives].flatMap((way) => way.steps));
  const commands = [...new Set(steps.map(({ command }) => command))].filter(Boolean);
  expect(commands.length).toBeGreaterThan(20);

  const cwd = scratchDir();
  const harmless =
    "etcd etcdctl etcdutl flock muster systemctl tar curl sh mv cp mkdir rmdir sleep kill cd docker nohup k3s chown touch"
      .split(" ")
      .map((name) => `${name}() { :; }`);
  const env = { DATA_DIR: cwd, ENDPOINTS: "e", PEER_URL: "p", NEW_PEERS: "n" };
  await output("sh", ["-c", [...harmless, ...commands, "true"].join("\n")], { cwd, env });
  expect(existsSync(join(cwd, "ran"))).toBe(false);
  const text = renderReport(
    { nodes, findings: [{ code: "log-unreadable", severity: "info", message: hostile }] },
    "steps",
  );
  expect(text.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e]/u);
});

test("the docs list every reason with its verdict, and every finding", () => {
  const docs = readFileSync(join(root, "docs/reference/doctor.md"), "utf8");
  for (const [reason, verdict] of Object.entries(verdictOfReason))
    expect(docs).toContain(`| \`${reason}\` | ${verdict} |`);
  for (const code of findingCodes) expect(docs).toContain(`\`${code}\``);
});
