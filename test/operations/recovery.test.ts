import { expect, test } from "vitest";
import { planRecovery } from "../../src/operations/recovery/plan.ts";
import { nameOf } from "../../src/snapshots/label.ts";
import { shortlist } from "../../src/snapshots/shortlist.ts";

const lifeId = (life, token = "a") => `${token.repeat(16)}-${String(life).repeat(16)}`;
const token = {
  clusterId: "c2",
  clusterLife: 2,
  clusterLifeId: lifeId(2),
  targetSize: 3,
  members: [],
  left: [],
  marks: [],
  agents: [],
  lineage: [],
  adoptedLifeIds: [],
  health: { members: [], problems: [] },
};
const earlier = { clusterId: "c1", life: 1, lifeId: lifeId(1) };
const dir = (term, index, more = {}) => ({
  clusterId: "c2",
  term,
  index,
  revision: index,
  dbBytes: 1e6,
  walBytes: 1e6,
  ...more,
});
const snapshot = (index, more = {}) => ({
  name: nameOf({
    clusterId: "c2",
    lifeId: lifeId(2),
    at: index,
    term: 2,
    index,
    revision: index,
    authVersion: 1,
    ...more,
  }),
  size: 544,
  modifiedAt: 0,
});
const store = (...snapshots) => ({ location: "/s", snapshots, total: snapshots.length });
const node = (name, more = {}) => ({
  name,
  peerUrls: [`http://${name}:2380`],
  version: "3.6",
  freeBytes: 1e10,
  canBump: true,
  ...more,
});
const plan = (holders, { view = {}, from = undefined, damaged = [] } = {}) =>
  planRecovery({ view: { ...token, ...view }, holders, from, damaged });

test("the newest source is the furthest log: by term, then index, and a dir before a snapshot", () => {
  const [a, b] = [
    node("a", { dir: dir(2, 90), store: store(snapshot(90)) }),
    node("b", { dir: dir(3, 50) }),
  ];
  expect(plan([{ ...a, store: store(snapshot(40)) }, b]).order).toMatchObject({
    nodes: [{ name: "b", end: { term: 3, index: 50 } }, { name: "a" }],
    revisionFloor: 1e9 + 90,
  });
  expect(plan([a]).source.kind).toBe("dir");
  expect(plan([{ ...a, store: store(snapshot(91)) }]).order.snapshot).toBe(snapshot(91).name);
});

test("the plan warns while the members that do not answer could serve without the others", () => {
  const members = ["a", "b", "c"].map((name) => node(name, { id: name, clientUrls: ["http://x"] }));
  const survivor = node("a", { dir: dir(2, 90) });
  const notesWith = (...others) =>
    plan([survivor, ...others], { view: { roster: { members } } }).notes;
  const warning = [expect.stringContaining("etcd is off on b, c")];
  const elsewhere = { peerUrls: ["http://new:2380"] };
  expect(notesWith()).toEqual(warning);
  expect(notesWith(node("b", elsewhere))).toEqual(warning);
  expect(notesWith(node("b"))).toEqual([]);
  expect(notesWith(node("b", { ...elsewhere, dir: dir(2, 80) }))).toEqual([]);
  expect(plan([survivor], { view: { roster: null, members } }).notes).toEqual(warning);
});

test("an older source is taken only by name, and the plan says what that costs", () => {
  const holders = [node("a", { dir: dir(2, 50) }), node("b", { dir: dir(2, 90), freeBytes: 1e6 })];
  expect(() => plan(holders)).toThrow(/b cannot restore the data dir of b: .* free, and it needs/);
  const { losses, notes, voters } = plan(holders, {
    from: "a",
    view: { marks: [{ term: 2, index: 95 }] },
  });
  expect(losses).toContain("The cluster's log had at least 45 more entries.");
  expect(notes).toEqual([
    "The cluster's newest source is the data dir of b.",
    expect.stringContaining("b is left out"),
  ]);
  expect(voters).toBe(1);
  expect(() => plan(holders, { from: "c" })).toThrow(
    /no agent has a data dir or a snapshot named c.*--from \.\/c$/,
  );
});

test("damaged and corrupt sources are passed over, each with a note", () => {
  const snapshots = store(snapshot(80), { ...snapshot(70), size: 512 }, snapshot(60));
  const holders = [
    node("a", { dir: dir(2, 10, { fault: "bad WAL" }), store: snapshots }),
    node("b", { dir: dir(2, 90, { isCorrupt: true }) }),
  ];
  const { source, notes } = plan(holders, { damaged: [snapshot(80).name] });
  expect(source.name).toBe(snapshot(60).name);
  expect(notes.filter((note) => note.startsWith("Passed over"))).toHaveLength(4);
  expect(plan(holders, { from: "b" }).source.name).toBe("b");
  expect(() => plan(holders, { from: "a" })).toThrow("bad WAL");
});

test("data from before a recovery counts, and data from before a reset or of another token does not", () => {
  const old = snapshot(500, { ...earlier, revision: 2e9 });
  const holders = [
    node("a", { store: store(old, snapshot(900, { clusterId: "f", lifeId: lifeId(1, "f") })) }),
  ];
  const recovered = {
    lineage: [{ ...earlier, recoveryId: "1" }],
    recovery: { revisionFloor: 3e9 },
  };
  expect(plan(holders, { view: recovered }).order).toMatchObject({
    snapshot: old.name,
    revisionFloor: 4e9,
  });
  expect(plan([...holders, node("b", { dir: dir(1, 3) })], { view: recovered }).source.name).toBe(
    "b",
  );
  expect(() => plan(holders, { view: { lineage: [earlier] } })).toThrow("name it, as in --from");
  expect(() => plan(holders, { view: { clusterId: null } })).toThrow("name it, as in --from");
  expect(plan([node("a", { store: store(old) })], { view: { clusterId: null } }).source.name).toBe(
    old.name,
  );
  const sameIds = { lineage: [{ ...earlier, clusterId: "c2" }] };
  expect(() =>
    plan([node("a", { dir: dir(2, 9, { lifeId: lifeId(1) }) })], { view: sameIds }),
  ).toThrow("name it");
});

test("a leader, a doubt or a store that cannot be listed refuses", () => {
  const survivor = node("a", { dir: dir(2, 9), store: store(snapshot(5)) });
  const leading = (isEmpty) => node("b", { leader: { clusterId: "c2", isEmpty } });
  expect(() => plan([survivor, leading(false)], { from: "a" })).toThrow(
    "has a leader, reached by b",
  );
  expect(() => plan([survivor, leading(true)], { from: snapshot(5).name })).toThrow("has a leader");
  expect(() => plan([survivor, node("b", { doubt: "bad certificate" })])).toThrow("b cannot tell");
  const blind = [{ ...survivor, store: { ...store(), failure: "refused" } }];
  expect(() => plan(blind)).toThrow("cannot be listed");
  expect(plan(blind, { from: "a" }).source.name).toBe("a");
});

test("a plan names the loss of v2 keys unless the survivor's agent says that it keeps them", () => {
  const lossesOf = (more) =>
    plan([node("a", { dir: dir(2, 90), version: "3.5", ...more })]).losses.join();
  expect(lossesOf({})).toContain("v2 keys");
  expect(lossesOf({ keepsV2Keys: true })).not.toContain("v2 keys");
});

test("the oldest etcd founds from a snapshot, and nodes that have left or could not join stay out", () => {
  const shared = { store: store(snapshot(5)) };
  const holders = [
    node("a", shared),
    node("b", { ...shared, version: "3.5", canBump: false }),
    node("c", { version: "3.7" }),
    node("d"),
  ];
  const { order, notes, losses } = plan(holders, { view: { left: [node("d")] } });
  expect(order.nodes.map(({ name }) => name)).toEqual(["b", "a"]);
  expect(notes.join()).toMatch(/cannot raise the revision.*c is left out/);
  expect(losses.join()).toContain("v2 keys");
});

test("a source without data never outranks one with data", () => {
  const recovered = { lineage: [{ ...earlier, recoveryId: "1" }] };
  const old = snapshot(500, earlier);
  const joiner = node("a", { dir: dir(0, 0), store: store(old) });
  expect(plan([joiner], { view: recovered })).toMatchObject({
    source: { name: old.name },
    notes: [expect.stringContaining("has received no data")],
  });
  expect(() => plan([joiner], { view: recovered, from: "a" })).toThrow("has received no data");

  const foreign = snapshot(900, { clusterId: "f", lifeId: lifeId(1, "f") });
  const unused = node("a", { dir: dir(2, 9, { revision: 1 }) });
  expect(() => plan([{ ...unused, store: store(foreign) }])).toThrow(`--from ${foreign.name}`);
  expect(plan([unused]).source.name).toBe("a");
});

test("a snapshot of unknown age or of another cluster is called so", () => {
  const backup = { name: "backup.db", size: 544, modifiedAt: 1000 };
  const holders = [node("a", { store: store(snapshot(5), backup) })];
  expect(() => plan(holders)).toThrow(/cannot trace.*--from backup.db/s);
  expect(plan(holders, { from: "backup.db" })).toMatchObject({
    losses: [expect.stringContaining("may be long before it was stored")],
    notes: [expect.stringContaining("newest source"), expect.stringContaining("c2 is given up")],
  });
  expect(
    plan([node("a", { store: store(snapshot(5)) })], { view: { clusterId: null } }).notes,
  ).toEqual(["The source is of cluster c2, for which this token does not stand."]);
});

test("a refusal for want of a source says what is wrong with each", () => {
  const holders = [
    node("a", { dir: dir(2, 9, { fault: "bad WAL" }) }),
    node("b", { unreadable: "no header", store: store({ ...snapshot(5), size: 512 }) }),
  ];
  expect(() => plan(holders)).toThrow(/of a: bad WAL.*etcd's hash.*of b: no header/s);
});

test("a longer log of an earlier term is no loss", () => {
  const holders = [node("a", { dir: dir(2, 90) }), node("b", { dir: dir(3, 50) })];
  expect(plan(holders).losses).toEqual(["Every write that b had not received."]);
});

const successor = { clusterId: "c3", lifeId: lifeId(3), revision: 1e9 + 7 };

test("data of a life that the token has never heard of is named, and never ranked as older", () => {
  const [own, later] = [snapshot(500), snapshot(7, successor)];
  const holders = [node("a", { store: store(own, snapshot(6, successor), later) })];
  expect(() => plan(holders)).toThrow(new RegExp(`--from ${later.name}.*--from ${own.name}`, "s"));
  expect(plan(holders, { from: later.name }).order.revisionFloor).toBe(2e9 + 7);
  expect(plan(holders, { from: own.name })).toMatchObject({
    order: { revisionFloor: 2e9 + 7 },
    notes: [expect.stringContaining(`${later.name}, which may be newer`)],
  });
  // After a reset that the service has forgotten, the cluster id is the same.
  for (const more of [successor, { clusterId: "c3" }, { lifeId: lifeId(3) }]) {
    const nodes = [node("a", { dir: dir(2, 90) }), node("b", { dir: dir(2, 7, more) })];
    expect(() => plan(nodes)).toThrow(/cannot trace.*--from b/s);
  }
});

test("other tokens' snapshots, and lives that a reset ended, do not block a recovery", () => {
  const remade = snapshot(900, { lifeId: lifeId(1, "f") });
  const holders = [
    node("a", { store: store(snapshot(5), snapshot(800, earlier), remade) }),
    node("b", { dir: dir(9, 900, earlier) }),
    node("c", { dir: dir(9, 900, { clusterId: "c1" }) }),
  ];
  expect(plan(holders, { view: { lineage: [earlier] } })).toMatchObject({
    source: { name: snapshot(5).name },
    notes: [],
  });
});

test("a dir that tells no life is not ranked when two lives had its cluster id", () => {
  const holders = [node("a", { dir: dir(9, 900), store: store(snapshot(5)) })];
  const lineage = [{ ...earlier, clusterId: "c2" }];
  expect(() => plan(holders, { view: { lineage } })).toThrow("cannot trace");
});

test("an adopted cluster's snapshots from its earlier token count", () => {
  const before = snapshot(900, { lifeId: lifeId(1, "f") });
  const holders = [node("a", { store: store(snapshot(5), before) })];
  expect(() => plan(holders, { view: { isAdopted: true } })).toThrow("cannot trace");
  const view = { isAdopted: true, adoptedLifeIds: [lifeId(1, "f")] };
  expect(plan(holders, { view }).source.name).toBe(before.name);
  // One that the cluster has gone beyond leaves no doubt.
  const survivor = { ...holders[0], dir: dir(2, 901) };
  expect(plan([survivor], { view: { isAdopted: true } }).source.kind).toBe("dir");
});

test("a store that one node cannot list refuses, unless another has listed that bucket", () => {
  const holdersAt = (location) => [
    node("a", { store: { ...store(snapshot(5)), location } }),
    node("b", { store: { ...store(), location, failure: "refused" } }),
  ];
  const notes = [expect.stringContaining("snapshots of b cannot be listed")];
  expect(() => plan(holdersAt("/s"))).toThrow("snapshots of b cannot be listed");
  expect(plan(holdersAt("/s"), { from: snapshot(5).name }).notes).toEqual(notes);
  expect(plan(holdersAt("s3://s")).notes).toEqual(notes);
});

test("a new token ranks snapshots by their logs, and does not choose between two lives", () => {
  const [ahead, newest] = [snapshot(5, { at: 1e9 }), snapshot(9)];
  const view = { clusterId: null, clusterLifeId: lifeId(1, "e") };
  expect(plan([node("a", { store: store(ahead, newest) })], { view }).source.name).toBe(
    newest.name,
  );
  const later = snapshot(7, successor);
  expect(() => plan([node("a", { store: store(ahead, later) })], { view })).toThrow(later.name);
});

test("a date that cannot be right is not given as the time since which writes are lost", () => {
  const view = { agents: [{ seenAt: new Date(1e6).toISOString() }] };
  const lossOf = (at) =>
    plan([node("a", { store: store(snapshot(5, { at })) })], { view }).losses[0];
  expect(lossOf(1e9)).not.toContain("1970");
  expect(lossOf(1e9)).toMatch(/after revision 5.*a clock was wrong/);
  expect(lossOf(1000)).toContain("1970-01-01T00:00:01");
});

test("a snapshot goes to a node whose etcd and quota fit it", () => {
  const shared = { store: store(snapshot(5)) };
  const [a, b] = [node("a", shared), node("b", { ...shared, version: "3.7" })];
  const health = { ...token.health, members: [{ version: "3.7.4" }] };
  expect(plan([a, b], { view: { health } }).source.holder.name).toBe("b");
  const recovery = { snapshot: snapshot(5).name, neededVersion: "3.7" };
  expect(plan([a, b], { view: { recovery } }).source.holder.name).toBe("b");
  expect(() => plan([a], { view: { recovery } })).toThrow("the data needs 3.7");
  expect(plan([{ ...a, dbQuota: 500 }, b]).source.holder.name).toBe("b");
  expect(plan([{ ...a, dbQuota: 500 }]).notes).toEqual([
    expect.stringContaining("takes no writes"),
  ]);
});

test("the first few of a shortlist have the furthest log, the untraced and the named, whatever their dates", () => {
  const many = (more) => Array.from({ length: 200 }, (_, index) => snapshot(index, more(index)));
  const [newest, later, named] = [snapshot(900, { at: 1 }), snapshot(7, successor), snapshot(1)];
  const all = [
    ...many((index) => ({ at: 1e9 + index })),
    ...many((index) => ({ clusterId: `f${index}`, lifeId: lifeId(1, "f"), at: 1e9 })),
    ...[newest, later, named],
  ];
  const listed = shortlist(all, [{ clusterId: "c2", lifeId: lifeId(2) }], 100, {
    named: named.name,
    mayBeOwn: (name) => name.includes(lifeId(3)),
  });
  expect(listed.slice(0, 8)).toEqual(expect.arrayContaining([newest, later, named]));
});

test("a snapshot that the service has heard of, and that nobody lists, is not passed over", () => {
  const holders = [node("a", { store: store(snapshot(5)) })];
  const viewAt = (revision) => ({ health: { ...token.health, snapshot: { revision } } });
  expect(() => plan(holders, { view: viewAt(9) })).toThrow("at revision 9 was stored");
  expect(plan(holders, { view: viewAt(9), from: snapshot(5).name }).notes).toEqual([
    expect.stringContaining("at revision 9 was stored"),
  ]);
  expect(plan(holders, { view: viewAt(5) }).notes).toEqual([]);
});

const voters = (...names) => ({
  members: names.map((name) => ({ ...node(name), id: name, isLearner: false })),
});
const live = (name, more = {}) =>
  node(name, {
    leader: { clusterId: "c2", isEmpty: false, revision: 700 },
    ...{ canRollBack: true, store: store(), ...more },
  });
const rollBack = (holders, from = snapshot(5).name) =>
  planRecovery({
    view: { ...token, roster: voters("a", "b", "c") },
    ...{ holders, from, damaged: [], isForced: true },
  });

test("a rollback is founded by the one node that has the snapshot, above the present revision", () => {
  const holders = [live("a"), live("b", { store: store(snapshot(5), snapshot(9)) }), live("c")];
  const { order, notes, savesPresent } = rollBack(holders);
  expect(order).toMatchObject({
    isRollback: true,
    snapshot: snapshot(5).name,
    revisionFloor: 1e9 + 700,
  });
  expect(order.nodes.map(({ name }) => name)).toEqual(["b", "a", "c"]);
  expect([notes, savesPresent]).toEqual([[], true]);
});

test("a rollback needs agents that can stop the quorum", () => {
  const a = live("a", { store: store(snapshot(5)) });
  expect(() => rollBack([a])).toThrow("no agent would stop b, c");
  expect(() => rollBack([a, live("standby")])).toThrow("no agent would stop b, c");
  expect(() => rollBack([a, live("b", { freeBytes: 1 }), live("c", { freeBytes: 1 })])).toThrow(
    /^too few members can take part. b is left out: its data dir's disk/,
  );
  expect(rollBack([a, live("b")]).notes).toEqual([
    expect.stringContaining("No agent answers for c"),
  ]);
  expect(() => rollBack([a, live("b"), live("c", { canRollBack: undefined })])).toThrow(
    "Upgrade c",
  );
  expect(() => rollBack([a, live("b"), node("c", { dir: dir(2, 9) })], "c")).toThrow(
    "needs a snapshot",
  );
});

test("a rollback counts the token's members while no agent has reported a roster", () => {
  const view = { ...token, roster: null, members: voters("a", "b", "c").members };
  const holders = [live("a", { store: store(snapshot(5)) })];
  expect(() =>
    planRecovery({ view, holders, from: snapshot(5).name, damaged: [], isForced: true }),
  ).toThrow("no agent would stop b, c");
});

test("--force changes nothing for a cluster without a leader", () => {
  const { order, savesPresent } = rollBack([node("a", { store: store(snapshot(5)) })]);
  expect([order.isRollback, savesPresent]).toEqual([undefined, false]);
});

test("a file outside the store is restored by a node that has it, and never taken for one in the store", () => {
  const from = `/home/me/${snapshot(5).name}`;
  const named = { size: 544, modifiedAt: 0, revision: 5, needsPassword: true };
  const a = live("a", { store: store(snapshot(5)), namedFailure: "no such file" });
  const { order, notes } = rollBack([a, live("b", { named }), live("c")], from);
  expect([order.outside, order.snapshot, order.nodes[0].name]).toEqual([from, undefined, "b"]);
  expect(notes).toEqual([expect.stringContaining("root password")]);
  expect(() => rollBack([a], from)).toThrow(/no agent can read .*\n {2}a: no such file/);
  const other = live("c", { named: { ...named, revision: 6 } });
  expect(() => rollBack([a, live("b", { named }), other], from)).toThrow(
    "not the same file on b, c",
  );
});

test("what a rollback gave up is taken only by name", () => {
  const [target, present] = [snapshot(5, earlier), snapshot(9, earlier)];
  const view = { lineage: [{ ...earlier, recoveryId: "1", rolledBackTo: target.name }] };
  const old = dir(2, 12, { clusterId: "c1", lifeId: lifeId(1) });
  for (const holder of [node("a", { store: store(target, present) }), node("a", { dir: old })])
    expect(() => plan([holder], { view })).toThrow(
      `--from ${target.name}: the snapshot that the cluster was`,
    );
  const holders = [node("a", { store: store(target, present, snapshot(3)) })];
  expect(plan(holders, { view }).source.name).toBe(snapshot(3).name);
  expect(plan(holders, { view, from: present.name }).source.name).toBe(present.name);
});

test("no source of a cluster that has had two logs is chosen, until a recovered one has any", () => {
  const [undone, since] = [snapshot(590, { term: 6, at: 1 }), snapshot(90, { term: 4, at: 2 })];
  const holders = [node("a", { dir: dir(4, 95), store: store(undone, since) })];
  expect(plan(holders).source.name).toBe(undone.name);
  const view = { forkedLifeIds: [lifeId(2)] };
  expect(() => plan(holders, { view })).toThrow(
    new RegExp(`Name the source:\n  --from a: .*\n  --from ${since.name}: `),
  );
  expect(plan(holders, { view, from: "a" }).notes).toEqual([
    expect.stringContaining("need not be newer"),
  ]);

  const recovered = { forkedLifeIds: [lifeId(1)], lineage: [{ ...earlier, recoveryId: "1" }] };
  const old = snapshot(59, earlier);
  expect(() => plan([node("a", { store: store(old) })], { view: recovered })).toThrow("gone back");
  expect(plan([node("a", { store: store(old, since) })], { view: recovered }).source.name).toBe(
    since.name,
  );
});

test("nor is a snapshot from before an adoption that no member has reached since", () => {
  const formerLife = lifeId(1, "b");
  const undone = snapshot(590, { term: 6, at: 1, lifeId: formerLife });
  const since = snapshot(90, { term: 4, at: 2 });
  const holders = [node("a", { store: store(undone, since) })];
  const planWith = (...marks) =>
    plan(holders, { view: { isAdopted: true, adoptedLifeIds: [formerLife], marks } });
  for (const [term, index] of [
    [4, 95],
    [4, 900],
    [9, 95],
  ])
    expect(() => planWith({ term, index })).toThrow(`--from ${since.name}: `);
  expect(planWith({ term: 6, index: 580 }, { term: 6, index: 590 }).source.name).toBe(undone.name);
  expect(planWith().source.name).toBe(undone.name);
});

test("a new token takes no snapshot unasked that lacks an earlier term's writes, or is one machine's own", () => {
  const view = { clusterId: null, clusterLifeId: lifeId(1, "e") };
  const [undone, since] = [snapshot(23, { term: 5 }), snapshot(44, { term: 3 })];
  expect(() => plan([node("a", { store: store(undone, since) })], { view })).toThrow(
    new RegExp(`gone back.*--from ${since.name}: `, "s"),
  );
  const own = { ...store(since), location: "/var/lib/muster-etcd-snapshots" };
  const holders = [node("a", { store: own })];
  expect(() => plan(holders, { view })).toThrow(
    new RegExp(`another may have newer ones.*--from ${since.name}: `, "s"),
  );
  expect(plan(holders, { view, from: since.name }).source.name).toBe(since.name);
  expect(plan(holders).source.name).toBe(since.name);
  expect(plan([node("a", { store: store(since) })], { view }).source.name).toBe(since.name);
});

test("an old copy that ran unnoticed does not outrank the writes that it lacks", () => {
  const real = snapshot(33, { at: 1 });
  for (const holder of [
    node("a", { store: store(real, snapshot(13, { term: 3, at: 2 })) }),
    node("a", { store: store(real), dir: dir(3, 13) }),
  ])
    expect(() => plan([holder])).toThrow(`--from ${real.name}: `);
  const sameWrites = snapshot(32, { term: 3, revision: 33 });
  expect(plan([node("a", { store: store(real, sameWrites) })]).source.name).toBe(sameWrites.name);
});

test("nor does it outrank a dir that has committed more, though it does one that has only logged more", () => {
  for (const copy of [{ dir: dir(3, 13) }, { store: store(snapshot(13, { term: 3 })) }]) {
    const beside = (commit) => [node("real", { dir: dir(2, 90, { commit }) }), node("copy", copy)];
    expect(() => plan(beside(14))).toThrow("--from real: a data dir");
    expect(plan(beside(13)).source.holder.name).toBe("copy");
  }
});
