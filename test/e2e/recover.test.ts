import { expect } from "vitest";
import { decides } from "../support/agents.ts";
import { testWith, versionsOr } from "../support/programs.ts";
import { foldersIn, recoverable, revisionOf } from "../support/recovery.ts";
import { startS3 } from "../support/s3.ts";

const test = testWith("etcd-3.4", "etcd-3.7", "minio", "openssl");

test.for(versionsOr("3.4"))(
  "etcd %s with client certificates comes back from a survivor, and then from a snapshot in S3",
  { timeout: 300_000 },
  async (version) => {
    const store = await startS3();
    const scene = await recoverable(version, { store, isTls: true, spares: 5 });
    const { token, nodes } = scene;
    const [n1, n2, n3, n4, n5, ...fresh] = nodes;
    const timedRecovery = async () => {
      const [startedAt, command] = [performance.now(), scene.startRecover("--yes")];
      await command.logged(/takes writes|^muster: /m);
      console.log(`${version}: writes after ${Math.round(performance.now() - startedAt)} ms`);
      expect(await command.exited, command.log).toBe(0);
      return command.stdout;
    };
    await n1.ctlEventually("put", "k/1", "saved");
    await scene.snapshot("save");
    expect(await scene.recover("--yes")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("has a leader"),
    });

    const firstId = (await token.show()).clusterId;
    await n1.ctlEventually("put", "k/2", "only on the survivor");
    const firstRevision = await revisionOf(n1);
    await scene.kill(n2, n3);
    scene.run(n4, n5);
    await scene.heard(n4, n5);
    await n1.process.logged(/"no-quorum".*muster recover/);
    expect(await timedRecovery()).toContain("Source: the data dir of n1");
    const secondId = await scene.expectRecovered([n1, n4, n5], ["k/1", "k/2"]);
    expect(secondId).not.toBe(firstId);
    expect(foldersIn(n1, "muster-")).toEqual([expect.stringMatching(/^muster-wiped-/)]);
    const canBump = version === "3.7";
    if (canBump) expect(await revisionOf(n1)).toBeGreaterThan(firstRevision + 1e9);

    scene.run(n2);
    await decides(n2, "refuse");
    await n1.ctlEventually("put", "k/3", "saved");
    const saved = await scene.snapshot("save");
    await n1.ctlEventually("put", "k/4", "lost");
    const secondRevision = await revisionOf(n1);
    await scene.kill(n1, n4, n5);
    scene.run(...fresh);
    await scene.heard(...fresh);
    expect(await timedRecovery()).toContain(`Every write after revision ${saved.revision}`);
    const thirdId = await scene.expectRecovered(fresh, ["k/1", "k/2", "k/3"]);
    expect([firstId, secondId]).not.toContain(thirdId);
    if (canBump) expect(await revisionOf(fresh[0])).toBeGreaterThan(secondRevision);
    await expect.poll(async () => (await token.show()).health.status).toBe("healthy");
  },
);
