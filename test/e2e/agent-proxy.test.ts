import { join } from "node:path";
import { expect } from "vitest";
import { newSecret } from "../../src/secret/secret.ts";
import { createNetwork } from "../faults/agents/network.ts";
import { etcdPidOf, rosterIs } from "../support/agents.ts";
import { toolOf } from "../support/etcd.ts";
import { musterWords } from "../support/muster.ts";
import { output, run, start, until } from "../support/processes.ts";
import { pathOf, testWith, versionsOr } from "../support/programs.ts";
import { startProxy } from "../support/proxy.ts";
import { scratchDir } from "../support/scratch.ts";

/** Three members on hosts of their own, and on the hub the service, a proxy with no flags, and an application. */
async function proxiedCluster(version, { hasSecret, deadAfter }) {
  const network = await createNetwork();
  const { hub } = network;
  const env = hasSecret ? { MUSTER_SECRET: newSecret() } : {};
  const muster = (...words) => output(...hub.command(...musterWords, ...words), { env });
  const curl = (url) => output(...hub.command("curl", "-fsS", url));
  const service = start(...hub.command(...musterWords, "serve", "--db", join(scratchDir(), "db")));
  await service.logged(/"listening"/);
  const url = await curl(`http://${hub.address}:8087/new`);
  const token = {
    show: async () => JSON.parse(await curl(url.replace(/\w+$/, "api/v1/tokens/$&"))),
  };
  async function addNode(name) {
    const [host, address] = [await network.addHost(name), network.newAddress()];
    await host.setAddress(address);
    const words = [
      ...["run", url, "--name", name, "--data-dir", join(scratchDir(), "data")],
      ...["--etcd", pathOf(`etcd-${version}`), "--dead-after", deadAfter],
      ...(hasSecret ? [] : ["--insecure"]),
    ];
    const process = start(...host.command(...musterWords, ...words), { env, tail: "stdout" });
    const peerUrl = `http${hasSecret ? "s" : ""}://${address}:2380`;
    return { ...host, name, address, peerUrl, process };
  }
  const nodes = [await addNode("n1"), await addNode("n2"), await addNode("n3")];
  const { readUrl } = await token.show();
  const settings = hasSecret
    ? await muster("cert", "app", "--out", scratchDir(), "--for", "etcdctl")
    : "";
  const etcdctl = (...words) =>
    hub.command("sh", "-c", `${settings}\nexec "$0" "$@"`, toolOf(version, "etcdctl"), ...words);
  const newProxy = (home?) => startProxy(readUrl, { flags: [], home, inside: hub.command });
  const cluster = { url, token, nodes, service, muster, addNode, newProxy, etcdctl };
  cluster.proxy = await newProxy();
  await expect.poll(cluster.proxy.members).toEqual(["n1", "n2", "n3"]);

  // etcd itself cancels a watch on a member that has no leader. No other fault may end it.
  const watches = [];
  const watch = () => {
    if (watches.length === 0 || watches.at(-1).stderr.includes("no leader"))
      watches.push(start(...etcdctl("watch", "key", "--rev", "1")));
    return watches.at(-1).stdout;
  };
  let count = 0;
  return Object.assign(cluster, {
    /** The member that the watch, which is the only open connection, is on. */
    watched: () =>
      until(async () => {
        const open = await output(...hub.command("ss", "-Htn", "state", "established"));
        const found = nodes.filter(({ address }) => open.includes(`${address}:2379`));
        return found.length === 1 && found[0];
      }),
    /** Makes a fault, after which a new client must write and the old watch must see it. */
    async through(what, fault) {
      const [since, value] = [performance.now(), `value-${count++}.`];
      await fault();
      const put = () => run(...etcdctl("--command-timeout=1s", "put", "key", value));
      await until(async () => (await put()).code === 0, `a write after ${what}`);
      await until(() => watch().includes(value), `the watch after ${what}`, 30_000);
      console.log(`${version} ${what}: ${((performance.now() - since) / 1000).toFixed(1)} s`);
    },
  });
}

const everyPort = [2379, 2380, 8087];
const others = (nodes, one) => nodes.filter((node) => node !== one).map(({ name }) => name);

for (const version of versionsOr("3.7")) {
  const test = testWith(`etcd-${version}`, "unshare", "nsenter", "ip", "nft");
  const [timeout, deadAfter] = [300_000, process.env.PROXY_DEAD_AFTER ?? "10s"];

  test(`${version}: with a secret, a watch and writes on 127.0.0.1:2379 get past each fault`, {
    timeout,
  }, async () => {
    const cluster = await proxiedCluster(version, { hasSecret: true, deadAfter });
    const { url, nodes, through, watched, muster } = cluster;
    const isWhole = () => expect.poll(cluster.proxy.members).toEqual(others(nodes));
    await through("the start", () => {});

    const drained = await watched();
    await through("a drain", () => muster("drain", url, "--name", drained.name));
    await until(async () => (await watched()) !== drained);
    expect(cluster.proxy.members()).toContain(`${drained.name} drained`);
    await muster("drain", url, "--name", drained.name, "--undo");
    await isWhole();

    const cutOff = await watched();
    const mend = await cutOff.cut({ inbound: [2380], outbound: [2380] });
    await through("a cut from the quorum", () =>
      expect.poll(cluster.proxy.members).toContain(`${cutOff.name} leaderless`),
    );
    await mend();
    await isWhole();

    const lost = await watched();
    await lost.cut({ inbound: everyPort, outbound: everyPort });
    await through("a vanished host", () => lost.process.kill());
    nodes.splice(nodes.indexOf(lost), 1);
    nodes.push(await cluster.addNode("n4"));
    await muster("leave", url, "--name", lost.name);
    await rosterIs(cluster.token, nodes);
    await isWhole();

    await cluster.service.kill();
    await through("a restart without the service", async () => {
      await cluster.proxy.process.kill();
      cluster.proxy = await cluster.newProxy(cluster.proxy.home);
    });
    await isWhole();
    const frozen = await watched();
    await through("a frozen member", () => process.kill(etcdPidOf(frozen), "SIGSTOP"));
    expect(cluster.proxy.members()).toContain(`${frozen.name} silent`);
  });

  test(`${version}: without TLS, the proxy itself finds a cut from the quorum, and a stranger`, {
    timeout,
  }, async () => {
    const cluster = await proxiedCluster(version, { hasSecret: false, deadAfter });
    const { nodes, through, watched, proxy } = cluster;
    await through("the start", () => cluster.service.kill());
    const node = await watched();
    await node.cut({ inbound: [2380], outbound: [2380] });
    await through("a cut from the quorum", () =>
      expect.poll(proxy.members).toContain(`${node.name} leaderless`),
    );

    await node.process.kill();
    const at = `http://${node.address}:2379`;
    const flags = ["--listen-client-urls", at, "--advertise-client-urls", at];
    start(...node.command(pathOf(`etcd-${version}`), "--data-dir", scratchDir(), ...flags));
    await expect
      .poll(proxy.members)
      .toEqual([...others(nodes, node), `${node.name} stranger`].sort());
    await through("a stranger at its address", () => {});
    expect((await run(...cluster.etcdctl("--endpoints", at, "get", "key"))).stdout).toBe("");
  });
}
