import { expect } from "vitest";
import { rosterIs, startAgent } from "../support/agents.ts";
import { adminKey, call, tokenAt } from "../support/client.ts";
import { etcdNodes } from "../support/etcd.ts";
import { muster, serve } from "../support/muster.ts";
import { testWith } from "../support/programs.ts";
import { startPrometheus } from "../support/prometheus.ts";

testWith("etcd-3.6", "prometheus")(
  "a keyless cluster heals, grows and recovers in a room that is overfull, and is monitored once claimed",
  { timeout: 240_000 },
  async () => {
    const flags = [];
    const service = await serve(flags);
    const made = await call(`${service.origin}/new`);
    const token = tokenAt(made.text, made.headers.get("x-muster-key"));
    const nodes = await etcdNodes("3.6", 6);
    const run = (...some) => some.map((node) => startAgent(node, token.url));
    run(...nodes.slice(0, 3));
    await rosterIs(token, nodes.slice(0, 3));
    await nodes[0].ctlEventually("put", "kept", "1");

    await service.process.stop();
    flags.push("--stranger-room", "16KiB");
    await service.start();
    expect((await call(`${service.origin}/new`)).status).toBe(429);
    const ask = await startPrometheus(service, (await token.show()).readUrl);
    const firing = () => ask('ALERTS{alertstate="firing"}', "alertname");

    await nodes[2].kill();
    run(nodes[3]);
    await rosterIs(token, [nodes[0], nodes[1], nodes[3]]);
    await token.order("resize", { size: 5 });
    run(nodes[4], nodes[5]);
    await rosterIs(token, [nodes[0], nodes[1], ...nodes.slice(3)]);
    await Promise.all(nodes.slice(3).map((node) => node.kill()));
    await expect
      .poll(() => ask("muster_unmonitored_clusters == 1", "health"), { timeout: 30_000 })
      .toEqual(["down"]);
    await expect.poll(() => ask('up{job="one"}', "member")).toContain("n1");
    expect(await ask('up{job="etcd"}', "member")).toEqual([]);
    // MusterDown holds until the first scrape.
    const others = 'max_over_time(ALERTS{alertname!~"MusterStrangersRoomFilling|MusterDown"}[5m])';
    expect(await ask(others, "alertname")).toEqual([]);
    await expect.poll(firing).toEqual(["MusterStrangersRoomFilling"]);

    const recovery = await muster(["recover", token.url, "--key", token.key, "--yes"]);
    expect(recovery, recovery.stderr).toMatchObject({ code: 0 });
    expect(await nodes[0].keys("kept")).toEqual(["kept"]);

    const admin = ["--key", adminKey];
    const listed = await muster(["token", "strangers", service.origin, "--unmonitored", ...admin]);
    expect(listed.stdout).toContain(token.url);
    expect((await muster(["token", "edit", token.url, "--owner", "admin", ...admin])).code).toBe(0);
    await expect.poll(() => ask('up{job="etcd"}', "member"), { timeout: 30_000 }).toContain("n1");
  },
);
