import { join } from "node:path";
import { expect } from "vitest";
import { createNetwork } from "../faults/agents/network.ts";
import { decides, rosterIs } from "../support/agents.ts";
import { musterWords } from "../support/muster.ts";
import { output, start } from "../support/processes.ts";
import { pathOf, testWith } from "../support/programs.ts";
import { scratchDir } from "../support/scratch.ts";

const version = "3.7";

testWith(
  `etcd-${version}`,
  "unshare",
  "nsenter",
  "ip",
  "nft",
)(
  `${version}: the best zone's standby is behind a firewall, and another takes the place`,
  { timeout: 300_000 },
  async () => {
    const network = await createNetwork();
    const { hub } = network;
    const curl = (url) => output(...hub.command("curl", "-fsS", url));
    const db = join(scratchDir(), "db");
    await start(...hub.command(...musterWords, "serve", "--db", db)).logged(/"listening"/);
    const url = await curl(`http://${hub.address}:8087/new`);
    const apiUrl = url.replace(/\w+$/, "api/v1/tokens/$&");
    const token = { show: async () => JSON.parse(await curl(apiUrl)) };
    async function addNode(name, inbound = []) {
      const [host, address] = [await network.addHost(name), network.newAddress()];
      await host.setAddress(address);
      await host.cut({ inbound });
      const words = [
        ...["run", url, "--name", name, "--zone", name[0], "--insecure", "--dead-after", "6s"],
        ...["--data-dir", join(scratchDir(), "data"), "--etcd", pathOf(`etcd-${version}`)],
        ...["--", "--snapshot-count=5", "--snapshot-catchup-entries=2"],
      ];
      const process = start(...host.command(...musterWords, ...words), { tail: "stdout" });
      return { name, process, peerUrl: `http://${address}:2380` };
    }
    const [a1, b1, c1] = [await addNode("a1"), await addNode("b1"), await addNode("c1")];
    await rosterIs(token, [a1, b1, c1]);
    // A new member then needs the db, which the leader must dial it to send.
    const put = `${a1.peerUrl.replace(/80$/, "79")}/v3/kv/put`;
    await output(...hub.command("curl", "-fsS", "-d", '{"key":"YQ=="}', ...Array(20).fill(put)));
    const [a2, b2] = [await addNode("a2"), await addNode("b2", [2379, 2380])];
    await Promise.all([a2, b2].map((node) => decides(node, "stand-by")));

    await b1.process.kill();
    await decides(b2, "join");
    await rosterIs(token, [a1, a2, c1]);
    expect(a2.process.log).toContain("blocks every other join");
  },
);
