import Database from "better-sqlite3";
import { expect, onTestFinished, test, vi } from "vitest";
import { openStore } from "../../src/store/open.ts";
import { emptyDatabase } from "../support/database.ts";
import { recordsOf } from "../support/service.ts";

test("each token's pulses are saved in its own agents' time", async () => {
  const path = await emptyDatabase("sqlite");
  const store = await openStore(path);
  const reader = new Database(path, { readonly: true });
  vi.useFakeTimers({ toFake: ["setTimeout"] });
  onTestFinished(async () => {
    vi.useRealTimers();
    reader.close();
    await store.close();
  });
  for (const [name, deadAfter] of Object.entries({ quick: 2000, slow: 300_000 })) {
    const { token, cluster, tags } = recordsOf(name);
    const agents = [{ name, peerUrls: [], seenAt: 1, deadAfter, repeat: { fingerprint: name } }];
    const unchanged = { stamp: "a", from: 0, until: 9 };
    await store.update(name, () => ({
      records: { token, tags, cluster: { ...cluster, agents, unchanged } },
    }));
    await store.takePulse(name, {
      fingerprint: name,
      at: 2,
      markIndex: 7,
      raftIndex: 0,
      dbSize: 0,
    });
  }
  async function savedMarksAfter(time) {
    await vi.advanceTimersByTimeAsync(time);
    await store.check();
    return reader.prepare("SELECT mark_index FROM pulses ORDER BY token").pluck().all();
  }
  expect(await savedMarksAfter(1500)).toEqual([7, 0]);
  expect(await savedMarksAfter(23_500)).toEqual([7, 7]);
});
