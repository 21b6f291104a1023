import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { needsAction } from "../../src/api/diagnosis.ts";
import { noticeCodes } from "../../src/cluster/health/problems.ts";
import { evidenceOfView, noEvidence } from "../../src/doctor/evidence.ts";
import { examine } from "../../src/doctor/examine.ts";
import { readSecretInSettings } from "../../src/doctor/gather/secret.ts";
import { withAgentsScheme } from "../../src/doctor/judge/agent-scheme.ts";
import { describeNodes } from "../../src/node-config/describe.ts";
import { writeEdits } from "../../src/node-config/edit/disk.ts";
import { planConfigure } from "../../src/node-config/edit/plan.ts";
import { whyNotFound } from "../../src/node-config/open-cluster.ts";
import { secretIdOf } from "../../src/secret/derive.ts";
import { newSecret } from "../../src/secret/secret.ts";
import { expectClearScreen } from "../support/first-screen.ts";
import {
  agentRecord,
  endedLife,
  liveCluster,
  member,
  memberDir,
  peerProbes,
  tokenView,
} from "../support/made-up.ts";
import { scratchDir } from "../support/scratch.ts";

const [secret, other] = [newSecret(), newSecret()];
const secretId = secretIdOf(secret);
const url = "http://muster/t";
const read = (...texts) =>
  describeNodes(texts.map((text, index) => ({ path: `/f${index}`, bytes: Buffer.from(text) })))[0];
const unit = (given, flags = "") =>
  `[Service]\n${given ? `Environment=MUSTER_SECRET=${given}\n` : ""}ExecStart=/bin/muster run ${url} --name c ${flags}\n`;
const membersOn = (scheme) =>
  ["a", "b", "c"].map((name) =>
    member(name, {
      peerUrls: [`${scheme}://${name}:2380`],
      clientUrls: [`${scheme}://${name}:2379`],
    }),
  );

/** The report on c, in a cluster with a leader. */
function judged(text, scheme = "https", changes = {}) {
  const members = membersOn(scheme);
  const closed = scheme === "https" ? { secretId } : {};
  const record = agentRecord("member", { peerUrls: members[2].peerUrls, ...closed });
  const config = read(text);
  const report = examine(
    withAgentsScheme({
      ...noEvidence,
      config,
      secret: readSecretInSettings(config, false),
      dirs: [memberDir(members[2], members, { record })],
      token: evidenceOfView(tokenView(closed)),
      survey: { probes: [], clusters: [liveCluster(members, members)] },
      ...changes,
    }),
  );
  expectClearScreen(report);
  expect(JSON.stringify(report)).not.toMatch(new RegExp(`${secret.slice(2, 14)}|${other}`));
  return { ...report, codes: report.findings.map(({ code }) => code) };
}

test.for([
  ["http", "http"],
  ["http", "https"],
  ["https", "http"],
  ["https", "https"],
])("with a secret, %s in the settings fits a cluster on %s", ([typed, scheme]) => {
  const flags = `--peer-url ${typed}://c:2380 --client-url ${typed}://c:2379 -- --listen-peer-urls ${scheme}://0.0.0.0:2380`;
  expect(judged(unit(secret, flags), scheme)).toMatchObject({
    codes: [],
    nodes: [{ reason: "live-member" }],
  });
});

test("another host is a move all the same", () => {
  const [node] = judged(unit(secret, "--peer-url http://d:2380")).nodes;
  expect(node.explanation).toContain("from https://c:2380 to https://d:2380");
});

const compose = (variable) =>
  `services:\n  c:\n    image: x\n    command: muster run ${url}\n    environment:\n      - ${variable}\n`;
const pod = (rest) =>
  `apiVersion: v1\nkind: Pod\nspec:\n  containers:\n    - name: c\n      image: x\n      command: [muster, run, "${url}"]\n      ${rest}\n`;

test.for([
  [unit(undefined, "--peer-url http://c:2380"), ["secret-missing"]],
  [unit(other), ["secret-differs"]],
  [unit(secret.slice(1)), ["secret-invalid"]],
  [unit(`${other},${secret}`), []],
  [unit(secret.toUpperCase()), []],
  [unit(secret, "-- --peer-auto-tls"), ["config-ignored-setting"]],
  [compose("A=b"), ["secret-missing"]],
  // Only a run would tell these.
  [`#!/bin/sh\nexec muster run ${url}\n`, []],
  [`[Service]\nEnvironment=MUSTER_SECRET_FILE=/no/such\nExecStart=/bin/muster run ${url}\n`, []],
  [`[Service]\nEnvironmentFile=-/etc/default/muster-node\nExecStart=/bin/muster run ${url}\n`, []],
  [`[Service]\nPassEnvironment=MUSTER_SECRET\nExecStart=/bin/muster run ${url}\n`, []],
  [compose("MUSTER_SECRET"), []],
  [compose("MUSTER_SECRET=$GIVEN"), []],
  [pod("env: [{name: MUSTER_SECRET, valueFrom: {secretKeyRef: {name: a, key: b}}}]"), []],
  [pod("envFrom: [{secretRef: {name: a}}]"), []],
])("settings %# have these errors beside a member with a secret", ([text, errors]) => {
  const { findings, nodes } = judged(text);
  const found = findings.filter(({ severity }) => severity === "error");
  expect(found.map(({ code }) => code)).toEqual(errors);
  expect(nodes[0].verdict).toBe("keep");
});

test("a cluster that turns the doctor away is kept, although its token has given it up", () => {
  const next = { state: "unused", clusterId: null, life: 2, lineage: [endedLife()], token: "u" };
  const report = judged(unit(secret), "https", {
    config: null,
    secret: undefined,
    token: evidenceOfView(tokenView({ ...next, url: "http://muster/u" })),
    survey: { probes: peerProbes(membersOn("https"), "rejected"), clusters: [] },
  });
  expect(report.codes).toContain("secret-needed");
  expect(report.nodes[0]).toMatchObject({ verdict: "keep", reason: "cluster-in-use" });
});

test.for(noticeCodes)("the notice %s is named, and asks for no action", (code) => {
  const notices = [{ code, message: "It is open", next: 'muster secure "$URL"', note: "on n1" }];
  const token = evidenceOfView(tokenView({ health: { ...tokenView().health, notices } }));
  const report = judged(unit(undefined), "http", { token });
  expect(report.findings).toEqual([
    {
      code,
      severity: "info",
      message: "It is open. Run this on n1",
      command: `muster secure ${url}`,
    },
  ]);
  expect(needsAction(report)).toBe(false);
});

test.for([
  [unit(undefined), true],
  [unit(undefined, "-- --listen-client-urls http://127.0.0.1:2379"), true],
  [unit(secret), false],
  [unit(undefined, "--insecure"), false],
  [unit(undefined, "--peer-url http://c:2380"), false],
  [unit(undefined, "-- --cert-file a --key-file b"), false],
])("agent %# is known to found a cluster, or to refuse", ([text, refuses]) => {
  expect(whyNotFound(read(text), url) !== undefined).toBe(refuses);
});

test("a new URL goes into the variables, which stay closed to others", async () => {
  const folder = scratchDir();
  mkdirSync(join(folder, "default"));
  const [service, variables] = [join(folder, "a.service"), join(folder, "default/muster-node")];
  const text = (token) => `MUSTER_URL="${token}"\nMUSTER_SECRET="${secret}"\n`;
  writeFileSync(variables, text(url), { mode: 0o600 });
  writeFileSync(service, `[Service]\nEnvironmentFile=-${variables}\nExecStart=/bin/muster run\n`);
  const changes = [{ name: "discovery", value: "http://muster/u" }];
  const { edits, warnings } = planConfigure({ config: [service], changes }, 0);
  await writeEdits(edits);
  expect(warnings).toEqual([]);
  expect(readFileSync(variables, "utf8")).toBe(text("http://muster/u"));
  const files = readdirSync(join(folder, "default"));
  expect(files.map((name) => statSync(join(folder, "default", name)).mode & 0o777)).toEqual([
    0o600, 0o600,
  ]);
});

test.for([
  `export MUSTER_SECRET=${secret}\n`,
  `MUSTER_SECRET=${secret} # ours\n`,
  `MUSTER_SECRET=${secret}\\x\n`,
  `MUSTER_SECRET="${secret}\n`,
  `MUSTER_SECRET=\u00a0${secret}\n`,
  `MUSTER_URL=${url} MUSTER_SECRET=${secret}\n`,
  `MUSTER_URL=${url}\\\nMUSTER_SECRET=${secret}\n`,
  `MUSTER_URL=${secret}\nMUSTER_SECRET=${url}\n`,
])("no fault of variables %# shows the secret", (variables) => {
  const node = read("[Service]\nEnvironmentFile=/f1\nExecStart=/bin/muster run\n", variables);
  expect(JSON.stringify(node)).not.toContain(secret.slice(0, 12));
});
