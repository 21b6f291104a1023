import { expect, test } from "vitest";
import { decide } from "../../src/agent/decide/decide.ts";
import { isUrgentNews } from "../../src/agent/decide/idle.ts";
import { isBetweenLooks } from "../../src/agent/recovery/decide.ts";
import { hashKey } from "../../src/discovery/keys.ts";
import { planDeparture } from "../../src/operations/maintenance/leave.ts";
import {
  blankDir,
  endedLife,
  liveCluster,
  member,
  memberDir,
  peerProbes,
  agentRecord as record,
  tokenView,
} from "../support/made-up.ts";

const deadAfter = 1000;
const [a, b, c, me] = ["a", "b", "c", "e"].map((name) => member(name));
const unstarted = (each) => ({ ...each, clientUrls: [] });
const agent = (each, downFor) => ({
  ...each,
  downFor,
  notServingFor: downFor,
  isLive: downFor < deadAfter,
});

/** A node with no data, beside a full and healthy cluster. `down` maps members to how long they have not answered. */
function facts({
  members = [a, b, c],
  down = {},
  view = {},
  hasLeader = true,
  node = {},
  probes = [],
  clusterId = "c1",
  clusters = [],
  unlisted,
  ...changes
} = {}) {
  const up = members.filter(({ id }) => !(id in down));
  const standings = unlisted ?? (changes.state === "running" ? {} : { e: "removed" });
  const cluster = liveCluster(members, up, { clusterId, unlisted: standings });
  return {
    node: {
      ...me,
      url: "http://muster/t",
      deadAfter,
      onStale: "refuse",
      version: "3.6",
      heldSecretIds: [],
      ...node,
    },
    view: view && tokenView({ founders: [a, b, c], roster: { members }, ...view }),
    survey: {
      probes: [...peerProbes(up, "answered", { clusterId, members }), ...probes],
      clusters: hasLeader ? [cluster, ...clusters] : [],
    },
    cluster: hasLeader && clusterId === "c1" ? cluster : undefined,
    failingFor: new Map(Object.entries(down)),
    connectedIds: new Set(up.map(({ id }) => id)),
    ...{ state: "stopped", denial: null, isServing: true },
    ...{
      failure: null,
      refusal: null,
      record: changes.dir?.record ?? null,
      dir: blankDir,
      clusterId: "c1",
    },
    ...{ orphanPid: null, recoveryFolders: [], memberId: null, ownFailure: null, ...changes },
  };
}

const founders = [a, b, me];
const nobodyUp = { hasLeader: false, members: [], view: { founders, roster: null } };
const learner = member("d", { isLearner: true });
const running = { state: "running", memberId: "e" };

const nextLife = {
  life: 2,
  clusterLife: 2,
  clusterLifeId: "aaaaaaaaaaaaaaaa-2",
  lineage: [endedLife()],
};
const unused = { state: "unused", clusterId: null, roster: null };
const archive = { node: { onStale: "archive" } };
const ownDir = (changes?) => memberDir(me, founders, { record: record(), ...changes });
/** A stopped member, on its data. */
const stopped = { dir: ownDir(), members: founders, down: { e: 0 } };
const allStopped = {
  ...stopped,
  hasLeader: false,
  members: [],
  probes: peerProbes(founders, "closed"),
};
const unrecorded = { dir: ownDir({ record: null }) };
const others = ["x", "y", "z"].map((name) => member(name));
/** The token's cluster is another one, and live. */
const besideAnother = {
  ...unrecorded,
  members: others,
  clusterId: "c2",
  view: { clusterId: "c2" },
};
const serviceDown = { view: null, failure: { isMissing: false, message: "timed out" } };
const newAddress = { node: { peerUrls: ["http://moved:2380"] } };
const asLearner = [a, b, { ...me, isLearner: true }];

const marked = (secret) => ({
  marks: [{ memberId: "e", owner: hashKey(secret), term: 2, index: 80 }],
});
/** Its log ends at 50, and it had reported 80. */
const oldCopy = {
  dir: ownDir({ record: record("member", { secret: "own" }) }),
  view: marked("own"),
};
const realCluster = (standing) => ({
  clusters: [liveCluster(others, others, { unlisted: { e: standing } })],
});
const answering = (each, status) =>
  peerProbes([each], "answered", { clusterId: "c1", status: { memberId: each.id, ...status } });

test.each([
  [
    "it was found to be an old copy, and the service is down",
    {
      ...allStopped,
      ...serviceDown,
      dir: ownDir({ record: record("member", { missedMark: { term: 2, index: 80 } }) }),
    },
    "refuse",
  ],
  [
    "it was found to be an old copy, and the rollback is accepted",
    {
      ...allStopped,
      dir: ownDir({ record: record("member", { missedMark: { term: 2, index: 80 } }) }),
    },
    "start",
  ],
  ["its dir is an old copy", { ...stopped, ...oldCopy }, "refuse"],
  ["its dir is an old copy, and it may archive", { ...stopped, ...oldCopy, ...archive }, "archive"],
  ["its dir is an old copy, and there is no leader", { ...allStopped, ...oldCopy }, "refuse"],
  [
    "its dir is an old copy, there is no leader, and it may archive",
    { ...allStopped, ...oldCopy, ...archive },
    "wait",
  ],
  [
    "somebody else has set a mark for it",
    { ...stopped, ...oldCopy, ...archive, view: marked("forged") },
    "start",
  ],
  [
    "its dir has no secret to prove a mark",
    { ...stopped, ...archive, view: marked("any") },
    "wait",
  ],
  [
    "it was the only member when its dir was copied",
    { ...stopped, dir: memberDir(me, [me]) },
    "refuse",
  ],
  ["etcd has panicked for a lost log", { ...stopped, crash: { hasLostLog: true } }, "refuse"],
  ["etcd keeps crashing for another cause", { ...stopped, crash: { hasLostLog: false } }, "start"],
  [
    "the live cluster never knew it",
    { dir: ownDir(), ...archive, unlisted: { e: "never-known" } },
    "wait",
  ],
  ["it runs on an old copy", { ...running, missedMark: { isProven: true } }, "stop"],
  [
    "it runs behind a mark that it cannot prove",
    { ...running, members: founders, missedMark: { isProven: false } },
    "suspect",
  ],
  [
    "it runs, and the real cluster has removed it",
    { ...running, members: founders, ...realCluster("removed") },
    "stop",
  ],
  [
    "it runs, and the other cluster is the older one",
    { ...running, members: founders, ...realCluster("never-known") },
    "supervise",
  ],
  [
    "its leader has just died",
    { ...running, members: founders, down: { a: 0 }, isServing: false },
    "wait",
  ],
  [
    "it runs out of touch with the leader",
    { ...running, members: founders, isServing: false },
    "cut-off",
  ],
  ["its address has changed, and there is no leader", { ...allStopped, ...newAddress }, "start"],
  [
    "its address could not be updated",
    { ...stopped, ...newAddress, failedKind: "update-url" },
    "start",
  ],
  [
    "it has the address of a stopped member",
    {
      ...stopped,
      node: { peerUrls: b.peerUrls },
      members: [a, b, c, member("d"), me],
      down: { b: 0, e: 0 },
    },
    "update-url",
  ],
  [
    "it has the address of a running member",
    { ...running, node: { peerUrls: b.peerUrls }, members: founders },
    "wait",
  ],
  [
    "it alone cannot reach a member",
    { down: { c: 5000 }, connectedIds: new Set(["b", "c"]) },
    "stand-by",
  ],
  ["it alone cannot reach the leader", { down: { a: 5000 } }, "stand-by"],
  [
    "nobody can vouch that a member without an agent is dead",
    { down: { c: 5000 }, connectedIds: null },
    "stand-by",
  ],
  ["a member without an agent is dead to the leader too", { down: { c: 5000 } }, "replace"],
  [
    "a member answers without a leader",
    {
      down: { c: 5000 },
      probes: answering(c, { leaderId: null }),
      view: { agents: [{ ...agent(c, 0), notServingFor: 5000 }] },
    },
    "replace",
  ],
  ["a dead member is drained", { down: { c: 5000 }, view: { drain: { name: "c" } } }, "stand-by"],
  ["a member is leaving", { view: { left: [c] } }, "add-learner"],
  ["its etcd is too old", { down: { c: 5000 }, node: { version: "3.5" } }, "stand-by"],
  ["its etcd is two steps ahead", { down: { c: 5000 }, node: { version: "3.8" } }, "stand-by"],
  ["its etcd is one step ahead", { down: { c: 5000 }, node: { version: "3.7" } }, "replace"],
  ["it lacks the root role", { down: { c: 5000 }, denial: "permission denied" }, "stand-by"],
  ["the token is forming", { view: { state: "forming" } }, "register"],
  ["it has no data and no service", serviceDown, "wait"],
  ["an earlier agent left its etcd", { ...stopped, orphanPid: 7 }, "stop-orphan"],
  ["another etcd holds its dir", { dir: ownDir({ holder: { isHeld: true } }) }, "refuse"],
  ["its dir is a member's", stopped, "start"],
  ["its dir is a member's, and all are stopped", allStopped, "start"],
  ["its dir is a member's, and the service is down", { ...allStopped, ...serviceDown }, "start"],
  ["its dir cannot be judged", { dir: { ...blankDir, mayHoldData: true }, ...archive }, "refuse"],
  ["its address has changed", { ...stopped, ...newAddress }, "update-url"],
  [
    "its address has changed while it is a learner",
    { ...stopped, ...newAddress, members: asLearner },
    "remove",
  ],
  [
    "it runs as a learner at a new address",
    { ...running, ...newAddress, members: asLearner },
    "remove",
  ],
  [
    "it is not listed, and the leader does not say why",
    { dir: ownDir(), ...archive, unlisted: {} },
    "wait",
  ],
  ["its member was removed", { dir: ownDir() }, "refuse"],
  ["its member was removed, and it may archive", { dir: ownDir(), ...archive }, "archive"],
  [
    "its member was removed, and only the service is down",
    { dir: ownDir(), ...archive, ...serviceDown },
    "wait",
  ],
  [
    "its join was given up",
    { dir: memberDir(me, asLearner, { record: record("joining") }) },
    "archive",
  ],
  ["the token was reset", { ...allStopped, view: { ...unused, ...nextLife } }, "refuse"],
  [
    "the token was reset, and it may archive",
    { ...stopped, ...archive, view: { ...unused, ...nextLife } },
    "archive",
  ],
  [
    "the token was reset and filled, and has no leader",
    { ...allStopped, ...archive, view: nextLife },
    "wait",
  ],
  [
    "the token was deleted and made again",
    { ...allStopped, ...archive, view: { clusterLifeId: "bbbbbbbbbbbbbbbb-1" } },
    "refuse",
  ],
  [
    "the service was restored from before a reset",
    {
      ...allStopped,
      dir: ownDir({ record: record("member", { life: 2, lifeId: "aaaaaaaaaaaaaaaa-2" }) }),
    },
    "start",
  ],
  [
    "its live cluster was given a new token",
    { ...stopped, ...unrecorded, ...archive, view: unused },
    "start",
  ],
  [
    "its stopped cluster was given a new token",
    { ...allStopped, ...unrecorded, ...archive, view: unused },
    "refuse",
  ],
  [
    "its dir was restored, and the token's cluster is dead",
    { ...allStopped, ...unrecorded, ...archive, view: { clusterId: "c2" } },
    "wait",
  ],
  [
    "its own cluster has stopped, beside the token's",
    { ...besideAnother, ...archive, probes: allStopped.probes },
    "archive",
  ],
  [
    "its own cluster times out, beside the token's",
    { ...besideAnother, ...archive, probes: peerProbes(founders, "unreachable") },
    "wait",
  ],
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
      view: nextLife,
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

const recovered = {
  ...nextLife,
  clusterId: "c2",
  lineage: [endedLife({ recoveryId: "r" })],
  recovery: { id: "r", state: "done", nodes: [] },
};

test("a lost member that returns stays on offer while the recovered cluster is down", () => {
  const back = { dir: ownDir(), members: others, view: recovered };
  const live = { clusters: [liveCluster(others, others, { clusterId: "c2" })], clusterId: "c2" };
  for (const node of [{}, archive.node])
    expect(decide(facts({ ...back, node, hasLeader: false }))).toMatchObject({ step: "wait" });
  expect(decide(facts({ ...back, ...live, clusters: [] }))).toMatchObject({
    kind: "refuse",
    reason: expect.stringContaining("has another id"),
  });
  const rotated = { ...recovered, state: "rotated", endedAt: "2031-01-01T00:00:00Z" };
  expect(decide(facts({ ...back, view: rotated, hasLeader: false })).kind).toBe("refuse");
});

test("a recovered cluster's founder that has lost its disk founds no empty one", () => {
  const view = {
    ...{ ...recovered, founders: [me], roster: { members: [unstarted(me)] }, inGrace: true },
    recovery: { id: "next", state: "failed", nodes: [] },
  };
  expect(decide(facts({ ...nobodyUp, view }))).toMatchObject({ kind: "recover", step: "wait" });
});

test("only the founder does without probes, and only between its promise and the switch", () => {
  const nodes = [me, a].map((each) => ({ ...each, hasStopped: true }));
  const skips = (node, recoveryFolders) =>
    isBetweenLooks({
      ...{ node, recoveryFolders },
      view: tokenView({ recovery: { id: "r", state: "restoring", nodes } }),
    });
  expect([
    skips(me, [{ id: "r", isReady: false }]),
    skips(me, [{ id: "r", isReady: true }]),
    skips(me, []),
    skips(a, [{ id: "r", isReady: false }]),
  ]).toEqual([true, false, false, false]);
});

const movedTo = ({ id, ...rest }) => ({ ...rest, id, peerUrls: [`http://new-${id}:2380`] });
const reportsMoved = (each, isProven = true) => ({ ...movedTo(each), memberId: each.id, isProven });
const answersMoved = (each, changes = {}) =>
  peerProbes([movedTo(each)], "answered", {
    ...{ clusterId: "c1", members: founders, memberId: each.id },
    ...changes,
  })[0];
/** A running member of a cluster whose members have all moved. */
const allMoved = ({ agents = founders.map((each) => reportsMoved(each)), ...changes } = {}) => ({
  ...{ ...running, hasLeader: false, members: [], isServing: false },
  node: { ...movedTo(me), misnamed: [] },
  view: { founders, roster: { members: founders }, agents },
  probes: founders.map((each) => answersMoved(each)),
  ...changes,
});

test.for([
  ["all have proved their addresses", {}, [a, b, me]],
  ["one is gone", { probes: [answersMoved(a), answersMoved(me)] }, [a, me]],
  [
    "one has not proved its address",
    { agents: [reportsMoved(a, false), reportsMoved(b), reportsMoved(me)] },
    [b, me],
  ],
])("moved members are brought together if %s", ([, changes, members]) => {
  expect(decide(facts(allMoved(changes)))).toMatchObject({
    kind: "readdress",
    peerUrls: members.flatMap((each) => movedTo(each).peerUrls),
  });
});

test.for([
  ["the service is down", serviceDown, "`muster readdress`"],
  ["the token stands for another cluster", { view: { clusterId: "c2" } }, "`muster readdress`"],
  ["it may be a copy", { agents: [reportsMoved(a), reportsMoved(b)] }, "no copy"],
  ["it may be on old data", { missedMark: { term: 2, index: 80, isProven: false } }, "no copy"],
  ["no other has proved its address", { agents: [reportsMoved(me)] }, "waits for a, b"],
  [
    "others answer at those addresses",
    {
      probes: [
        answersMoved(a, { memberId: "b" }),
        answersMoved(b, { clusterId: "c2" }),
        answersMoved(me),
      ],
    },
    "`muster recover`",
  ],
])("a moved member changes nothing if %s", ([, changes, advice]) => {
  expect(decide(facts(allMoved(changes)))).toMatchObject({
    kind: "no-quorum",
    reason: expect.stringContaining(advice),
  });
});

const tls = (each) => ({
  ...each,
  peerUrls: each.peerUrls.map((url) => url.replace("http:", "https:")),
});
const holding = (heldSecretIds, secretId?) => ({ node: { heldSecretIds, secretId } });
const dirUnder = (secretId) => ({
  ...stopped,
  dir: ownDir({ record: record("member", { secretId }) }),
});
const shutOut = { view: null, failure: { isShutOut: true, message: "the secret is not the one" } };
const forming = { view: { ...unused, members: [] } };
const serving = { ...running, members: founders };

test.for([
  ["a new open cluster", "refuse", { ...forming, node: { isOpenByDefault: true } }],
  ["a plain member's restart", "start", { ...stopped, node: { isOpenByDefault: true } }],
  [
    "a place in a plain cluster",
    "add-learner",
    { members: [a, b], node: { isOpenByDefault: true } },
  ],
  ["no secret, beside a dead member", "refuse", { down: { c: 9999 }, view: { secretId: "new" } }],
  ["a wrong secret", "refuse", { ...shutOut, ...holding(["x"], "x") }],
  [
    "a wrong secret on a member's dir",
    "refuse",
    { ...dirUnder("new"), ...serviceDown, ...holding(["x"], "x") },
  ],
  ["no secret on a member's dir", "refuse", { ...dirUnder("new"), ...serviceDown }],
  [
    "a member whom the service refuses",
    "start",
    { ...dirUnder("new"), ...shutOut, ...holding(["new"], "new") },
  ],
  [
    "a lost secret that was replaced",
    "start",
    { ...dirUnder("old"), view: { secretId: "new" }, ...holding(["new"], "new") },
  ],
  [
    "a secret for a member with certificates of its own",
    "refuse",
    { ...stopped, ...holding(["new"], "new") },
  ],
  ["a secret that its cluster has not moved to", "supervise", { ...serving, ...holding(["new"]) }],
  [
    "the order to end plain text",
    "secure",
    { ...serving, view: { secretId: "new" }, ...holding(["new"]) },
  ],
  [
    "the order to end the old secret",
    "secure",
    { ...serving, view: { secretId: "new" }, ...holding(["new", "old"], "old") },
  ],
  [
    "the service's word for the old secret",
    "supervise",
    { ...serving, view: { secretId: "old" }, ...holding(["new", "old"], "new") },
  ],
  ["the service's word for plain text", "supervise", { ...serving, ...holding(["new"], "new") }],
  ["that word, to a standby", "refuse", { members: [a, b], ...holding(["new"], "new") }],
  [
    "a service that never learnt the secret",
    "add-learner",
    { members: [a, b].map(tls), ...holding(["new"], "new") },
  ],
  [
    "a token that a stranger filled",
    "refuse",
    {
      ...nobodyUp,
      view: { ...nobodyUp.view, members: founders, inGrace: true },
      ...holding(["new"], "new"),
    },
  ],
  [
    "a plain cluster whose member holds it",
    "add-learner",
    {
      members: [a, b],
      view: { agents: [{ ...a, memberId: "a", newestSecretId: "new" }] },
      ...holding(["new"]),
    },
  ],
  [
    "a plain cluster whose members do not",
    "secure",
    { members: [a, b], view: { agents: [{ ...me, newestSecretId: "new" }] }, ...holding(["new"]) },
  ],
  ["a plain node's new token", "secure", { ...forming, ...holding(["new"]) }],
])("secrets: %s leads to %s", ([, kind, changes]) => {
  expect(decide(facts(changes)).kind).toBe(kind);
});

test.for([
  ["no-quorum", "supervise", true],
  ["wait", "stand-by", true],
  ["stand-by", "stand-by", false],
  ["supervise", "supervise", false],
  ["supervise", "no-quorum", false],
])("after %s, %s is told at once: %s", ([last, kind, isUrgent]) => {
  expect(isUrgentNews({ kind }, { kind: last })).toBe(isUrgent);
});
