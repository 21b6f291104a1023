import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { openPage, pageOf } from "../support/browser.ts";
import { leaderless } from "../support/causes.ts";
import { call } from "../support/client.ts";
import { madeUpCluster } from "../support/fleet.ts";
import { muster } from "../support/muster.ts";
import { operatorShell } from "../support/operator.ts";
import { until } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { recoverable } from "../support/recovery.ts";
import { startService } from "../support/service.ts";

testWith("chromium", "etcd-3.6")(
  "a down cluster's page leads with a command that works, and the timeline tells the outage",
  async () => {
    const scene = await recoverable("3.6", { spares: 0, flags: ["--dead-after", "6s"] });
    const { service, token, nodes } = scene;
    const outages = async () =>
      (await token.timeline()).filter(({ outage }) => outage).map(({ message }) => message);
    await nodes[0].ctlEventually("put", "k/1", "1");
    await until(async () => (await token.show()).health.snapshot, "a snapshot");

    await service.process.kill();
    await sleep(2000);
    await service.start();
    await until(async () => (await token.show()).health.status === "healthy", "the agents");
    expect(await outages()).toEqual([]);

    const { page, sees, copy, inspect } = await openPage(pageOf(service, token));
    await scene.kill(nodes[1], nodes[2]);
    await sees("!! QUORUM LOST");
    await sees("!! DEATH");
    const lead = page.locator(".card").first();
    const { snapshot } = (await token.show()).health;
    expect(await lead.locator("[data-last-snapshot] time").getAttribute("datetime")).toBe(
      snapshot.at,
    );
    expect(await lead.innerText()).toMatch(
      /muster recover http.*Last snapshot: .*\d seconds? ago/s,
    );
    await inspect("outage");
    const command = await copy("the command for no-quorum");
    expect((await muster(["status", token.url])).stdout).toContain(`$ ${command}\n`);

    await operatorShell("3.6").run(`${command} --yes`, { KEY: token.key });
    await sees("quorum back");
    expect(await nodes[0].keys("k/")).toEqual(["k/1"]);
    const { stdout } = await muster(["token", "timeline", token.url]);
    expect(stdout).toMatch(/!! QUORUM LOST.*recovered.*quorum back/s);
    expect(stdout).toMatch(/!! DEATH +n2/);
  },
);

testWith("chromium")(
  "a page says that a cluster is starting, and that it has no snapshot",
  async () => {
    const service = await startService();
    const token = await service.newToken(1);
    const { page, sees } = await openPage(pageOf(service, token));
    const json = {
      ...{ name: "a", peerUrls: ["http://a.example:2380"], clientUrls: [], activity: "register" },
      ...{ detail: "", deadAfter: 60_000, isRunning: false, register: token.url },
    };
    await call(`${token.api}/heartbeat`, { method: "POST", json });
    await sees("The cluster is starting");
    expect(await page.locator("main").innerText()).not.toMatch(/Needs attention|Health is unknown/);

    const down = await madeUpCluster(await service.newToken(1), ["a"]);
    await down.beat("a", leaderless);
    await page.goto(pageOf(service, down.token));
    await sees("Last snapshot: none is known.");
  },
);
