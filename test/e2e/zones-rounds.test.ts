import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { newSecret } from "../../src/secret/secret.ts";
import { tappedUrl } from "../support/agents.ts";
import { muster, musterWords } from "../support/muster.ts";
import { output } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { releasedCli } from "../support/release.ts";
import { zonedPool, zonesOf } from "../support/zones.ts";

const slow = { timeout: 900_000 };
const secondsSince = (start) => Math.round((performance.now() - start) / 100) / 10;

/** Kills members, and gives the voters that follow, with the time that took. */
async function lose(pool, size, ...names) {
  const start = performance.now();
  await Promise.all(names.map((name) => pool.nodes[name].kill()));
  return { voters: await pool.voters(size, names), took: secondsSince(start) };
}

async function founded(version, names, options?) {
  const pool = await zonedPool(version, names.length, options);
  await pool.start(names);
  await pool.are(names);
  return pool;
}

testWith("etcd-3.6")("ten times of ten, the dead member's zone fills its place", slow, async () => {
  const pool = await founded("3.6", ["a0", "b0", "c0"]);
  await pool.standBy(["a1"]);
  const times = [];
  for (let round = 1; round <= 10; round++) {
    // It starts long before the death, just before it, or even after it.
    const starting = sleep(round % 3 === 0 ? 500 : 0).then(() => pool.standBy([`b${round}`]));
    if (round % 3 !== 0) await starting;
    if (round % 3 === 1) await sleep(4000);
    const { voters, took } = await lose(pool, 3, `b${round - 1}`);
    expect(voters).toEqual(["a0", `b${round}`, "c0"]);
    times.push(took);
  }
  console.log(`seconds from a death to three voters: ${times.join(" ")}`);
});

testWith("etcd-3.5")("ten times of ten, a a a b c found a b c", slow, async () => {
  const times = [];
  for (let round = 0; round < 10; round++) {
    const pool = await zonedPool("3.5", 3);
    const names = ["a1", "a2", "a3", "b1", "c1"];
    const start = performance.now();
    if (round < 5) await pool.start([...names.slice(round), ...names.slice(0, round)]);
    else
      for (const name of names) {
        await pool.start([name]);
        await sleep(200 * (round - 4));
      }
    expect(zonesOf(await pool.voters(3))).toBe("abc");
    times.push(secondsSince(start));
    for (const node of Object.values(pool.nodes)) await node.kill();
  }
  console.log(`seconds from the first start to three voters: ${times.join(" ")}`);
});

testWith("etcd-3.4")("two deaths of five are each mended from their zone", slow, async () => {
  const pool = await founded("3.4", ["a1", "a2", "b1", "b2", "c1"]);
  await pool.standBy(["a3"]);
  await pool.standBy(["b3", "c2"]);
  const { voters, took } = await lose(pool, 5, "b1", "c1");
  expect(voters).toEqual(["a1", "a2", "b2", "b3", "c2"]);
  console.log(`two deaths: ${took} s`);
});

testWith("etcd-3.7")("a better standby that does not act holds nothing up", slow, async () => {
  const pool = await founded("3.7", ["a1", "b1", "c1"]);
  const { nodes, token } = pool;
  await pool.standBy(["a2", "b2"]);
  process.kill(nodes.b2.process.pid, "SIGSTOP");
  const frozen = await lose(pool, 3, "b1");
  expect(frozen.voters).toEqual(["a1", "a2", "c1"]);

  await pool.standBy(["c2"], { url: await tappedUrl(token, (route) => route === "lease") });
  await pool.standBy(["a3"]);
  const idle = await lose(pool, 3, "c1");
  expect(idle.voters).toEqual(["a1", "a2", "a3"]);
  expect(nodes.a3.process.stdout).toContain("c2 in zone c spreads the voters better");
  expect(idle.took).toBeLessThan(40);
  console.log(`frozen: ${frozen.took} s, without the lease: ${idle.took} s`);
});

testWith("etcd-3.6")("one zone founds, and is spread by the notice's command", slow, async () => {
  const env = { MUSTER_SECRET: newSecret() };
  const start = performance.now();
  const pool = await founded("3.6", ["a1", "a2", "a3"], { env, scheme: "https" });
  console.log(`one zone founds in ${secondsSince(start)} s`);
  await pool.standBy(["a4", "b1", "b2"]);
  expect(await pool.notice()).toBeUndefined();
  await pool.standBy(["c1"]);
  await expect.poll(async () => (await pool.notice())?.next).toContain("muster leave");
  const { next } = await pool.notice();
  await output("sh", ["-c", `muster() { ${musterWords.join(" ")} "$@"; }; ${next}`], {
    env: { ...env, URL: pool.token.url },
  });
  expect(zonesOf(await pool.voters(3, ["a2", "a3"]))).toBe("abc");
  await expect.poll(async () => (await pool.token.show()).health.status).toBe("healthy");
  expect(await pool.notice()).toBeUndefined();
});

testWith("etcd-3.5")("growing and --leave-on-stop go by zone", slow, async () => {
  const pool = await founded("3.5", ["a1", "b1", "c1"], { flags: ["--leave-on-stop"] });
  const { token, nodes } = pool;
  await pool.standBy(["a2", "a3", "b2"]);
  const { stdout } = await muster(["leave", token.url, "--name", "b1", "--dry-run"]);
  expect(stdout).toContain("b2 would join first");
  process.kill(nodes.b1.process.pid, "SIGTERM");
  expect(await pool.voters(3, ["b1"])).toEqual(["a1", "b2", "c1"]);
  await pool.standBy(["c2"]);
  await muster(["token", "resize", token.url, "5", "--key", token.key]);
  expect(zonesOf(await pool.voters(5))).toBe("aabcc");
});

testWith("etcd-3.6")("agents of the last release found and heal beside zones", slow, async () => {
  const cli = await releasedCli();
  const pool = await zonedPool("3.6", 3);
  await pool.start(["x1"], { cli });
  await pool.start(["a1", "b1"]);
  await pool.are(["a1", "b1", "x1"]);
  await pool.standBy(["x2"], { cli });
  expect((await lose(pool, 3, "b1")).voters).toEqual(["a1", "x1", "x2"]);
  await pool.standBy(["x3", "b2"]);
  expect((await lose(pool, 3, "x1")).voters).toEqual(["a1", "b2", "x2"]);
});

testWith("etcd-3.6")("at the default heartbeat, the zone fills its place", slow, async () => {
  // From 100 s on, heartbeats are as far apart as at the default.
  const pool = await zonedPool("3.6", 3, { flags: ["--dead-after", "100s"] });
  await pool.start(["a1", "b1", "c1"]);
  await pool.are(["a1", "b1", "c1"]);
  await pool.standBy(["a2"]);
  const start = performance.now();
  await pool.nodes.b1.kill();
  // As a group starts a new machine only once the old one has gone.
  await sleep(60_000);
  await pool.standBy(["b2"]);
  expect(await pool.voters(3, ["b1"])).toEqual(["a1", "b2", "c1"]);
  expect(secondsSince(start)).toBeLessThan(150);
  console.log(`with --dead-after 100s: ${secondsSince(start)} s`);
});
