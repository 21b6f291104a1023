import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { EmptyWatch } from "../../src/agent/observe/empty-watch.ts";
import { scratchDir } from "../support/scratch.ts";

const nothing = { hasStore: false, hasDataNearby: false };

test.for([
  ["a new volume", "lost+found/x", undefined, nothing],
  ["a snapshot in the default folder", "muster-data-snapshots/any.db", undefined, undefined],
  ["the same beside another store", "muster-data-snapshots/any.db", "store", undefined],
  ["a snapshot in its store", "store/any.db", "store", undefined],
  ["a store that cannot be listed", "store", "store", undefined],
  ["a store that may not be mounted", "x", "store", { ...nothing, hasStore: true }],
  ["wiped data", "data/muster-wiped-1/member/x", undefined, { ...nothing, hasDataNearby: true }],
  ...["member", "default.etcd/member", "data/data/member"].map((path) => [
    ...[`a member at ${path}`, `${path}/snap/db`, undefined],
    { ...nothing, hasDataNearby: true },
  ]),
])("what a node without data makes of %s", async ([, file, store, found]) => {
  const volume = scratchDir();
  mkdirSync(dirname(join(volume, file)), { recursive: true });
  writeFileSync(join(volume, file), "x");
  const watch = new EmptyWatch();
  const snapshots = store && { location: join(volume, store) };
  await watch.look({ dataDir: join(volume, "data"), deadAfter: 3000, snapshots });
  expect(watch.found).toEqual(found);
});
