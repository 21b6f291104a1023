import { expect, test } from "vitest";
import { correctByProbes } from "../../src/cli/remote/read-health.ts";
import { assessProbes } from "../../src/cluster/health/probed.ts";
import { member, peerProbes } from "../support/made-up.ts";

const founders = ["a", "b", "c"].map((name) => member(name, { clientUrls: [] }));

function doubtOf(state, isNew) {
  const seen = state === "answered" ? { clusterId: "c1", members: founders } : {};
  const survey = { probes: peerProbes(founders, state, seen), clusters: [] };
  return assessProbes(survey, { clusterId: "c1", members: founders, isNew, remedy: "x" }).doubt;
}

test.for(["answered", "hung"])("nobody is told to stop new founders that have %s", (state) => {
  expect(doubtOf(state, true)).toMatch(/may still be starting\. Quorum is unknown/);
  expect(doubtOf(state, true)).toContain(`http://a:2380: ${state}`);
  expect(doubtOf(state, true)).not.toMatch(/--endpoints|stop etcd/);
  expect(doubtOf(state, false)).toMatch(/--endpoints.*stop etcd/);
});

const alarm = { code: "alarm", message: "NOSPACE" };
const healthWith = (state, problems) => ({
  ...{ status: "down", voters: 1, votersUp: Number(state === "up"), problems },
  members: [{ id: "a", role: "follower", state }],
});

test.for([
  ["nobody", [], [], "degraded", ["no-quorum"]],
  ["the service", [alarm], [], "down", ["no-quorum", "alarm"]],
  ["the probes", [], [alarm], "down", ["no-quorum", "alarm"]],
  ["both", [alarm], [alarm], "down", ["no-quorum", "alarm"]],
])(
  "a cluster with an unheard quorum, and an alarm seen by %s",
  ([, heard, seen, status, codes]) => {
    const reported = healthWith("dead", [{ code: "no-quorum" }, ...heard]);
    const health = correctByProbes(reported, healthWith("up", seen));
    expect(health).toMatchObject({ status, votersUp: 1, members: [{ state: "up" }] });
    expect(health.problems.map(({ code }) => code)).toEqual(codes);
  },
);
