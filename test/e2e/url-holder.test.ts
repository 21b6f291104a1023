import { once } from "node:events";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished } from "vitest";
import { agentCluster, decides, rosterIs, startAgent } from "../support/agents.ts";
import { call } from "../support/client.ts";
import { root, serve } from "../support/muster.ts";
import { until } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { folderStore, recoverable } from "../support/recovery.ts";
import { dryRun, movePeerUrl } from "../support/scenes.ts";
import { freePort, scratchDir } from "../support/scratch.ts";

// One test for each row of the table in docs/security.md, under the row's own first words.

const post = (token, route, json) => call(`${token.api}/${route}`, { method: "POST", json });
const peerOf = ({ name, peerUrl }) => ({ name, peerUrls: [peerUrl] });
const beatAs = (token, node, changes) =>
  post(token, "heartbeat", {
    ...peerOf(node),
    clientUrls: [],
    activity: "supervise",
    detail: "",
    deadAfter: 3000,
    isRunning: true,
    ...changes,
  });
const changes = /"decision":"(replace|remove|add-learner|stop|archive|refuse|left)"/;

/** Repeats a request for some seconds, faster than real heartbeats come. */
async function keepUp(seconds, send) {
  for (const end = Date.now() + seconds * 1000; Date.now() < end; await sleep(100)) await send();
}

async function highMarkFor(token, node) {
  const { memberId } = await node.cluster();
  return () =>
    beatAs(token, node, { memberId, mark: { term: 99, index: 1e9, secret: "a guessed secret!" } });
}

const rows = {
  async "Read members"() {
    const { token, nodes } = await agentCluster("3.6", 1);
    const { secret } = JSON.parse(
      readFileSync(join(nodes[0].dataDir, "member/muster.json"), "utf8"),
    );
    await until(async () => (await token.show()).marks.length > 0, "a mark");
    const shown = JSON.stringify([
      await token.show(),
      await token.timeline(),
      await token.diagnosis(),
    ]);
    expect(shown).toContain(nodes[0].peerUrl);
    for (const hidden of [secret, token.key, "written/"]) expect(shown).not.toContain(hidden);
  },
  async "Register or delete entries"() {
    const token = await (await serve()).newToken(2);
    await token.register("a");
    await token.remove("a");
    await token.fill("b", "c");
    expect((await token.show()).founders).toMatchObject([{ name: "b" }, { name: "c" }]);
    for (const name of ["b", "c"]) await token.remove(name);
    expect(await token.show()).toMatchObject({ state: "unused", life: 2 });
  },
  async "Hold the lease or drain"() {
    const { token, nodes, run } = await agentCluster("3.6", 1, 2);
    await post(token, "lease", { holder: "stranger", duration: 60_000 });
    await token.order("resize", { size: 2 });
    await run(nodes[1])[0].logged(/stranger is changing the membership/);
    await post(token, "drain", { name: "n1", duration: 60_000 });
    await post(token, "lease", { holder: "stranger", duration: 0 });
    await nodes[1].process.logged(/n1 is drained/);
    expect((await nodes[0].cluster()).members).toHaveLength(1);
    await post(token, "drain", { name: "n1", duration: 0 });
    await rosterIs(token, nodes);
  },
  async "Mark nodes as left"() {
    const { token, nodes, run, expectWhole } = await agentCluster("3.6", 1, 3);
    for (const node of nodes.slice(0, 2)) await post(token, "leave", peerOf(node));
    expect(await run(nodes[1])[0].exited).toBe(0);
    run(nodes[2]);
    await expectWhole([nodes[0], nodes[2]]);
  },
  async "Fake heartbeats that keep a dead member"() {
    const { token, nodes, run } = await agentCluster("3.6", 3, 4);
    await nodes[2].kill();
    run(nodes[3]);
    await keepUp(7, () => beatAs(token, nodes[2], { isServing: true }));
    expect(nodes[3].process.stdout).not.toMatch(changes);
    await decides(nodes[3], "replace");
  },
  async "Fake heartbeats and the roster"() {
    const { token, nodes, run, expectWhole } = await agentCluster("3.6", 3, 4);
    run(nodes[3]);
    await decides(nodes[3], "stand-by");
    const { clusterId } = await token.show();
    const nowhere = [`http://127.0.0.1:${await freePort()}`];
    const members = [
      { id: "f", name: "fake", peerUrls: nowhere, clientUrls: nowhere, isLearner: false },
    ];
    const fake = {
      isRunning: false,
      isServing: false,
      deadAfter: 1,
      cluster: { clusterId, members, raftIndex: 1e9 },
    };
    await keepUp(6, () => Promise.all(nodes.slice(0, 3).map((node) => beatAs(token, node, fake))));
    expect((await token.show()).roster.members).toMatchObject([{ name: "fake" }]);
    for (const node of nodes) expect(node.process.stdout).not.toMatch(changes);
    await expectWhole(nodes.slice(0, 3));
  },
  async "Fake a member's new address"() {
    const { token, nodes, run } = await agentCluster("3.6", 2);
    await until(async () => (await token.show()).marks.length === 2, "both marks");
    const { clusterId, memberId, members } = await nodes[1].cluster();
    const asked = [];
    const listed = members.map(
      ({ id, name, peerUrls }) =>
        `{"id":${BigInt(`0x${id}`)},"name":"${name}","peerURLs":["${peerUrls}"]}`,
    );
    const impostor = createServer(({ url, method }, response) => {
      asked.push(method);
      const refusal = url.endsWith(memberId) ? "sender not found" : "to field mismatch";
      response.setHeader("X-Etcd-Cluster-ID", clusterId);
      response.end(url === "/members" ? `[${listed}]` : refusal);
    }).listen(await freePort(), "127.0.0.1");
    onTestFinished(() => impostor.close().closeAllConnections());
    await once(impostor, "listening");
    const faked = { name: "n2", peerUrl: `http://127.0.0.1:${impostor.address().port}` };

    for (const node of nodes) await node.kill();
    await movePeerUrl(nodes[0]);
    const [agent] = run(nodes[0]);
    const fake = () => beatAs(token, faked, { memberId, runId: "1", secret: "a guessed secret!" });
    await until(
      async () => (await fake()) && /It waits for n2/.test(agent.stdout),
      "its own proof",
    );
    await keepUp(4, fake);
    expect(agent.stdout).not.toContain('"decision":"readdress"');
    expect(new Set(asked)).toEqual(new Set(["GET"]));
  },
  async "Set a mark"() {
    const { token, nodes } = await agentCluster("3.6", 1);
    const [node] = nodes;
    await keepUp(1, await highMarkFor(token, node));
    await node.stop();
    expect(node.process.stdout).not.toMatch(changes);
    expect(await dryRun(node, token.url, "--on-stale", "archive")).toMatchObject({
      decision: "start",
    });
    rmSync(join(node.dataDir, "member/muster.json"));
    await startAgent(node, token.url, ["--on-stale", "archive"]).logged(/muster token rollback/);
    expect(readdirSync(node.dataDir)).toEqual(["member"]);
    await token.order("rollback");
    await decides(node, "supervise");
  },
  async "Ask for"() {
    const store = folderStore();
    const flags = ["--snapshot-keep", "3"];
    const { token, snapshot } = await recoverable("3.6", { size: 1, spares: 0, store, flags });
    const periodic = await until(async () =>
      (await store.names()).find((name) => name.endsWith(".db")),
    );
    for (let count = 0; count < 3; count++) await snapshot("save");
    expect(await store.names()).toEqual([
      periodic,
      ...Array(2).fill(expect.stringContaining("_asked")),
    ]);
    const { health, ...view } = await token.show();
    expect(health.nodeFlags).toContain(store.location);
    expect(JSON.stringify(view)).not.toContain(store.location);
    expect(await (await fetch(`${view.readUrl}/health`)).text()).not.toContain(store.location);
  },
  async "Fake holdings"() {
    const { token, nodes, expectWhole } = await agentCluster("3.6", 1);
    await post(token, "inquiries/holdings");
    const { askedAt } = (await token.show()).inquiries[0];
    const holdings = { version: "3.6", freeBytes: 1e12, canBump: true };
    const stranger = { name: "x", peerUrls: ["http://127.0.0.1:1"] };
    expect(
      (await post(token, "inquiries/holdings/answers", { ...stranger, askedAt, holdings })).status,
    ).toBe(204);
    for (const step of ["stopped", "restored", "serving"])
      await post(token, "recovery/reports", { ...peerOf(nodes[0]), id: "a".repeat(16), step });
    expect(await token.show()).toMatchObject({ life: 1, recovery: null });
    await expectWhole(nodes);
  },
  async "Nothing that needs the key"() {
    const { token } = await agentCluster("3.6", 1);
    const { roster, clusterId } = await token.show();
    const bodies = {
      resize: { size: 3 },
      adopt: { clusterId, members: roster.members, raftIndex: 1 },
      recovery: { id: "a".repeat(16), nodes: roster.members, revisionFloor: 0 },
      "inquiries/holdings": { outside: join(scratchDir(), "other.db") },
    };
    for (const verb of [
      "rotate",
      "reset",
      "resize",
      "adopt",
      "recovery",
      "inquiries/holdings",
      "rollback",
      "pin",
      "unpin",
    ])
      expect((await post(token, verb, bodies[verb])).status).toBe(401);
    expect((await call(token.api, { method: "DELETE" })).status).toBe(401);
    await token.remove({ id: roster.members[0].id });
    expect(await token.show()).toMatchObject({ state: "complete", life: 1, members: [] });
  },
};

for (const [row, check] of Object.entries(rows))
  testWith("etcd-3.6")(`the holder of a URL: ${row}`, check);

testWith()("every row of the table has a test", () => {
  const [, section] = readFileSync(join(root, "docs/security.md"), "utf8").split(
    /^### Without a secret$|^## How it works$/m,
  );
  const documented = section.match(/^\| .*/gm).slice(1);
  expect(
    documented.map((line) => Object.keys(rows).find((row) => line.startsWith(`| ${row}`))),
  ).toEqual(Object.keys(rows));
});
