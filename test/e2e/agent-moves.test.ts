import { expect } from "vitest";
import { testInNamespaces } from "../faults/agents/needs.ts";
import { all, formCluster, hasty } from "../support/moving-hosts.ts";

const ways = {
  "after a power cut": async (hosts) => {
    await all(hosts, ({ agent }) => agent.kill());
    await all(hosts, ({ move }) => move());
    await all(hosts, ({ run }) => run());
  },
  "while they run": (hosts) => all(hosts, ({ move }) => move()),
};

for (const [version, way] of [
  ["3.4", "after a power cut"],
  ["3.7", "while they run"],
])
  testInNamespaces(version)(
    `agents bring etcd ${version} back within a minute when all addresses change ${way}`,
    { timeout: 180_000 },
    async ({ annotate }) => {
      const { hosts, expectBack } = await formCluster(version);
      await ways[way](hosts);
      const seconds = await expectBack();
      await annotate(`${seconds.toFixed(1)} s`);
      expect(seconds).toBeLessThan(60);
    },
  );

testInNamespaces("3.4")("agents say what to reissue, and go on once that is done", async () => {
  const { hosts, url, status, expectBack } = await formCluster("3.4", {
    flags: hasty,
    hasTls: true,
  });
  const [first] = hosts;
  const former = first.address;
  await ways["while they run"](hosts);
  const advice = `${first.cert} does not name ${first.address} (its SANs are ${former}, localhost). Reissue`;
  const said = async () => (await status()).problems.map(({ message }) => message).join("\n");
  await expect.poll(said, { interval: 1000 }).toContain(advice);
  await expect.poll(said, { interval: 1000 }).toMatch(/n\d, n\d, n\d have new addresses/);
  expect((await status()).members.map(({ peerUrls }) => peerUrls)).toEqual(
    hosts.map(({ address }) => [`https://${address}:2380`]),
  );
  expect((await first.muster("doctor", url)).stdout).toMatch(/^Cause: .* have new addresses/);
  await all(hosts, ({ reissue }) => reissue());
  await expectBack();
});

testInNamespaces("3.7")("without the service, the command that agents name does it", async () => {
  const { hosts, service, expectBack } = await formCluster("3.7", { flags: hasty, hasTls: true });
  process.kill(service.pid, "SIGSTOP");
  await all(hosts, async (host) => {
    await host.move();
    await host.reissue();
  });
  await all(hosts, ({ agent }) => agent.logged(/`muster readdress`/));
  const { code, stderr } = await hosts[0].muster(
    "readdress",
    ...hosts.map(({ address }) => address),
  );
  expect(code, stderr).toBe(0);
  process.kill(service.pid, "SIGCONT");
  await expectBack();
});
