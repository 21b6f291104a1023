import { join } from "node:path";
import { expect } from "vitest";
import { emptyDatabase } from "../support/database.ts";
import { muster } from "../support/muster.ts";
import { testWith } from "../support/programs.ts";
import { folderStore, recoverable } from "../support/recovery.ts";
import { scratchDir } from "../support/scratch.ts";

const test = testWith("etcd-3.7");
const succeeds = async (...args) => expect(await muster(args)).toMatchObject({ code: 0 });

test("a service that is restored from before a recovery learns of it, and the next recovery loses nothing", {
  timeout: 300_000,
}, async () => {
  const scene = await recoverable("3.7", { store: folderStore() });
  const { service, token } = scene;
  const [n1, n2, n3, n4, n5] = scene.nodes;
  const backup = join(scratchDir(), "backup.db");
  const restoreService = async (meanwhile = async () => {}) => {
    await service.process.kill();
    await meanwhile();
    service.db = await emptyDatabase();
    await succeeds("restore", backup, "--db", service.db);
    await service.start();
  };
  await n1.ctlEventually("put", "k/1", "before the backup");
  await scene.snapshot("save");
  await succeeds("backup", backup, "--db", service.db);

  await scene.kill(n2, n3);
  scene.run(n4, n5);
  await scene.heard(n4, n5);
  await n1.process.logged(/"no-quorum"/);
  await scene.mustRecover("--yes");
  const clusterId = await scene.expectRecovered([n1, n4, n5], ["k/1"]);
  const { lifeId } = await token.show();
  await n1.ctlEventually("put", "k/2", "after the recovery");

  await restoreService();
  await expect.poll(token.show).toMatchObject({ clusterId, lifeId, health: { status: "healthy" } });

  // Now only a member that joined later is left to tell, and it has no quorum.
  await n1.ctlEventually("put", "k/3", "after the restore");
  await n5.ctlEventually("get", "k/3");
  await restoreService(() => scene.kill(n1, n4));
  await scene.heard(n5);
  await n5.process.logged(/"no-quorum"/);
  expect(await scene.mustRecover("--yes")).toContain("the data dir of n5");
  await scene.expectRecovered([n5], ["k/1", "k/2", "k/3"]);
});
