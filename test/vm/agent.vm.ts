import { expect, test } from "vitest";
import { newSecret } from "../../src/secret/secret.ts";
import { address, bootDebian } from "./machine.ts";
import { doctor, follow, getKey, putKey, secret, snippetOf } from "./node.ts";

const variables = "/etc/default/muster-node";

/** The secret and the token's URL are where only root reads them, and the keys where only etcd does. A run is too slow to stop at the first fault. */
async function expectPrivate({ sh, trySh, token }) {
  expect(await sh(`stat -c '%a %U' ${variables} /run/muster-node`)).toBe("600 root\n700 etcd");
  expect(await sh("find /run/muster-node -type f -printf '%m\\n' | sort -u")).toBe("600");
  const name = token.url.split("/").at(-1);
  const open =
    await sh(`runuser -u nobody -- sh -c 'systemctl cat muster-node; systemctl show muster-node
    cat /proc/[0-9]*/cmdline; true' | tr '\\0' ' ' | grep -a -e muster -e etcd`);
  expect.soft(open).toContain("--peer-cert-file=/run/muster-node/");
  expect.soft(open).not.toMatch(new RegExp(`${secret}|${name}`));
  // This shell's own command is in /run/test-command, and the output of the last beside it.
  const files = `find /etc /run /tmp /var/lib/etcd /var/lib/cloud /var/log -type f -readable ! -name 'test-*'`;
  const readable = await trySh(
    `runuser -u nobody -- ${files} 2> /dev/null | xargs -d '\\n' grep -ls -e ${secret} -e ${name}`,
  );
  // The test itself wrote the seed.
  expect.soft(readable.stdout.replace("/var/lib/cloud/seed/nocloud/user-data\n", "")).toBe("");
  const etcdsOwn = "cat /proc/$(pgrep -x etcd)/environ";
  expect.soft(await sh(`{ journalctl; ${etcdsOwn}; } | grep -ac ${secret}; true`)).toBe("0");
  const lines = await sh(`journalctl -o cat -u muster-node | grep ${name}; true`);
  expect
    .soft(lines.split("\n").filter((line) => !/^$|ETCD_INITIAL_CLUSTER_TOKEN/.test(line)))
    .toEqual([]);
}

test("the one line makes a closed node, which needs no flags and outlives the service", async () => {
  const machine = await bootDebian((token) => `#!/bin/sh\n${snippetOf(token, "Agent", "Shell")}\n`);
  const { sh, trySh, token } = machine;
  const line = snippetOf(token, "Agent", "Shell");
  expect(line).toContain(`MUSTER_SECRET=${secret} sh`);
  expect((await trySh("for name in node nodejs; do command -v $name; done")).stdout).toBe("");
  const members = await sh("muster etcdctl --command-timeout 60s member list");
  expect(members).toContain(`started, node1, https://${address}:2380, https://${address}:2379`);
  expect(await sh(`curl -fsS ${token.url}`)).toContain(members.split(",")[0]);
  const mainPid = "$(systemctl show -p MainPID --value muster-node)";
  expect(await sh(`ps -o user= -p ${mainPid} -C etcd`)).toBe("etcd\netcd");
  expect(await sh("ls /var/lib/etcd/default")).toMatch(/^muster-wiped-\w+$/);
  await sh(`muster ${putKey}`);
  await expectPrivate(machine);

  for (const stranger of [
    "curl -fsS 127.0.0.1:2379/health",
    "curl -fsSk https://127.0.0.1:2379/health",
  ])
    expect((await trySh(stranger)).code).not.toBe(0);
  expect(await trySh(`runuser -u nobody -- muster ${getKey}`)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("sudo"),
  });
  expect(await sh("muster status --wait 2m")).toContain("is healthy");
  // Emulated, a TLS handshake can take longer than the usual 2 s.
  expect(await doctor(machine, "--command-timeout 30s")).toMatchObject({
    code: 0,
    nodes: [{ reason: "live-member" }],
  });

  await sh("systemctl stop muster-node && test ! -e /run/muster-node");
  await sh("muster cert app --out /root/app");
  // curl does not try again, so etcd serves by the time that systemctl returns.
  const tls = "--cacert /root/app/ca.crt --cert /root/app/app.crt --key /root/app/app.key";
  expect(
    await sh(`systemctl start muster-node && curl -fsS ${tls} https://127.0.0.1:2379/health`),
  ).toContain('"true"');

  const state = () => sh(`pgrep -x etcd; sha256sum ${variables}`);
  const before = await state();
  await sh(line.replace(`MUSTER_SECRET=${secret} `, ""));
  expect((await trySh(line.replace(secret, newSecret()))).code).toBe(2);
  expect(await state()).toBe(before);

  await sh("rm /etc/systemd/system/multi-user.target.wants/discovery.service");
  await machine.reboot();
  expect((await trySh("systemctl is-active discovery etcd muster-node")).stdout).toBe(
    "inactive\ninactive\nactive\n",
  );
  expect(await sh(`muster ${getKey}`)).toBe("hello");
  await expectPrivate(machine);
});

test("the service's steps after a rotation start the node empty, and keep its secret private", async () => {
  const machine = await bootDebian((token) => `#!/bin/sh\n${snippetOf(token, "Agent", "Shell")}\n`);
  const { sh, token } = machine;
  await sh(`muster ${putKey}`);
  const url = await sh(
    `curl -fsS -X POST -H 'Authorization: Bearer ${token.key}' '${token.url}/rotate?force=true'`,
  );
  const { nodes } = JSON.parse(
    await sh(`curl -fsS ${url.replace(/\w+$/, "api/v1/tokens/$&")}/diagnosis`),
  );
  const [check, ...steps] = nodes[0].steps;
  const { stdout } = await machine.trySh(`DATA_DIR=/var/lib/etcd; ${check.command}`);
  expect.soft(stdout).toContain("then-wipe");
  await follow(
    machine,
    steps.map(({ command }) => ({ command: command && `DATA_DIR=/var/lib/etcd; ${command}` })),
  );
  expect(await sh("muster status --wait 3m")).toContain("is healthy");
  expect(await sh(`muster ${getKey}`)).toBe("");
  expect(await sh(`cat ${variables}`)).toContain(url);
  await sh("ls -la /etc/default /etc/systemd/system/muster*");
  await expectPrivate({ ...machine, token: { url } });
});
