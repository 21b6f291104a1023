import { cpSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { testInNamespaces } from "../faults/agents/needs.ts";
import { all, formCluster, hasty } from "../support/moving-hosts.ts";

testInNamespaces("3.7")("copies of running members are not brought together", async () => {
  const { hosts, addHost, expectBack } = await formCluster("3.7", { flags: hasty });
  await all(hosts, ({ agent }) => agent.kill());
  const copies = [await addHost("n1", "c1"), await addHost("n2", "c2")];
  for (const [at, copy] of copies.entries()) cpSync(hosts[at].home, copy.home, { recursive: true });
  // The originals have no leader either, so the copies are as new as they are, and out of their sight.
  const mends = await all(hosts, ({ cut }) => cut({ inbound: [2379, 2380] }));
  await all(hosts, ({ run }) => run());
  await all(hosts, ({ agent }) => agent.logged(/"no-quorum"|has no leader/));
  await all(copies, ({ run }) => run());
  await all(copies, ({ agent }) => agent.logged(/that it is no copy/));
  await sleep(10_000);
  for (const copy of copies) {
    expect(copy.agent.stdout).not.toContain('"decision":"readdress"');
    expect((await copy.ctl("put", "split", "brain")).code).not.toBe(0);
  }
  await all(copies, ({ agent }) => agent.kill());
  await all(mends, (mend) => mend());
  await expectBack();
});
