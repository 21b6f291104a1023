import { join } from "node:path";
import { status as grpcStatus } from "@grpc/grpc-js";
import { expect, test } from "vitest";
import { settle } from "../../src/cluster/settle.ts";
import { weightOf } from "../../src/discovery/bounds.ts";
import { hashKey } from "../../src/discovery/keys.ts";
import { limits, listBytes } from "../../src/discovery/limits.ts";
import { backUp, restore } from "../../src/store/backup.ts";
import { readMigrations } from "../../src/store/migrations.ts";
import { openStore } from "../../src/store/open.ts";
import { migratePostgres } from "../../src/store/postgres/migrate.ts";
import { withClient } from "../../src/store/postgres/pool.ts";
import { openSqliteFile } from "../../src/store/sqlite/file.ts";
import { adminKey, apiAs, call, peer, tokenAt } from "../support/client.ts";
import { emptyDatabase } from "../support/database.ts";
import { deadAfter, madeUpCluster } from "../support/fleet.ts";
import { grpcClient } from "../support/grpc.ts";
import { heaviestToken, junkNode, largestCluster, listOf } from "../support/heavy-tokens.ts";
import { scratchDir } from "../support/scratch.ts";
import { policy, startService } from "../support/service.ts";

const now = Date.UTC(2030, 0, 1);
// JSON spells each of these in six bytes, so a few requests fill a limit.
const junk = (length) => "\u0001".repeat(length);
const putNote = (token, key, value = junk(limits.valueBytes)) => token.put({ id: key, value });
const names = (nodes) => nodes.map(({ name }) => name);
const nodeOf = (name) => ({ name, peerUrls: [peer(name, "").peerUrl] });

async function setUp(size = 3) {
  const service = await startService();
  const token = await service.newToken(size);
  return {
    ...{ service, token },
    stored: async () => (await service.stored(token)).token,
    storedCluster: async () => (await service.stored(token)).cluster,
    plant: (change) => service.plant(token, (current) => ({ token: change(current.token) })),
    plantCluster: (change) =>
      service.plant(token, (current) => ({ cluster: change(current.cluster) })),
  };
}

test("hidden keys are refused beyond their limit, with nothing lost, and keep no node out", async () => {
  const { token, stored } = await setUp();
  for (let count = 0; count < 10; count++) await putNote(token, `_${count}`);
  const answer = await putNote(token, "_new");
  expect([answer.status, answer.body.errorCode]).toEqual([400, 209]);
  expect(answer.body.cause).toMatch(/hidden keys .* at most 256 KiB together: delete some/);
  expect((await stored()).entries).toHaveLength(10);
  await madeUpCluster(token);
  expect((await token.show()).health.status).toBe("healthy");
  await token.remove({ id: "_0" });
  expect((await putNote(token, "_new")).status).toBe(201);
});

test("the greatest number of hidden keys keeps no founder out", async () => {
  const { token, plant } = await setUp();
  await putNote(token, "_", "");
  await plant(({ entries: [note] }) => ({
    entries: listOf(limits.entriesPerToken, (place) => ({ ...note, key: `_${place}` })),
  }));
  expect((await putNote(token, "_more", "")).status).toBe(400);
  await token.fill("a", "b", "c");
  expect((await token.show()).state).toBe("complete");
});

test("members beyond their limit are refused in every protocol, and an agent's heartbeat still counts", async () => {
  const { service, token, plant, stored } = await setUp(255);
  await token.register("a");
  await plant(({ entries: [entry] }) => ({
    entries: [{ ...entry, seed: undefined, action: "set", source: "x".repeat(listBytes.members) }],
  }));
  const before = await stored();
  const why = "the entries of a token's members may take at most 352 KiB";
  expect((await token.register("b")).body.cause).toContain(why);
  const { id, value } = peer("b", `/_etcd/registry/${token.name}`);
  expect(
    await grpcClient(service.grpcEndpoint).put(
      `/_etcd/registry/${token.name}/members/${id}`,
      value,
    ),
  ).toMatchObject({ code: grpcStatus.RESOURCE_EXHAUSTED, details: expect.stringContaining(why) });
  expect(await stored()).toEqual(before);
  const { body } = await token.order("heartbeat", {
    ...{ ...nodeOf("b"), clientUrls: [], activity: "register", detail: "" },
    ...{ deadAfter: 1000, isRunning: false, register: token.url },
  });
  expect(body).toMatchObject({ refusal: expect.stringContaining(why), agents: [{ name: "b" }] });
  expect(body.members).toHaveLength(1);
});

test("a roster beyond its limit is refused, and the last one stays", async () => {
  const { token } = await setUp();
  const cluster = await madeUpCluster(token);
  const { clusterId } = cluster;
  const members = listOf(8, (place) => ({ ...junkNode(place), id: "f", isLearner: false }));
  const report = { clusterId, members, raftIndex: 9 };
  await expect(cluster.beat("a", { cluster: report })).rejects.toThrow("at most 352 KiB");
  expect((await token.order("adopt", report)).body).toMatchObject({
    status: 409,
    code: "too-many-entries",
  });
  expect(names((await token.show()).roster.members)).toEqual(["a", "b", "c"]);
});

test("an import skips a token that is beyond a limit, and takes the others", async () => {
  const { origin } = await startService();
  // A seed is stored with each entry whose id derives from it.
  const seed = `http://old.example/${"x".repeat(900)}`;
  const tokenOf = (path, count) => ({
    ...{ path, size: "1", protocol: "v2", seeds: [seed] },
    entries: listOf(count, (place) => {
      const { id, value } = peer(`n${place}`, seed);
      return { key: id, value, index: place + 2 };
    }),
  });
  const { body } = await apiAs(origin, adminKey).send("POST", "/imports", {
    tokens: [tokenOf("/heavy", 300), tokenOf("/light", 1)],
  });
  expect(body.results).toMatchObject([
    { outcome: "skipped", detail: expect.stringContaining("at most 256 KiB") },
    { outcome: "imported" },
  ]);
});

test("old versions go beyond their limit, and only a watch from before them is told to read again", async () => {
  const { token, stored } = await setUp();
  const indexes = [];
  for (let count = 0; count < 6; count++)
    indexes.push((await putNote(token, "_note")).body.node.modifiedIndex);
  expect((await stored()).past.map(({ revision }) => revision)).toEqual(indexes.slice(3, 5));
  const watch = async (from) => (await call(`${token.url}/_note?wait=true&waitIndex=${from}`)).body;
  expect((await watch(indexes[2])).errorCode).toBe(401);
  expect((await watch(indexes[3])).node.modifiedIndex).toBe(indexes[3]);
});

test("a crowd of light agents keeps no newcomer out, and displaces no member's", async () => {
  const { service, token, plantCluster, storedCluster } = await setUp();
  const cluster = await madeUpCluster(token);
  await service.pass(1000);
  await plantCluster(({ agents }) => ({
    agents: [
      ...agents,
      ...listOf(508, (place) => ({
        ...{ ...nodeOf(`n${place}`), clientUrls: [], activity: "", detail: "" },
        ...{ seenAt: now + 1 + place, runningAt: null, deadAfter: 2 ** 31 },
      })),
    ],
  }));
  await cluster.standBy("x");
  await cluster.standBy("y");
  const { agents } = await storedCluster();
  expect(weightOf(agents.filter(({ memberId }) => !memberId))).toBeLessThanOrEqual(
    listBytes.rest + 2,
  );
  expect(names(agents)).toEqual(expect.arrayContaining(["a", "b", "c", "x", "y", "n507"]));
  expect(names(agents)).not.toContain("n0");
});

test("members' heartbeats are refused beyond their limit, and none is evicted", async () => {
  const { token, storedCluster } = await setUp(15);
  const members = listOf(15, (place) => `n${place}`);
  const cluster = await madeUpCluster(token, members);
  const { clientUrls } = junkNode(0);
  const heavy = { clientUrls, crash: junk(1024), failure: junk(1024), obstacle: junk(1024) };
  const refusals = [];
  for (const name of members)
    await cluster.beat(name, heavy).catch(({ message }) => refusals.push(message));
  expect(refusals).toEqual(listOf(3, () => expect.stringContaining("at most 512 KiB")));
  await cluster.beatAll();
  expect((await storedCluster()).agents).toHaveLength(15);
  expect((await cluster.health()).status).toBe("healthy");
});

test("a cluster whose heartbeats are at their limit is still reviewed, and takes orders", async () => {
  const { service, token, plantCluster, storedCluster } = await setUp();
  await madeUpCluster(token);
  await plantCluster(({ agents }) => ({
    agents: agents.map((agent) => ({ ...agent, detail: "x".repeat(listBytes.agents / 3) })),
  }));
  await service.pass(60_000);
  expect((await token.order("pin")).status).toBe(200);
  expect((await storedCluster()).agents.map(({ repeat }) => repeat.missedAt)).toEqual([
    now,
    now,
    now,
  ]);
});

test("with junk in every part, members are heard, and a recovery, a reset, a rotation and a deletion work", async () => {
  const { token, stored, storedCluster, plant, plantCluster } = await setUp();
  const cluster = await madeUpCluster(token);
  const heavy = heaviestToken("\u0001", 1 / 20);
  const { clientUrls, ...node } = junkNode(99);
  const askedAt = now;
  const addNotes = () =>
    plant(({ entries }) => ({ entries: [...entries, ...heavy.token.entries.slice(-10)] }));
  await addNotes();
  await plant(() => ({ timeline: heavy.token.timeline }));
  await plantCluster(({ agents }) => ({
    inquiries: [{ kind: "holdings", askedAt, answers: heavy.cluster.left.slice(0, 8) }],
    ...{ left: heavy.cluster.left.slice(0, 8), strays: heavy.cluster.strays },
    agents: [...agents, ...heavy.cluster.agents.slice(0, 10)].map((agent) => ({
      ...{ ...agent, seenAt: now, deadAfter },
      repeat: undefined,
    })),
  }));
  await token.order("leave", node);
  await cluster.beat("x", { ...node, clusterId: "f00", cluster: undefined });
  const crash = "x".repeat(1024);
  const leaderless = { isServing: false, cluster: undefined, vitals: { leaderId: null }, crash };
  for (const name of ["a", "b", "c"]) {
    await cluster.beat(name, leaderless);
    await token.order("inquiries/holdings/answers", { ...nodeOf(name), askedAt });
  }
  const parts = { ...(await stored()), ...(await storedCluster()) };
  for (const part of ["agents", "left", "strays", "timeline"])
    expect(weightOf(parts[part]), part).toBeLessThanOrEqual(listBytes.rest);
  for (const part of ["left", "strays", "timeline"])
    expect(weightOf(parts[part]), part).toBeGreaterThan(listBytes.rest / 2);
  const [{ answers }] = parts.inquiries;
  expect(weightOf(answers)).toBeLessThanOrEqual(listBytes.otherAnswers);
  expect(names(answers).slice(-3)).toEqual(["a", "b", "c"]);
  expect(names(parts.agents.filter((agent) => agent.crash === crash))).toEqual(["a", "b", "c"]);

  const id = "a".repeat(16);
  await token.order("recovery", { id, nodes: [nodeOf("a")], revisionFloor: 0 });
  for (const step of ["stopped", "restored", "serving"])
    await token.order("recovery/reports", { ...nodeOf("a"), id, step });
  expect((await token.show()).recovery.state).toBe("done");
  await addNotes();
  expect((await token.command("reset?force=true")).status).toBe(200);
  await addNotes();
  const successor = await token.rotate();
  expect((await successor.show()).lineage).toHaveLength(3);
  expect((await call(token.api, { method: "DELETE", key: token.key })).status).toBe(204);
});

test("a member's answer takes the place of a non-member's, and only the agent that was asked answers for a snapshot", async () => {
  const { token, plantCluster, storedCluster } = await setUp();
  await (await madeUpCluster(token)).beat("b", { snapshots: {} });
  await token.order("inquiries/holdings");
  await plantCluster(({ inquiries: [inquiry] }) => ({
    inquiries: [{ ...inquiry, answers: listOf(limits.answers, (place) => nodeOf(`n${place}`)) }],
  }));
  await token.order("inquiries/snapshot");
  const answer = async (kind, name) =>
    (await token.order(`inquiries/${kind}/answers`, { ...nodeOf(name), askedAt: now })).status;
  expect([await answer("holdings", "x"), await answer("holdings", "a")]).toEqual([409, 204]);
  await answer("snapshot", "a");
  await answer("snapshot", "b");
  const answersOf = async (wanted) =>
    names((await storedCluster()).inquiries.find(({ kind }) => kind === wanted).answers);
  expect((await answersOf("holdings")).slice(-2)).toEqual(["n30", "a"]);
  expect(await answersOf("snapshot")).toEqual(["b"]);
});

test("255 nodes with the longest names and four URLs are kept in full, and many resets lose no life's ids", async () => {
  const { service, token, plant, stored, storedCluster } = await setUp(255);
  const { token: parts, cluster, heartbeat } = largestCluster(await stored(), token.url);
  await service.plant(token, () => ({ token: parts, cluster }));
  const whole = await service.stored(token);
  const settled = settle(whole, undefined, { now, policy });
  expect(settled.cluster).toMatchObject(whole.cluster);
  expect({ ...settled.token, timeline: [] }).toEqual({ ...whole.token, timeline: [] });

  const { status, body } = await token.order("heartbeat", heartbeat);
  expect([status, body.health.votersUp]).toEqual([200, 255]);
  expect((await storedCluster()).agents).toHaveLength(255);
  const lifeIds = [];
  for (let count = 0; count < 2; count++) {
    const { entries, founding } = parts;
    if (count > 0) await plant(() => ({ entries, founding }));
    lifeIds.unshift((await token.order("reset", { force: true })).body.lineage[0].lifeId);
  }
  // A start that was given up must not displace the names of the last cluster.
  await plant(() => ({ entries: parts.entries.slice(1) }));
  await token.command("reset");
  const { lineage } = await token.show();
  expect(lineage.slice(0, 5).map(({ members }) => members.length)).toEqual([0, 255, 0, 0, 0]);
  expect(lineage).toHaveLength(limits.ancestors);
  expect(lineage.slice(1, 3)).toMatchObject(
    lifeIds.map((lifeId) => ({ lifeId, clusterId: parts.founding.clusterId })),
  );
});

async function databaseOfFormat1(token) {
  const db = await emptyDatabase();
  const row = [token.name, "complete", 0, now, now, JSON.stringify(token)];
  const columns = "name, state, pinned, used_at, changed_at, document";
  if (process.env.TEST_DATABASE === "postgres") {
    await migratePostgres(db, readMigrations("postgres").slice(0, 1));
    const insert = `INSERT INTO muster_tokens (${columns}, revision) VALUES ($1, $2, $3, $4, $5, $6, $7)`;
    await withClient(db, (client) => client.query(insert, [...row, token.revision]));
  } else {
    const file = openSqliteFile(db, readMigrations("sqlite").slice(0, 1));
    file.db.prepare(`INSERT INTO tokens (${columns}) VALUES (?, ?, ?, ?, ?, ?)`).run(row);
    file.close();
  }
  return db;
}

test("what a release stored beyond the limits opens whole, is backed up and restored, shrinks and is reset", async () => {
  const { id, lifeId, ...heavy } = heaviestToken("x", 1 / 8).token;
  const { entries, past, founding, ancestors } = heavy;
  const old = {
    ...{ ...heavy, name: id, keyHash: hashKey("k"), size: 3, revision: 5000, timeline: [] },
    ancestors: ancestors.map(({ token, ...life }) => ({ ...life, name: token })),
  };
  const [backup, db] = [join(scratchDir(), "backup"), await emptyDatabase()];
  const released = await databaseOfFormat1(old);
  await (await openStore(released)).close();
  await backUp(released, backup);
  await restore(backup, db);
  const { origin, store } = await startService({ db });
  const token = tokenAt(`${origin}/${old.name}`, "k");
  expect((await token.order("rekey")).status).toBe(200);
  expect((await store.get(id)).token).toMatchObject({ entries, past, founding, ancestors });

  const { key } = entries.at(-1);
  expect((await putNote(token, "_new", "")).status).toBe(400);
  expect((await putNote(token, key, "less")).status).toBe(200);
  expect((await token.remove({ id: key })).status).toBe(200);
  expect((await store.get(id)).token.entries).toEqual(entries.slice(0, -1));
  const { body } = await apiAs(origin, adminKey).order(token, "reset", { force: true });
  expect(body.lineage.slice(1)).toMatchObject(ancestors.map(({ clusterId }) => ({ clusterId })));
  expect(weightOf(await store.get(id))).toBeLessThan(240 * 1024);
});
