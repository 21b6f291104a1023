import { expect, onTestFinished } from "vitest";
import { openStore } from "../../src/store/open.ts";
import { withClient } from "../../src/store/postgres/pool.ts";
import { gatherPulses } from "../../src/store/postgres/pulses.ts";
import { emptyDatabase } from "../support/database.ts";
import { testWith } from "../support/programs.ts";
import { recordsOf } from "../support/service.ts";

testWith("postgres")(
  "a pulse waits for no sync, and the next write on its connection does",
  async () => {
    const db = await emptyDatabase("postgres");
    const store = await openStore(db);
    onTestFinished(() => store.close());
    const { token, cluster, tags } = recordsOf("a");
    const agents = [
      { name: "a", peerUrls: [], seenAt: 1, deadAfter: 9, repeat: { fingerprint: "a" } },
    ];
    const unchanged = { stamp: "known", from: 0, until: 9 };
    await store.update("a", () => ({
      records: { token, tags, cluster: { ...cluster, agents, unchanged } },
    }));
    await withClient(db, async (client) => {
      const query = async (text, values?) => (await client.query(text, values)).rows;
      const setting = async () => (await query("SHOW synchronous_commit"))[0].synchronous_commit;
      const pulse = { fingerprint: "a", at: 2, markIndex: 0, raftIndex: 0, dbSize: 0 };
      await query("SET synchronous_commit = on");
      await query("BEGIN");
      expect(await gatherPulses(query)("a", pulse)).toBe("known");
      expect(await setting()).toBe("off");
      await query("COMMIT");
      expect(await setting()).toBe("on");
    });
  },
);
