import { join } from "node:path";
import { expect } from "vitest";
import { createOwnAuthority } from "../faults/agents/authority.ts";
import { createNetwork } from "../faults/agents/network.ts";
import { toolOf } from "./etcd.ts";
import { musterWords } from "./muster.ts";
import { output, run, start, until } from "./processes.ts";
import { pathOf } from "./programs.ts";
import { accessFlags, servingFlags } from "./scenes.ts";
import { scratchDir } from "./scratch.ts";

// Hosts whose old addresses vanish. Their agents are given no address, and unless a test says so, no timing.

export async function formCluster(version, { flags = [], hasTls = false } = {}) {
  const network = await createNetwork();
  const authority = hasTls && (await createOwnAuthority());
  const { hub } = network;
  const db = join(scratchDir(), "muster.db");
  const service = start(...hub.command(...musterWords, "serve", "--db", db));
  await service.logged(/"listening"/);
  const url = await output(...hub.command("curl", "-fsS", `http://${hub.address}:8087/new`));

  async function addHost(name, device = name) {
    const { command, setAddress, cut } = await network.addHost(device);
    const home = scratchDir();
    const files = { ca: authority.operator?.ca, cert: join(home, "cert"), key: join(home, "key") };
    const host = {
      ...{ name, home, cut, ...files },
      async move() {
        host.address = network.newAddress();
        await setAddress(host.address);
      },
      reissue: () => authority.issue(host, Date.now() + 20 * 86_400_000),
      run() {
        const words = [
          ...["run", url, "--name", name, "--data-dir", join(home, "data"), "--insecure", ...flags],
          ...["--etcd", pathOf(`etcd-${version}`), "--", ...(hasTls ? servingFlags(files) : [])],
        ];
        host.agent = start(...command(...musterWords, ...words), { tail: "stdout" });
      },
      muster: (...words) => run(...command(...musterWords, ...words)),
      ctl: (...words) =>
        run(
          ...command(
            toolOf(version, "etcdctl"),
            ...["--endpoints", `http${hasTls ? "s" : ""}://${host.address}:2379`],
            ...["--command-timeout=1s", "--dial-timeout=1s", ...words],
            ...(hasTls ? accessFlags(files) : []),
          ),
        ),
    };
    await host.move();
    if (hasTls) await host.reissue();
    return host;
  }

  const status = async () =>
    JSON.parse((await run(...hub.command(...musterWords, "status", url, "--json"))).stdout);
  const show = async () =>
    JSON.parse(await output(...hub.command(...musterWords, "token", "show", url, "--json")));
  const hosts = [await addHost("n1"), await addHost("n2"), await addHost("n3")];
  for (const host of hosts) host.run();
  await until(async () => (await hosts[0].ctl("put", "old", "key")).code === 0, "a write");
  await until(async () => (await show()).marks.length === 3, "every member's mark");
  const before = await show();

  /** Resolves to the seconds until every member has taken a write. */
  async function expectBack() {
    const since = performance.now();
    for (const host of hosts)
      await until(async () => (await host.ctl("put", "new", "key")).code === 0, "writes", 60_000);
    const seconds = (performance.now() - since) / 1000;
    const seats = async () =>
      (await show()).roster.members.map(({ id, peerUrls }) => `${id} ${peerUrls}`).sort();
    const expected = before.roster.members.map(({ id, name }) => {
      const { address } = hosts.find((host) => host.name === name);
      return `${id} http${hasTls ? "s" : ""}://${address}:2380`;
    });
    await expect.poll(seats, { interval: 1000 }).toEqual(expected.sort());
    expect((await show()).clusterId).toBe(before.clusterId);
    for (const host of hosts) expect((await host.ctl("get", "old")).stdout).toBe("old\nkey\n");
    await expect.poll(async () => (await status()).status, { interval: 1000 }).toBe("healthy");
    return seconds;
  }
  return { hosts, service, url, addHost, status, expectBack };
}

export const all = (hosts, act) => Promise.all(hosts.map(act));
export const hasty = ["--dead-after", "6s"];
