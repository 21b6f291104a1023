import { join } from "node:path";
import { expect } from "vitest";
import { backUp } from "../../src/store/backup.ts";
import { call, tokenAt } from "../support/client.ts";
import { emptyDatabase } from "../support/database.ts";
import { madeUpCluster } from "../support/fleet.ts";
import { serve } from "../support/muster.ts";
import { testWith } from "../support/programs.ts";
import { releasedCli } from "../support/release.ts";
import { scratchDir } from "../support/scratch.ts";
import { startService } from "../support/service.ts";

testWith("postgres", "git")(
  "a released replica stands down beside a new one, and does no harm",
  async () => {
    const db = await emptyDatabase("postgres");
    const old = await serve([], { db, command: [process.execPath, await releasedCli()] });
    const [forming, running] = [await old.newToken(), await old.newToken()];
    await forming.register("first");
    const cluster = await madeUpCluster(running);
    const rolledBack = await old.newToken();
    await (await madeUpCluster(rolledBack)).beat("a", {
      mark: { term: 9, index: 5, secret: "s".repeat(16) },
    });
    await rolledBack.order("rollback");
    const { stamp } = await cluster.beat("a");
    await expect(backUp(db, join(scratchDir(), "backup.db"))).rejects.toThrow(
      "still in format 2: take this backup with the Muster that serves it",
    );

    const current = await startService({ db, clock: Date.now });
    const through = ({ name, key }) => tokenAt(`${current.origin}/${name}`, key);
    const before = await current.stored(forming);
    const answers = [
      await call(`${old.origin}/health`),
      await call(`${old.origin}/new`),
      await call(forming.url),
      await forming.register("second"),
      await forming.order("rotate"),
    ];
    expect(answers.map(({ status }) => status)).toEqual([503, 503, 503, 503, 503]);
    await expect(cluster.beat("a", { knownStamp: stamp })).rejects.toThrow("try again later");
    expect(await current.stored(forming)).toEqual(before);

    // An agent at rest goes on with its pulses, so no fleet has to be heard in full at once.
    const [{ repeat }] = (await current.stored(running)).cluster.agents;
    const pulse = {
      fingerprint: repeat.fingerprint,
      raftIndex: 5,
      at: Date.now(),
      markIndex: 0,
      dbSize: 1000,
    };
    expect(await current.store.takePulse(running.name, pulse)).toEqual(expect.any(String));
    expect((await through(running).show()).health.status).toBe("healthy");
    expect((await through(rolledBack).show()).marks).toEqual([]);
    expect(await through(forming).names()).toEqual(["first"]);
  },
);
