import { expect, test } from "vitest";
import { explainDelay } from "../../src/cli/remote/follow-recovery.ts";
import { member, tokenView } from "../support/made-up.ts";

test("a delay is explained by the agents that are waited for", () => {
  const nodes = ["a", "b", "c"].map((name) => member(name));
  const agent = (node, seenAt) => ({ ...node, seenAt, isLive: true, detail: "etcd refuses it" });
  const view = tokenView({
    agents: [agent(nodes[0], "2030-01-01T00:01:00Z"), agent(nodes[1], "2030-01-01T00:00:00Z")],
    roster: { members: nodes.slice(0, 2) },
  });
  expect(explainDelay(view, { state: "stopping", nodes: nodes.slice(0, 2) })).toEqual([
    "a: etcd refuses it",
    "b's agent is silent. If it is gone, run this again to do without it.",
  ]);
  expect(explainDelay(view, { state: "done", nodes })).toEqual(["c's agent is silent."]);
});
