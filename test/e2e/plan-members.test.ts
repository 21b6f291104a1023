import { expect } from "vitest";
import { at, expectKnown, expectWhole, makeSite, specs, write } from "../doctor/plan/site.ts";
import { serve } from "../support/muster.ts";
import { testWith } from "../support/programs.ts";

testWith("etcd-3.5", "openssl")(
  "scale grows one node to three and drops the founder, over TLS",
  async () => {
    const site = await makeSite("3.5", { tls: true });
    const [n1, ...added] = await site.nodes("n1", "n2", "n3");
    const token = await (await serve()).newToken(1);
    site.env.DISC_KEY = token.key;
    await site.boot([n1], token);
    const keys = await write(n1, "a", "b");

    const change = [token.url, specs(added, "--add"), "--remove=n1"];
    await site.follow(await site.plan("scale", at(n1), ...change));
    await expectKnown(token, added, await expectWhole(added, keys));
    expect((await site.plan("scale", at(added[0]), ...change)).steps).toEqual([]);
  },
);

testWith("etcd-3.7")("replace and change-urls work without systemd, with a WAL dir", async () => {
  const site = await makeSite("3.7", { systemd: false, walDir: true });
  const nodes = await site.nodes("n1", "n2", "n3");
  const { clusterId } = await site.boot(nodes);
  await nodes[2].kill();
  const keys = await write(nodes[0], "a", "b");

  await site.follow(await site.plan("replace", at(nodes[0]), "--member=n3"));
  await expectWhole(nodes, keys);

  const before = at(nodes[0]);
  for (const node of nodes) await site.readdress(node);
  await site.follow(await site.plan("change-urls", before, specs(nodes)));
  expect(await expectWhole(nodes, keys)).toMatchObject({ clusterId });
  expect((await site.plan("change-urls", at(nodes[0]), specs(nodes))).steps).toEqual([]);
});

testWith("etcd-3.4")("the first check stops a plan that has the machine wrong", async () => {
  const site = await makeSite("3.4");
  const [node] = await site.nodes("n1");
  await site.boot([node]);
  const before = at(node);
  await site.readdress(node);
  const firstCheck = async (...flags) =>
    site.shell((await site.plan("change-urls", before, specs([node]), flags)).steps[0].check);

  expect(await firstCheck()).toMatchObject({ code: 0 });
  expect(await firstCheck("--data-dir=/nowhere")).toMatchObject({ code: 1 });
  expect(await firstCheck("--wal-dir=/nowhere")).toMatchObject({ code: 1 });
  expect(await firstCheck("--unit=other")).toMatchObject({ code: 1 });
  expect(await firstCheck("--etcd-version=3.5")).toMatchObject({ code: 1 });
  site.etcdFlags = ["--heartbeat-interval=50"];
  expect(await firstCheck()).toMatchObject({ code: 1, stdout: "election-timeout\n" });
  expect(await firstCheck("--no-systemd")).toMatchObject({ code: 1, stdout: "election-timeout\n" });
});

testWith("etcd-3.5")("auth is not taken for lost quorum, and no password is printed", async () => {
  const site = await makeSite("3.5");
  const [node] = await site.nodes("n1");
  await site.boot([node]);
  const keys = await write(node, "a");
  await node.ctl("user", "add", "root:hunter2");
  await node.ctl("user", "grant-role", "root", "root");
  await node.ctl("auth", "enable");
  const before = at(node);
  await site.readdress(node);

  const refused = await site.tryPlan("change-urls", before, specs([node]), "--survivor=n1");
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("--user") });

  const plan = await site.plan("change-urls", before, specs([node]), "--user=root:hunter2");
  expect(JSON.stringify(plan)).not.toContain("hunter2");
  site.env.ETCDCTL_PASSWORD = "hunter2";
  await site.follow(plan);
  node.ctlFlags = ["--user=root:hunter2"];
  await expectWhole([node], keys);
});
