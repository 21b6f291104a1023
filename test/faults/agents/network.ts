import { spawnSync } from "node:child_process";
import { output, start } from "../../support/processes.ts";
import { pathOf } from "../../support/programs.ts";

/** Whether this user may make network namespaces. */
export const mayMakeNamespaces = () => spawnSync("unshare", ["--net", "true"]).status === 0;

/** A namespace with no name, which goes with its last process. So runs cannot meet, or leave any. */
async function namespace() {
  const script = "echo ready; exec sleep infinity";
  const holder = start(pathOf("unshare"), ["--net", "sh", "-c", script], { quiet: true });
  await holder.logged(/ready/);
  const command = (...words) => [pathOf("nsenter"), ["--target", holder.pid, "--net", ...words]];
  const feed = (lines, ...words) =>
    output(...command(...words), { input: `${lines.join("\n")}\n` });
  return {
    pid: holder.pid,
    /** A program and its arguments, to run inside. */
    command,
    ip: (...lines) => feed(lines, pathOf("ip"), "-batch", "-"),
    nft: (...lines) => feed(lines, pathOf("nft"), "--file", "-"),
  };
}

/** A host's firewall. It drops by who opened a connection, as TCP needs packets both ways. */
function firewallOf(host) {
  let tables = 0;
  const chain = (hook, device, rules) => [
    `chain ${hook} {`,
    `type filter hook ${hook} priority 0`,
    ...rules.flatMap(([end, ports]) =>
      ports.map((port) => `${device} eth0 tcp ${end} ${port} drop`),
    ),
    "}",
  ];
  /** Resolves to a function that mends the cut. */
  return async ({ inbound = [], outbound = [] }) => {
    const table = `table ip cut${tables++}`;
    await host.nft(
      `${table} {`,
      ...chain("input", "iifname", [
        ["dport", inbound],
        ["sport", outbound],
      ]),
      ...chain("output", "oifname", [
        ["sport", inbound],
        ["dport", outbound],
      ]),
      "}",
    );
    return () => host.nft(`delete ${table}`);
  };
}

/** A bridge in a namespace, the hub, with no way to or from this machine's own network. */
export async function createNetwork() {
  const hub = { ...(await namespace()), address: "10.0.0.1" };
  await hub.ip(
    "link set lo up",
    "link add name lan up type bridge",
    `address add ${hub.address}/16 dev lan`,
  );
  const hosts = [];
  let addresses = 0;
  return {
    hub,
    /** One that no host has had. */
    newAddress: () => `10.0.${1 + Math.floor(addresses / 250)}.${1 + (addresses++ % 250)}`,
    async addHost(name) {
      const host = await namespace();
      await hub.ip(
        `link add name ${name} master lan up type veth peer name eth0 netns ${host.pid}`,
      );
      await host.ip("link set lo up", "link set eth0 up");
      hosts.push(host);
      return {
        command: host.command,
        cut: firewallOf(host),
        async setAddress(address) {
          await host.ip("address flush dev eth0", `address add ${address}/16 dev eth0`);
          // As a gratuitous ARP would, for an address that changes hands.
          await Promise.all([hub, ...hosts].map(({ ip }) => ip(`neighbour flush to ${address}`)));
        },
      };
    },
  };
}
