import { expect, test } from "vitest";
import { allMetrics, madeUpCluster, tick } from "../support/fleet.ts";
import { startService } from "../support/service.ts";
import { hour } from "../support/wrong-clock.ts";

const start = Date.UTC(2030, 0, 1);
const iso = (at) => new Date(at).toISOString();

test.for([0, 5 * hour, -5 * hour])(
  "the last snapshot is dated by the service when its node's clock is %d ms ahead",
  async (lead) => {
    const service = await startService();
    const cluster = await madeUpCluster(await service.newToken(3));
    const last = { at: start - tick + lead, revision: 7 };
    await cluster.beat("c", { snapshots: { last: { at: start + 9 * hour, revision: 6 } } });
    await cluster.beat("a", { snapshots: { last, age: tick } });
    await service.pass(tick);
    // Only a pulse is answered with a stamp.
    expect(await cluster.beat("a", { snapshots: { last, age: 2 * tick } })).toHaveProperty("stamp");
    // Another agent has found it in the store, and its own has restarted.
    for (const name of ["b", "a"]) await cluster.beat(name, { snapshots: { last } });
    expect((await cluster.health()).snapshot).toEqual({ at: iso(start - tick), revision: 7 });
    expect(await allMetrics(service.origin)).toMatch(
      new RegExp(`snapshot_timestamp_seconds.* ${(start - tick) / 1000}\n`),
    );
  },
);
