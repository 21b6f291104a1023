import { expect } from "vitest";
import { buildWithBug } from "../planted-build.ts";
import { testInNamespaces } from "./needs.ts";
import { runAgentFaults } from "./run.ts";

const version = "3.4";
const test = testInNamespaces(version);

/** The kinds of violation that one fault leads to in a copy of the build, with one piece replaced. */
async function violationsWith({ file, sound, broken, fault, wholeWithin }) {
  const program = buildWithBug({ file, sound, broken });
  const run = { version, seed: "planted", steps: [[fault]], program, wholeWithin };
  return (await runAgentFaults({ ...run, isQuiet: true })).map(({ kind }) => kind);
}

test("a service that keeps no high-water marks lets an old copy lose keys", async () => {
  const kinds = await violationsWith({
    file: "cluster/agents/marks.js",
    sound: "export function raiseMarks(",
    broken: "export const raiseMarks = () => []; function unused(",
    fault: "first copy",
    wholeWithin: 15_000,
  });
  expect(kinds).toContain("lost key");
});

test("agents that force a new cluster at a restart make two clusters", async () => {
  const kinds = await violationsWith({
    file: "agent/act/supervisor.js",
    sound: "...bootFlags,",
    broken: '...bootFlags, `--force-new-cluster=${bootFlags.join().includes("existing")}`,',
    fault: "power cut",
    wholeWithin: 15_000,
  });
  expect(kinds).toContain("two clusters");
});

test("standbys that take nobody for dead leave the cluster short", async () => {
  const kinds = await violationsWith({
    file: "agent/decide/dead.js",
    sound: "export function isDead(",
    broken: "export const isDead = () => false; function unused(",
    fault: "kill until replaced",
    wholeWithin: 20_000,
  });
  expect(kinds).toEqual(["not whole"]);
});
