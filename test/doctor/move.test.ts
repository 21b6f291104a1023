import { expect, test } from "vitest";
import { needsAction } from "../../src/api/diagnosis.ts";
import { choicesOf } from "../../src/doctor/advise/choices.ts";
import { evidenceOfView, noEvidence, unreadToken } from "../../src/doctor/evidence.ts";
import { examine } from "../../src/doctor/examine.ts";
import { judgeOwnDir } from "../../src/doctor/own-dir.ts";
import {
  endedLife,
  liveCluster,
  member,
  memberDir,
  nodeConfig,
  peerProbes,
  tokenView,
} from "../support/made-up.ts";

const at = (name, host) =>
  member(name, { peerUrls: [`http://${host}:2380`], clientUrls: [`http://${host}:2379`] });
const old = ["a", "b", "c"].map((name, index) => at(name, `10.0.1.${index + 1}`));
const moved = ["a", "b", "c"].map((name, index) => at(name, `10.0.2.${index + 1}`));
const dir = (isHeld, changes = {}) => memberDir(old[0], old, { holder: { isHeld }, ...changes });
const ports = (state) => ({ probes: peerProbes(old, state), clusters: [] });
const live = { probes: [], clusters: [liveCluster(old)] };
const other = liveCluster([member("x")], undefined, { clusterId: "c2" });
const examined = (evidence) => examine({ ...noEvidence, ...evidence });
const judged = (evidence) => examined(evidence).nodes[0];
const commandsOf = ({ steps }) => steps.flatMap(({ command }) => command ?? []);

const unused = { state: "unused", clusterId: null };
const rotated = { ...unused, lineage: [endedLife({ token: "old", endedBy: "rotation" })] };
const forming = { ...unused, state: "forming", members: old.slice(1) };
const complete = { clusterId: "c2" };
const refilled = { ...rotated, ...complete, state: "complete" };
const clusters = {
  running: { dirs: [dir(true)], survey: live },
  stopped: { dirs: [dir(false)], survey: ports("closed") },
  silent: { dirs: [dir(true)], survey: ports("unreachable") },
  "not asked": { dirs: [dir(false)] },
  "running beside the token's": {
    dirs: [dir(true)],
    survey: { probes: [], clusters: [...live.clusters, other] },
  },
  "stopped beside the token's": {
    dirs: [dir(false)],
    survey: { ...ports("closed"), clusters: [other] },
  },
};

test.for([
  ["unrelated", "running", unused, "keep", "cluster-in-use"],
  ["unrelated", "silent", unused, "keep", "cluster-in-use"],
  ["unrelated", "stopped", unused, "keep", "token-ignored"],
  ["unrelated", "not asked", unused, "keep", "token-ignored"],
  ["rotated", "running", rotated, "keep", "cluster-in-use"],
  ["rotated", "silent", rotated, "backup-then-wipe", "blocks-token"],
  ["rotated", "stopped", rotated, "backup-then-wipe", "blocks-token"],
  ["filling", "running", forming, "keep", "cluster-in-use"],
  ["filling", "stopped", forming, "backup-then-wipe", "blocks-token"],
  ["complete", "running", complete, "keep", "token-ignored"],
  ["complete", "silent", complete, "keep", "token-ignored"],
  ["complete", "stopped", complete, "unknown", "no-cluster-to-join"],
  ["complete", "running beside the token's", complete, "keep", "token-ignored"],
  ["complete", "stopped beside the token's", complete, "backup-then-wipe", "other-cluster"],
  ["rotated and complete", "running", refilled, "keep", "cluster-in-use"],
  ["rotated and complete", "silent", refilled, "keep", "cluster-in-use"],
  ["rotated and complete", "running beside the token's", refilled, "keep", "cluster-in-use"],
  [
    "rotated and complete",
    "stopped beside the token's",
    refilled,
    "backup-then-wipe",
    "other-cluster",
  ],
])("a token that is %s, with the old cluster %s", ([, state, view, verdict, reason]) => {
  for (const isNamed of [true, false])
    for (const config of [null, nodeConfig(old[0]), nodeConfig(moved[0])]) {
      const token = { ...evidenceOfView(tokenView(view)), isNamed };
      expect(judged({ ...clusters[state], token, config })).toMatchObject({ verdict, reason });
    }
});

test("a token that cannot be read condemns no dir, and troubles no node that did not ask", () => {
  const founders = [{ id: "a", peerUrls: old[0].peerUrls }];
  for (const wal of [{ founders }, {}])
    for (const isNamed of [true, false]) {
      const token = unreadToken("http://gone/t", "http://gone/t", isNamed);
      const report = examined({ dirs: [dir(true, { wal })], survey: live, token });
      expect([report.nodes[0].verdict, needsAction(report)]).toEqual(["keep", isNamed]);
    }
});

test("a fault of the cluster goes before a token that is only ignored, except for an agent", () => {
  const cluster = liveCluster(old, old, { alarms: [{ kind: "NOSPACE", memberId: "a" }] });
  const [survey, view] = [{ probes: [], clusters: [cluster] }, tokenView(complete)];
  expect(judged({ dirs: [dir(false)], survey, token: evidenceOfView(view) }).reason).toBe(
    "out-of-space",
  );
  expect(judgeOwnDir({ dir: dir(false), url: view.url, view, survey, cluster }).reason).toBe(
    "token-ignored",
  );
});

test("no token is adopted on which strangers have registered, or that has another cluster that runs", () => {
  for (const [state, view, isOffered] of [
    ["running", unused, true],
    ["running", { ...forming, members: [member("x")] }, false],
    ["running beside the token's", complete, false],
  ]) {
    const [keep] = choicesOf(
      judged({ ...clusters[state], token: evidenceOfView(tokenView(view)) }),
    );
    expect(commandsOf(keep).join().includes("muster token adopt")).toBe(isOffered);
  }
});

test("a copy of a running member's dir at a new address moves no member", () => {
  const token = evidenceOfView(tokenView(unused));
  const node = judged({ dirs: [dir(false)], survey: live, token, config: nodeConfig(moved[0]) });
  expect(node).toMatchObject({
    steps: [{ text: expect.stringMatching(/^Leave the running member alone/) }],
    alternatives: [],
  });
});

const everyAddress = moved.flatMap(({ peerUrls }) => peerUrls).join(" ");
const silent = ports("unreachable");
const answers = moved.map(({ id, peerUrls: [url] }) => ({
  ...{ url, state: "answered", clusterId: "c1", memberId: id, members: old, status: null },
}));

test.for([
  ["nothing", {}, `http://10.0.2.1:2380 "\${ADDRESSES:?}"`],
  [
    "an initial-cluster that is as it was",
    { config: nodeConfig(moved[0], old) },
    `http://10.0.2.1:2380 "\${ADDRESSES:?}"`,
  ],
  ["initial-cluster", { config: nodeConfig(moved[0], moved) }, everyAddress],
  ["the token", { token: evidenceOfView(tokenView({ members: moved })) }, everyAddress],
  ["peer ports", { survey: { ...silent, probes: [...silent.probes, ...answers] } }, everyAddress],
  [
    "client endpoints that are silent",
    { survey: { ...silent, named: moved.flatMap(({ clientUrls }) => clientUrls) } },
    "http://10.0.2.1:2380 10.0.2.2 10.0.2.3",
  ],
])("the others' new addresses are told by %s", ([, evidence, addresses]) => {
  const node = judged({ ...clusters.silent, config: nodeConfig(moved[0]), ...evidence });
  expect(node).toMatchObject({ verdict: "keep", reason: "peer-url-changed" });
  expect(commandsOf(node)[0]).toBe(`muster readdress ${addresses}`);
  expect(commandsOf(node).join()).not.toMatch(/member update|rebuild|wipe/);
});

/** A node that was found on its machine, with the settings that it had before the move. */
const found = (listenOn, ownAddresses, state) => ({
  ...clusters[state],
  ownAddresses: ["127.0.0.1", ...ownAddresses],
  placement: { supervisor: { kind: "unit", unit: "etcd" }, hasProcess: false, unusedDirs: [] },
  config: nodeConfig(old[0], [], {
    files: [{ path: "/etc/default/etcd", kind: "environment-file" }],
    settings: {
      "initial-advertise-peer-urls": old[0].peerUrls[0],
      "listen-peer-urls": `http://${listenOn}:2380`,
    },
  }),
});

test("settings that hold an address which the machine has lost are put right", () => {
  for (const listenOn of ["10.0.1.1", "0.0.0.0"]) {
    const node = judged(found(listenOn, ["10.0.2.1", "fe80::1"], "silent"));
    expect(node.explanation).toMatch(/^This machine no longer has 10.0.1.1/);
    expect(commandsOf(node).join("\n")).toMatch(
      /muster configure .*--move 10.0.1.1=10.0.2.1.* restart etcd\nmuster readdress http:..10.0.2.1:2380/,
    );
  }
  const token = evidenceOfView(tokenView());
  expect(
    commandsOf(judged({ ...found("10.0.1.1", ["10.0.2.1"], "silent"), token })).at(-1),
  ).toMatch(/^muster token adopt .*10.0.2.1:2379/);
  const [byHand] = judged(found("10.0.1.1", ["10.0.2.1", "172.17.0.1"], "silent")).steps;
  expect(byHand).toMatchObject({
    command: null,
    text: expect.stringMatching(/one of 10.0.2.1, 172/),
  });
});

test.for([
  ["behind NAT", found("0.0.0.0", ["192.168.0.5"], "running")],
  ["behind NAT, and stopped", found("0.0.0.0", ["192.168.0.5"], "stopped")],
  ["cut off at its own address", found("10.0.1.1", ["10.0.1.1"], "silent")],
])("a node that is %s has lost no address", ([, evidence]) => {
  expect(judged(evidence).reason).not.toBe("peer-url-changed");
});

const tokenOf = (view) => evidenceOfView(tokenView(view));
const keepOf = (evidence) => choicesOf(judged(evidence))[0];
const textOf = ({ steps }) => steps.map(({ text }) => text).join("\n");

test.for([
  [rotated, "running", "blocks-token"],
  [refilled, "running", "several-clusters"],
  [refilled, "running beside the token's", "other-cluster"],
])("an agent rejoins no retired cluster, even one that serves (%#)", ([given, state, reason]) => {
  const [view, { survey }] = [tokenView(given), clusters[state]];
  const own = { dir: dir(false), url: view.url, view, survey, cluster: survey.clusters[0] };
  expect(judgeOwnDir(own).reason).toBe(reason);
});

test.for([
  ["unrelated", unused, true],
  ["rotated", rotated, false],
  ["rotated and filling", { ...rotated, ...forming }, false],
  ["rotated and complete", refilled, false],
])("beside a token that is %s, a cluster can be kept without a key", ([, view, canGoBack]) => {
  const text = textOf(keepOf({ ...clusters.running, token: tokenOf(view) }));
  expect(text).toMatch(/needs no token: .*take this one out.*or leave it/);
  expect(text.includes("old token back")).toBe(canGoBack);
});

test.for([
  ["unrelated", "running", unused, true],
  ["rotated", "running", rotated, false],
  ["rotated and complete", "running beside the token's", refilled, false],
  ["unrelated", "stopped", unused, true],
  ["rotated", "stopped", rotated, false],
])(
  "beside a token that is %s, agents that are %s end up on a token",
  ([, state, view, canGoBack]) => {
    const config = nodeConfig(old[0], [], { agentFlags: {} });
    const keep = keepOf({ ...clusters[state], config, token: tokenOf(view) });
    expect(textOf(keep)).not.toMatch(/needs no token|unused/);
    expect(textOf(keep).includes("old token back")).toBe(canGoBack);
    expect(keep.steps.at(-1).text).toMatch(/^Once a token stands for the cluster, .*agent/);
  },
);

test("a member that was wiped for the new token is brought back, and not waited for", () => {
  const token = tokenOf({ ...rotated, ...forming, members: [moved[1]] });
  const keep = keepOf({ ...clusters.silent, config: nodeConfig(moved[0]), token });
  expect(keep.steps[0].text).toMatch(/^On b, .*undo command/);
  expect(textOf(keep)).toMatch(/A majority is enough: leave out a member that does not run/);
  expect(commandsOf(keep)).toEqual([
    `muster readdress http://10.0.2.1:2380 "\${ADDRESSES:?}"`,
    `muster token reset ${token.url}`,
    expect.stringMatching(/^muster token adopt/),
  ]);
});

test("a wiped node is told the way back, and a new one is not", () => {
  const codes = (wasWiped, survey, view = rotated) => {
    const blank = dir(true);
    const wipedDirs = wasWiped ? [blank.path] : [];
    Object.assign(blank, {
      wal: null,
      hasWal: false,
      membership: null,
      db: null,
      mayHoldData: false,
    });
    return examined({ dirs: [blank], wipedDirs, survey, token: tokenOf(view) }).findings.map(
      ({ code }) => code,
    );
  };
  const oldOnesAnswer = { probes: answers, clusters: [] };
  expect(codes(true, silent)).toContain("wipe-can-be-undone");
  expect(codes(false, oldOnesAnswer)).toContain("wipe-can-be-undone");
  expect(codes(false, silent)).not.toContain("wipe-can-be-undone");
  expect(codes(true, silent, refilled)).not.toContain("wipe-can-be-undone");
});

test("a token that has ended is not adopted", () => {
  const token = tokenOf({ state: "rotated", endedAt: "2026-01-01T00:00:00Z" });
  const node = judged({ ...found("10.0.1.1", ["10.0.2.1"], "silent"), token });
  expect(commandsOf(node).join()).toContain("muster readdress");
  expect([node, ...node.alternatives].flatMap(commandsOf).join()).not.toContain("adopt");
});

test("with etcd stopped, the two choices open with different commands", () => {
  const evidence = { ...found("10.0.1.1", ["10.0.2.1"], "stopped"), token: tokenOf(rotated) };
  expect(choicesOf(judged(evidence)).map((way) => commandsOf(way)[0])).toEqual([
    expect.stringMatching(/^muster configure/),
    "systemctl stop etcd",
  ]);
});

/** A cluster with a leader, of which `serving` answer clients, and `gone` are not at their recorded peer URLs. */
const partly = (serving, gone, more = []) => ({
  clusters: [liveCluster(old, serving)],
  probes: [
    ...peerProbes(gone, "unreachable"),
    ...answers.flatMap((seen, index) =>
      gone.includes(old[index]) ? [] : { ...seen, url: old[index].peerUrls[0] },
    ),
    ...more,
  ],
});
const [a, b, c] = old;

test.for([
  [
    "runs at its new address",
    true,
    partly(old, [a], [answers[0]]),
    /^muster readdress \S+ \S+ \S+$/,
  ],
  ["runs there, and so may another", true, partly([a, c], [a, b], [answers[0]]), /ADDRESSES:-/],
  ["may not be stopped", true, partly([a, c], [a, b]), /^muster readdress/],
  ["is stopped", false, partly([b, c], [a]), /^muster member update/],
])("beside a leader, a moved node that %s has a command", ([, isHeld, survey, command]) => {
  const node = judged({ dirs: [dir(isHeld)], survey, config: nodeConfig(moved[0]) });
  expect(commandsOf(node)[0]).toMatch(command);
});

test.for([
  ["both others have moved", partly(old, [b, c]), ["error"]],
  ["they answer no client either", partly([a], [b, c]), ["error"]],
  ["one has moved, and serves", partly(old, [b]), ["error"]],
  ["one is silent", partly([a, c], [b]), ["warning"]],
  ["none has moved", partly(old, []), []],
])("a node that stayed is offered readdress, as far as fits: %s", ([, survey, severities]) => {
  const { findings } = examined({ ...found("10.0.1.1", ["10.0.1.1"], "running"), survey });
  const told = findings.filter(({ code }) => code === "peers-moved");
  expect(told.map(({ severity }) => severity)).toEqual(severities);
  for (const { command } of told) expect(command).toMatch(/^muster readdress/);
});
