import { once } from "node:events";
import { connect } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openStore } from "../../src/store/open.ts";
import { adminKey, apiAs, call } from "../support/client.ts";
import { emptyDatabase } from "../support/database.ts";
import { largestCluster, listOf } from "../support/heavy-tokens.ts";
import { cli, serve } from "../support/muster.ts";
import { run } from "../support/processes.ts";
import { scratchDir } from "../support/scratch.ts";
import { recordsOf } from "../support/service.ts";

const count = 100;
const smallHeap = ["--max-old-space-size=256", cli];

test("a heap of 256 MB serves and copies a hundred of the heaviest tokens", async () => {
  const db = await emptyDatabase();
  const store = await openStore(db);
  const ids = listOf(count, (place) => place.toString(16).padStart(4, "0").padEnd(32, "a"));
  const { token, cluster } = largestCluster({ id: "t" }, "seed");
  // Its hosts are too long to be real, and would be masked.
  const agents = cluster.agents.map((agent) => ({ ...agent, metricsUrl: "http://m:2381" }));
  for (const id of ids) {
    const blank = recordsOf(id, { size: 255, ...token }, Date.now());
    const labels = Object.fromEntries(listOf(16, (place) => [`key${place}`, "v".repeat(60)]));
    // Every one is due for a review, and is from a clock that was ahead.
    const review = { status: "healthy", dueAt: 0, deadIds: [] };
    const records = {
      token: blank.token,
      cluster: { ...blank.cluster, ...cluster, agents, review, hadAgents: true },
      tags: { labels, name: `name${id.slice(0, 4)}`, owner: "team" },
    };
    await store.update(id, () => ({ records }));
  }
  await store.close();
  const service = await serve([], { db, command: [process.execPath, ...smallHeap] });
  const admin = apiAs(service.origin, adminKey);

  const lists = ["/api/v1/tokens?limit=200", "/metrics/clusters", "/api/v1/prometheus"];
  for (const path of [...lists, ...lists, ...ids.map((id) => `/api/v1/tokens/${id}`)]) {
    const neverReads = connect(service.port, "127.0.0.1").on("error", () => {});
    onTestFinished(() => neverReads.destroy());
    await once(neverReads.pause(), "connect");
    neverReads.write(
      `GET ${path} HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer ${adminKey}\r\n\r\n`,
    );
  }
  async function listAll(query) {
    const found = [];
    for (let cursor = ""; cursor !== undefined; ) {
      const { tokens, next } = await admin.get(`/tokens?limit=200&${query}${cursor}`);
      found.push(...tokens.map((each) => each.token));
      cursor = next ? `&cursor=${next}` : undefined;
    }
    return found.sort();
  }
  const [listed, searched, metrics, targets] = await Promise.all([
    listAll(""),
    listAll("search=name"),
    call(`${service.origin}/metrics/clusters`, { key: adminKey }),
    admin.get("/prometheus"),
  ]);
  expect([listed, searched]).toEqual([ids, ids]);
  expect(metrics.text.match(/^muster_cluster_voters\{.* 255$/gm)).toHaveLength(count);
  expect(metrics.text.match(/^# TYPE muster_cluster_voters /gm)).toHaveLength(1);
  expect(targets).toHaveLength(count * 255);
  expect((await call(`${service.origin}/health`)).status).toBe(200);

  const file = join(scratchDir(), "backup.db");
  for (const words of [
    ["backup", file, "--db", db],
    ["restore", file, "--db", await emptyDatabase()],
  ])
    expect(await run(process.execPath, [...smallHeap, ...words])).toMatchObject({ code: 0 });
}, 1_800_000);
