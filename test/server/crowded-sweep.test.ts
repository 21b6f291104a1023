import { expect, test } from "vitest";
import { noCluster } from "../../src/cluster/cluster.ts";
import { createToken } from "../../src/discovery/token.ts";
import { sweepCrowded } from "../../src/fleet/room.ts";

test("a crowded room takes a pinned token only once this service has seen it unused for long", () => {
  const records = {
    token: { ...createToken({ id: "t", minted: true, size: 3, keyHash: "" }, 0), pinned: true },
    cluster: noCluster,
    tags: { labels: {}, stranger: { source: "192.0.2.1" } },
  };
  const sweep = (clockSetAt) =>
    sweepCrowded(records, { now: 10_000, policy: { minAge: 1000 }, clockSetAt });
  expect(sweep(9001)).toEqual({});
  expect(sweep(9000)).toEqual({ token: null });
});
