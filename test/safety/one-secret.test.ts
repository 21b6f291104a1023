import { join } from "node:path";
import { expect } from "vitest";
import { newSecret } from "../../src/secret/secret.ts";
import { testInNamespaces } from "../faults/agents/needs.ts";
import { createNetwork } from "../faults/agents/network.ts";
import { adminKey } from "../support/client.ts";
import { bootMachine } from "../support/machine.ts";
import { executable } from "../support/muster.ts";
import { output, start, until } from "../support/processes.ts";
import { versionsOr } from "../support/programs.ts";
import { scratchDir } from "../support/scratch.ts";

// With DEAD_AFTER=default the line has no flag at all, and the test takes eight minutes.
const { DEAD_AFTER = "3s" } = process.env;
const haste = DEAD_AFTER === "default" ? "" : `--dead-after ${DEAD_AFTER}`;

for (const version of versionsOr("3.4"))
  testInNamespaces(version)(
    `hosts that run only the one line keep strangers out, and their cluster whole, on ${version}`,
    { timeout: haste ? 400_000 : 1_200_000 },
    async () => {
      const network = await createNetwork();
      const { hub } = network;
      const origin = `http://${hub.address}:8087`;
      const serving = ["serve", "--db", join(scratchDir(), "muster.db")];
      const service = start(...hub.command(executable, ...serving), {
        env: { DISC_ADMIN_KEY: adminKey },
      });
      await service.logged(/"listening"/);
      const fetched = (path) => output(...hub.command("curl", "-fsS", origin + path));
      const url = await fetched("/new?size=3");
      const show = async () => JSON.parse(await fetched(`/api/v1/tokens/${url.split("/").at(-1)}`));
      const secret = newSecret();

      async function addHost(name) {
        const host = await network.addHost(name);
        const machine = await bootMachine(version, name, host);
        await machine.sh("mount -t tmpfs none /usr/local/bin && rm bin/muster");
        const node = {
          ...machine,
          name,
          async move() {
            node.address = network.newAddress();
            await host.setAddress(node.address);
          },
          install: (given) =>
            machine.trySh(
              `curl -fsS ${origin}/install.sh | ${given ? `MUSTER_SECRET=${given}` : ""} sh -s -- ${url} ${haste}`,
            ),
          cutPower: () => machine.trySh("kill -9 -1"),
          etcdctl: (words) =>
            until(
              async () => (await machine.trySh(`muster etcdctl ${words}`)).stdout,
              `${name} to answer ${words}`,
            ),
        };
        await node.move();
        return node;
      }
      const [h1, h2, h3, h4, h5] = await Promise.all(["h1", "h2", "h3", "h4", "h5"].map(addHost));
      const expectMembers = async (hosts) => {
        const listed = async () => {
          const { roster, health } = await show();
          const seats = roster?.members.map(({ name, peerUrls }) => `${name}=${peerUrls}`);
          return [health.votersUp, health.notices.map(({ code }) => code), seats?.sort()];
        };
        await expect
          .poll(listed, { interval: 300, timeout: haste ? 120_000 : 450_000 })
          .toEqual([
            hosts.length,
            ["snapshots-local-only"],
            hosts.map(({ name, address }) => `${name}=https://${address}:2380`).sort(),
          ]);
        for (const host of hosts)
          expect(await host.etcdctl("get kept --print-value-only")).toBe("1\n");
      };

      const open = await h1.install();
      expect(open).toMatchObject({ code: 2, stderr: expect.stringContaining("| MUSTER_SECRET=") });
      expect(await show()).toMatchObject({ state: "unused", agents: [] });
      for (const host of [h1, h2, h3])
        expect(await host.install(secret)).toMatchObject({ code: 0 });
      await h1.etcdctl("put kept 1");
      await expectMembers([h1, h2, h3]);

      for (const [given, cause] of [
        [newSecret(), "is not the one"],
        [undefined, "none was given"],
      ])
        expect(await h4.install(given)).toMatchObject({
          code: 2,
          stderr: expect.stringContaining(cause),
        });
      await h4.sh(`curl -fsS ${origin}/install.sh | sh`);
      await h4.sh(`MUSTER_SECRET=${secret} muster cert app --out own`);
      await h4.sh(`MUSTER_SECRET=${newSecret()} muster cert app --out other`);
      const reaches = async (folder, target) => {
        const files = folder ? `--cert ${folder}/app.crt --key ${folder}/app.key` : "";
        return (
          (await h4.trySh(`curl -fsk --http1.1 --max-time 5 ${files} ${target}/version`)).code === 0
        );
      };
      const tries = [
        ["own", "https", 2379],
        ["own", "https", 2380],
        ...[2379, 2380].flatMap((port) => [
          ["other", "https", port],
          ["", "https", port],
          ["", "http", port],
        ]),
      ];
      const admitted = [];
      for (const [folder, scheme, port] of tries)
        if (await reaches(folder, `${scheme}://${h1.address}:${port}`))
          admitted.push([folder, port]);
      expect(admitted).toEqual([["own", 2379]]);

      const seen = await h1.sh(
        "cat /proc/[0-9]*/cmdline /proc/$(pidof etcd)/environ /run/units/*.log /etc/systemd/system/*.service",
      );
      expect(seen).toContain("--peer-client-cert-auth=true");
      expect(seen + service.log + JSON.stringify(await show())).not.toContain(secret);

      for (const host of [h4, h5]) expect(await host.install(secret)).toMatchObject({ code: 0 });
      await h5.logged("muster-node", /"stand-by"/);
      await h5.sh("systemctl stop muster-node");
      await h1.cutPower();
      await expectMembers([h2, h3, h4]);

      await Promise.all([h2, h3].map(({ cutPower }) => cutPower()));
      await h5.sh("systemctl start muster-node");
      await h4.logged("muster-node", /"no-quorum"/);
      await until(async () => (await show()).health.votersUp === 0);
      await h4.sh(`muster recover ${url} --key ${adminKey} --yes`);
      await h1.sh("systemctl start muster-node");
      await h1.logged("muster-node", /"refuse"/);
      await h1.sh("muster wipe --data-dir /var/lib/etcd --yes && systemctl start muster-node");
      const members = [h1, h4, h5];
      await expectMembers(members);

      const { clusterId } = await show();
      await Promise.all(members.map(({ cutPower }) => cutPower()));
      await Promise.all(members.map(({ move }) => move()));
      await Promise.all(members.map((host) => host.sh("systemctl start muster-node")));
      await expectMembers(members);
      expect((await show()).clusterId).toBe(clusterId);
    },
  );
