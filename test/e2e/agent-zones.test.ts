import { expect } from "vitest";
import { musterWords } from "../support/muster.ts";
import { output } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { zonedPool, zonesOf } from "../support/zones.ts";

testWith("etcd-3.6")(
  "a cluster founds and heals by zone, and the notice's command mends it",
  { timeout: 300_000 },
  async () => {
    const pool = await zonedPool("3.6", 3);
    const { nodes, token } = pool;
    await pool.start(["a1", "a2", "b1", "c1"]);
    const founders = await pool.voters(3);
    expect(zonesOf(founders)).toBe("abc");

    // The other node of zone a has stood by for longer.
    await pool.standBy(["b2"]);
    await nodes.b1.kill();
    expect(await pool.voters(3, ["b1"])).toEqual([founders[0], "b2", "c1"]);
    expect(await pool.notice()).toBeUndefined();

    await nodes.b2.kill();
    expect(await pool.voters(3, ["b2"])).toEqual(["a1", "a2", "c1"]);
    await expect.poll(async () => (await pool.notice())?.next).toContain(" --zone b ");
    await pool.standBy(["b3"]);
    await expect.poll(async () => (await pool.notice())?.next).toContain("muster leave");
    const { next } = await pool.notice();
    await output("sh", ["-c", `muster() { ${musterWords.join(" ")} "$@"; }; ${next}`], {
      env: { URL: token.url },
    });
    expect(await pool.voters(3, ["a2"])).toEqual(["a1", "b3", "c1"]);
    await expect.poll(async () => (await token.show()).health.status).toBe("healthy");
    expect(await pool.notice()).toBeUndefined();
  },
);
