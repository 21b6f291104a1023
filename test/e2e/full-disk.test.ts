import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { adminKey, apiAs, call, tokenAt } from "../support/client.ts";
import { madeUpCluster } from "../support/fleet.ts";
import { muster, musterWords, serve } from "../support/muster.ts";
import { start } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { scratchDir } from "../support/scratch.ts";

/** The service on a disk of 8 MiB, which only its own mount namespace has. */
async function serveOnSmallDisk() {
  const folder = scratchDir();
  const script = `mount -t tmpfs -o size=8m none "$0" && echo mounted && exec sleep 300`;
  const holder = start("unshare", ["--mount", "sh", "-c", script, folder]);
  await holder.logged(/mounted/);
  const command = ["nsenter", "--mount", "--target", String(holder.pid), ...musterWords];
  const service = await serve(["--mint-rate", "0"], { command, db: join(folder, "muster.db") });
  /** What another program on that disk would do. */
  const takeTheRest = () =>
    expect(() =>
      appendFileSync(`/proc/${holder.pid}/root${folder}/other`, Buffer.alloc(9_000_000)),
    ).toThrow(/ENOSPC/);
  return { service, takeTheRest };
}

/** Makes keyless tokens of 40 KB until the disk takes no more. */
async function fill({ origin }) {
  const tokens = [];
  const form = { value: "x".repeat(4000) };
  for (let failures = 0; failures < 5; ) {
    const { status, text } = await call(`${origin}/new`);
    const put = (_, key) => call(`${text}/_${key}`, { method: "PUT", form });
    const answers =
      status === 200 ? await Promise.all(Array.from({ length: 10 }, put)) : [{ status }];
    if (status === 200) tokens.push(tokenAt(text));
    if (answers.some((answer) => answer.status === 503)) failures++;
  }
  return tokens;
}

testWith("unshare", "nsenter")(
  "on a full disk the admin can always make room",
  { timeout: 120_000 },
  async () => {
    const { service, takeTheRest } = await serveOnSmallDisk();
    const { origin } = service;
    const admin = apiAs(origin, adminKey);
    const cluster = await madeUpCluster(await service.newToken());
    const remove = async ({ name }) => (await admin.send("DELETE", `/tokens/${name}`)).status;
    const health = async () => (await call(`${origin}/health`)).status;

    for (const signal of ["SIGKILL", "SIGTERM"]) {
      const tokens = await fill(service);
      takeTheRest();
      expect(await health()).toBe(503);
      expect(await remove(tokens.pop())).toBe(204);

      await service.process.stop(signal);
      takeTheRest();
      await service.start();
      takeTheRest();
      for (const token of tokens.splice(0, 10)) expect(await remove(token)).toBe(204);
      const purged = await muster(["token", "purge", origin, "--key", adminKey, "--yes"]);
      expect(purged.stdout).toContain(`Deleted ${tokens.length} of`);
      takeTheRest();
      expect(await health()).toBe(200);
      const token = await service.newToken();
      await token.fill("a", "b", "c");
      expect((await token.show()).state).toBe("complete");
      await cluster.beatAll();
    }
  },
);

testWith("unshare", "nsenter")(
  "on a full disk a dead cluster is not counted as healthy",
  async () => {
    const { service, takeTheRest } = await serveOnSmallDisk();
    const admin = apiAs(service.origin, adminKey);
    const cluster = await madeUpCluster(await service.newToken(1), ["a"]);
    await cluster.beat("a", { deadAfter: 2000 });
    takeTheRest();
    await expect.poll(async () => (await cluster.health()).status).not.toBe("healthy");
    await expect
      .poll(async () => (await admin.get("/tokens")).clusters.healthy, { timeout: 15_000 })
      .toBe(0);
  },
);
