import { expect } from "vitest";
import { etcdNode, expectFormed } from "../support/etcd.ts";
import { debianMachine } from "../support/machine.ts";
import { serve } from "../support/muster.ts";
import { testWith } from "../support/programs.ts";

const test = testWith("etcd-3.4", "unshare", "nsenter");
const unitPath = "/etc/systemd/system/muster-node.service";

async function packagedNode(settings?) {
  const token = await (await serve()).newToken(1);
  const node = await etcdNode("3.4", "n1");
  const machine = await debianMachine(node, settings?.(token));
  await node.keys();
  const urls = `--peer-url ${node.peerUrl} --client-url ${node.clientUrl}`;
  const install = (flags = "", options?) =>
    machine.trySh(`muster install ${token.url} ${urls} ${flags}`, options);
  return { token, node, machine, install, urls };
}

test("it takes the place of a packaged etcd that is empty, and can be run again", async () => {
  const { token, node, machine, install } = await packagedNode();
  const flags =
    "--dead-after 10s --zone ' EU-1a' --user 'root:se$cret' -- --quota-backend-bytes 100000000";
  const options = { env: { ETCD_SNAPSHOT_COUNT: "777" } };
  expect(await install(`--dry-run ${flags}`)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Type=notify"),
  });
  expect(await machine.sh("ls /etc/systemd/system /var/lib/etcd/default")).not.toContain("muster");

  expect(await install(flags, options)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("disabled etcd.service"),
  });
  await expectFormed(token, [node]);
  await expect.poll(() => machine.sh("ls /var/lib/muster-etcd-snapshots")).toMatch(/\.db\n/);
  const unit = await machine.sh(`cat ${unitPath}`);
  expect(unit).toMatch(
    /^ExecStart=.* run --data-dir=.var.lib.etcd .* -- --quota-backend-bytes=100000000$/m,
  );
  expect(unit).toContain("\nRequiresMountsFor=/var/lib/etcd\n");
  expect(unit).not.toContain("cret");
  expect(unit).toContain(" --zone=eu-1a ");
  expect((await token.show()).agents).toMatchObject([{ zone: "eu-1a" }]);
  expect(
    await machine.sh("stat -c %a /etc/default/muster-node; grep ^ETCD /etc/default/muster-node"),
  ).toBe('600\nETCDCTL_USER="root:se\\$cret"\nETCD_SNAPSHOT_COUNT="777"\n');
  expect(await machine.sh("ls /etc/systemd/system/*.wants /var/lib/etcd/default")).toMatch(
    /wants:\nmuster-node.service\n\n.*\nmuster-wiped-\S+\n$/,
  );
  expect(await machine.doctor()).toMatchObject({
    code: 0,
    own: { name: "n1", dataDir: "/var/lib/etcd", reason: "live-member" },
  });

  const pid = () => machine.sh("systemctl show -p MainPID muster-node");
  const before = await pid();
  expect(await install(flags, options)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Kept"),
  });
  expect(await install(`--data-dir /var/lib/other ${flags}`)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("has a member in /var/lib/etcd,"),
  });
  expect(await pid()).toBe(before);
});

test("it stops with the doctor's verdict at a packaged etcd that holds a key", async () => {
  const { node, machine, install } = await packagedNode();
  await node.ctl("put", "precious", "1");
  for (const flags of ["", "--data-dir /var/lib/other"])
    expect(await install(flags)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/cluster-in-use[\s\S]*nothing was changed/),
    });
  expect(await node.keys()).toEqual(["precious"]);
  await machine.sh("systemctl disable --now etcd");
  expect(await install()).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/token-ignored[\s\S]*\/var\/lib\/etcd\/default/),
  });
  expect(await machine.sh("ls /etc/systemd/system /var/lib /var/lib/etcd/default")).not.toMatch(
    /muster|other/,
  );
});

test("the agent takes over a member in Debian's dir, with its name and address, and honours etcd's variables", async () => {
  const { token, node, machine } = await packagedNode((token) => ({
    DISCOVERY: token.url,
    NAME: "n1",
  }));
  await expectFormed(token, [node]);
  await machine.sh("systemctl disable --now etcd; echo renamed > /proc/sys/kernel/hostname");
  const preview = async (env = {}) =>
    JSON.parse((await machine.trySh(`muster run ${token.url} --dry-run --json`, { env })).stdout);
  expect(await preview()).toMatchObject({
    decision: "start",
    node: {
      name: "n1",
      dataDir: "/var/lib/etcd/default",
      peerUrls: [node.peerUrl],
      clientUrls: [node.clientUrl],
    },
  });
  const variables = {
    ETCD_NAME: "n2",
    ETCD_DATA_DIR: "/var/lib/n2",
    ETCD_INITIAL_ADVERTISE_PEER_URLS: "http://127.0.0.9:7001",
  };
  expect((await preview(variables)).node).toEqual({
    name: "n2",
    dataDir: "/var/lib/n2",
    peerUrls: ["http://127.0.0.9:7001"],
    clientUrls: ["http://127.0.0.9:2379"],
  });

  await machine.sh("cp -r /var/lib/etcd/default /var/lib/etcd/copy.etcd");
  expect(await machine.trySh(`muster run ${token.url}`)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/copy.etcd and .*default each hold/),
  });
  await machine.sh(
    "rm -r /var/lib/etcd/copy.etcd; cd /var/lib/etcd; mv default any; ln -s any link",
  );
  expect((await preview()).node.dataDir).toBe("/var/lib/etcd/any");
  await machine.sh("cd /var/lib/etcd; mkdir muster-any-snapshots; mv any ..; rm link");
  expect((await preview()).node.dataDir).toBe("/var/lib/etcd/any");
  await machine.sh("cd /var/lib/etcd; mv ../any .; ln -s any link");

  await machine.sh(`cd /var/lib; mv etcd/any disk; rm etcd/link; touch disk/notes
    echo ETCD_DATA_DIR=/var/lib/disk >> /etc/default/etcd; muster install ${token.url}`);
  expect(await node.keys()).toEqual(["probe"]);
  expect(await machine.sh("stat -c %U /var/lib/disk /var/lib/disk/notes")).toBe("root\nroot\n");
});

test("an agent that may not make its default folder stays healthy, and names the command that does", async () => {
  const { token, node, machine, urls } = await packagedNode();
  // Without that capability, root is a user like another.
  await machine.sh(`systemctl disable --now etcd; mkdir /var/lib/own; chown nobody /var/lib
    setpriv --bounding-set -dac_override muster run ${token.url} ${urls} --data-dir /var/lib/own --dead-after 3s > /var/log/agent 2>&1 &`);
  await expectFormed(token, [node]);
  const health = async () => (await token.show()).health;
  await expect
    .poll(health)
    .toMatchObject({ status: "healthy", notices: [{ code: "snapshots-skipped" }] });
  await machine.sh(/run `sudo (.*?)`/.exec((await health()).notices[0].message)[1]);
  await expect
    .poll(health)
    .toMatchObject({ snapshot: {}, notices: [{ code: "snapshots-local-only" }] });
});
