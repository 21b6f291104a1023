import { expect, test } from "vitest";
import { decide } from "../../src/agent/decide.ts";
import { planDeparture } from "../../src/agent/leave.ts";

const deadAfter = 1000;
const member = (name, changes = {}) => ({
  id: name,
  name,
  peerUrls: [`http://${name}:2380`],
  clientUrls: [`http://${name}:2379`],
  isLearner: false,
  ...changes,
});
const [a, b, c, me] = ["a", "b", "c", "e"].map((name) => member(name));
const unstarted = (each) => ({ ...each, clientUrls: [] });
const agent = (each, downFor) => ({ ...each, downFor, isLive: downFor < deadAfter });
const blankDir = {
  path: "/d",
  walDir: "/d/member/wal",
  holder: { isHeld: false },
  faults: [],
  wal: null,
  proxyPeerUrls: [],
  mayHoldData: false,
};
const record = (phase) => ({ token: "t", life: 1, phase, clusterId: "c1" });

/** A node with no data, beside a full and healthy cluster. `down` maps members to how long they have not answered. */
function facts({ members = [a, b, c], down = {}, view = {}, hasLeader = true, ...changes } = {}) {
  const up = members.filter(({ id }) => !(id in down));
  const cluster = {
    clusterId: "c1",
    leaderId: "a",
    members,
    nodes: up.map(({ id }) => ({ memberId: id, leaderId: "a", raftIndex: 1 })),
  };
  return {
    node: { ...me, url: "http://muster/t", deadAfter, onStale: "refuse" },
    view: {
      token: "t",
      state: "complete",
      clusterId: "c1",
      life: 1,
      clusterLife: 1,
      size: 3,
      targetSize: 3,
      members: [],
      founders: [a, b, c],
      agents: [],
      left: [],
      lineage: [],
      roster: { members },
      ...view,
    },
    survey: {
      probes: up.map(({ peerUrls }) => ({
        url: peerUrls[0],
        clusterId: "c1",
        members,
        state: "answered",
      })),
      clusters: hasLeader ? [cluster] : [],
    },
    cluster: hasLeader ? cluster : undefined,
    unreachableFor: new Map(Object.entries(down)),
    ...{
      failure: null,
      refusal: null,
      record: null,
      dir: blankDir,
      orphanPid: null,
      memberId: null,
      ownFailure: null,
      ...changes,
    },
  };
}

const founders = [a, b, me];
const nobodyUp = { hasLeader: false, members: [], view: { founders, roster: null } };
const learner = member("d", { isLearner: true });
const running = { dir: null, memberId: "e" };

test.each([
  ["the cluster is full", {}, "stand-by"],
  ["there is room", { view: { targetSize: 4 } }, "add-learner"],
  ["another node is joining", { members: [a, b, learner] }, "wait"],
  ["there is room, but a voter is down", { view: { targetSize: 5 }, down: { c: 1 } }, "wait"],
  ["its name is taken", { members: [a, { ...b, name: "e" }] }, "wait"],
  ["a member fails probes, not yet for long", { down: { c: 999 } }, "stand-by"],
  [
    "a member fails probes, but its heartbeats go on",
    { down: { c: 5000 }, view: { agents: [agent(c, 10)] } },
    "stand-by",
  ],
  ["a member sends no heartbeats, but answers", { view: { agents: [agent(c, 5000)] } }, "stand-by"],
  [
    "a member is dead by both signs",
    { down: { c: 1000 }, view: { agents: [agent(c, 1000)] } },
    "replace",
  ],
  [
    "a member is dead, but the rest are enough",
    { down: { c: 5000 }, view: { targetSize: 2 } },
    "stand-by",
  ],
  ["a majority is dead", { down: { b: 5000, c: 5000 }, hasLeader: false }, "no-quorum"],
  ["it was added and has not started", { members: [a, unstarted(me)], down: { e: 0 } }, "join"],
  ["it is a member that lost its disk", { members: founders, down: { e: 0 } }, "replace"],
  ["another etcd answers at its address", { members: founders }, "wait"],
  [
    "it has another member's address",
    { members: [a, b, { ...me, name: "other" }], down: { e: 10 } },
    "wait",
  ],
  [
    "the service has forgotten a cluster that it saw",
    { completeLife: 1, view: { state: "unused" } },
    "wait",
  ],
  [
    "its own etcd does not answer",
    { ...running, hasLeader: false, ownFailure: "timed out" },
    "wait",
  ],
  [
    "it was told to leave while it joined",
    {
      ...running,
      members: [a, { ...me, isLearner: true }],
      view: { left: [me], agents: [agent(me, 0)] },
    },
    "remove",
  ],
  ["it has left", { view: { targetSize: 4, left: [me] } }, "left"],
  [
    "it is a founder within the grace period",
    { ...nobodyUp, view: { ...nobodyUp.view, inGrace: true } },
    "found",
  ],
  [
    "it is a late founder that noted its registration",
    { ...nobodyUp, record: record("registered") },
    "found",
  ],
  ["it is a late founder with nothing to show", nobodyUp, "no-quorum"],
  [
    "it is a founder that noted having booted",
    { ...nobodyUp, view: { ...nobodyUp.view, inGrace: true }, record: record("member") },
    "no-quorum",
  ],
  [
    "it is a founder that the roster has seen running",
    { ...nobodyUp, view: { founders, inGrace: true, roster: { members: founders } } },
    "no-quorum",
  ],
  [
    "it is a founder that a peer has seen running",
    {
      hasLeader: false,
      members: founders,
      down: { b: 0, e: 0 },
      view: { founders, inGrace: true, roster: null },
    },
    "no-quorum",
  ],
  [
    "it is the founder that a leaderless peer awaits",
    { hasLeader: false, members: [a, b, unstarted(me)], down: { b: 0, e: 0 }, view: { founders } },
    "found",
  ],
  ["the token was rotated", { view: { state: "rotated", endedAt: "then" } }, "refuse"],
  ["it runs as a learner", { ...running, members: [a, { ...me, isLearner: true }] }, "promote"],
  [
    "it runs as a learner that is no longer needed",
    { ...running, members: [a, b, c, { ...me, isLearner: true }] },
    "remove",
  ],
  ["it sees a dead learner", { ...running, members: [me, learner], down: { d: 1000 } }, "remove"],
  [
    "it sees a learner that someone added by hand",
    { ...running, members: [me, learner] },
    "supervise",
  ],
  [
    "it sees a dead voter, and nobody stands by",
    { ...running, members: founders, down: { b: 5000 } },
    "supervise",
  ],
  [
    "it sees a dead learner, but the token was reset",
    {
      ...running,
      members: [me, learner],
      down: { d: 5000 },
      record: record("member"),
      view: { life: 2, clusterLife: 2 },
    },
    "supervise",
  ],
])("when %s", (_, situation, kind) => {
  expect(decide(facts(situation)).kind).toBe(kind);
});

test("leaving moves leadership, and never costs the quorum", () => {
  const plan = (name, situation?) => () => planDeparture(facts(situation).cluster, name);
  expect(plan("a")()).toMatchObject({ member: a, newLeader: b });
  expect(plan("c", { down: { c: 0 } })()).toMatchObject({ member: c, newLeader: null });
  expect(plan("b", { down: { c: 0 } })).toThrow("no quorum");
  expect(plan("a", { members: [a, learner] })).toThrow("last voting member");
});
