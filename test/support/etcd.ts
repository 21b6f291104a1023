import { dirname, join } from "node:path";
import { parse } from "lossless-json";
import { expect } from "vitest";
import { output, run, start, until } from "./processes.ts";
import { pathOf } from "./programs.ts";
import { freePort, scratchDir } from "./scratch.ts";

/** A tool that comes with a version of etcd. */
export function toolOf(version, tool) {
  return join(dirname(pathOf(`etcd-${version}`)), tool);
}

/** A real etcd node, not yet started. */
export async function etcdNode(version, name, { scheme = "http" } = {}) {
  const node = {
    version,
    name,
    dataDir: join(scratchDir(), "data"),
    clientUrl: `${scheme}://127.0.0.1:${await freePort()}`,
    peerUrl: `${scheme}://127.0.0.1:${await freePort()}`,
    ctlFlags: [],
    process: undefined,
    flags: () => [
      ...["--name", node.name, "--data-dir", node.dataDir],
      ...["--listen-client-urls", node.clientUrl, "--advertise-client-urls", node.clientUrl],
      ...["--listen-peer-urls", node.peerUrl, "--initial-advertise-peer-urls", node.peerUrl],
      ...["--heartbeat-interval", "50", "--election-timeout", "600"],
    ],
    start(...flags) {
      node.process = start(pathOf(`etcd-${version}`), [...node.flags(), ...flags]);
      return node.process;
    },
    /** As systemd would: a leader waits long for a handover if its peers are stopping too. */
    async stop() {
      const running = node.process;
      const timer = setTimeout(() => running.kill(), 1500);
      await running.stop();
      clearTimeout(timer);
    },
    kill: () => node.process.kill(),
    ctlArgs: (args) => [
      toolOf(version, "etcdctl"),
      ["--endpoints", node.clientUrl, ...node.ctlFlags, ...args],
      { env: { ETCDCTL_API: "3" } },
    ],
    ctl: (...args) => output(...node.ctlArgs(args)),
    tryCtl: (...args) =>
      run(...node.ctlArgs(["--command-timeout=2s", "--dial-timeout=1s", ...args])),
    /** Retries a command until the cluster takes it. */
    async ctlEventually(...args) {
      let last = null;
      const succeeds = async () => {
        last = await node.tryCtl(...args);
        return last.code === 0;
      };
      await until(succeeds, `etcdctl ${args.join(" ")} on ${node.name}`);
      return last.stdout;
    },
    /** The cluster as this node sees it, with ids in hex. */
    async cluster() {
      const { header, members } = parse(await node.ctlEventually("member", "list", "-w", "json"));
      const hex = (id) => BigInt(id.toString()).toString(16);
      return {
        clusterId: hex(header.cluster_id),
        memberId: hex(header.member_id),
        members: members
          .map(({ ID, name = "", peerURLs, isLearner = false }) => ({
            id: hex(ID),
            name,
            peerUrls: peerURLs,
            isLearner,
          }))
          .sort((a, b) => a.name.localeCompare(b.name)),
      };
    },
    keys: async (prefix = "") =>
      (await node.ctlEventually("get", "--prefix", prefix, "--keys-only"))
        .split("\n")
        .filter(Boolean),
  };
  return node;
}

/** Nodes named n1, n2 and so on. */
export async function etcdNodes(version, count, options?) {
  const nodes = [];
  for (let number = 1; number <= count; number++)
    nodes.push(await etcdNode(version, `n${number}`, options));
  return nodes;
}

/**
 * Checks that exactly these nodes are one cluster that takes a write. Each must answer under its
 * own id, because a node that fell back to a proxy looks healthy too.
 */
export async function expectCluster(nodes) {
  await nodes[0].ctlEventually("put", "probe", "written");
  const views = await Promise.all(nodes.map((node) => node.cluster()));
  const expected = nodes
    .map(({ name, peerUrl }, index) => ({
      id: views[index].memberId,
      name,
      peerUrls: [peerUrl],
      isLearner: false,
    }))
    .sort((a, b) => a.name.localeCompare(b.name));
  for (const node of nodes) {
    expect(await node.ctlEventually("get", "probe", "--print-value-only")).toBe("written\n");
    await expect.poll(async () => (await node.cluster()).members).toEqual(expected);
  }
  return { clusterId: views[0].clusterId, members: expected };
}

/** Checks also that the service shows the ids that etcd itself arrived at. */
export async function expectFormed(token, nodes) {
  const { clusterId, members } = await expectCluster(nodes);
  const shown = await token.show();
  expect(shown).toMatchObject({ state: "complete", clusterId });
  expect(shown.members.map(({ id }) => id).sort()).toEqual(members.map(({ id }) => id).sort());
}

/** Waits until this many nodes are listed. */
export function registered(token, count) {
  return until(async () => (await token.show()).members.length === count, `${count} registrations`);
}
