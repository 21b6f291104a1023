import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { inspectDataDir } from "../../src/etcd/data-dir/inspect.ts";
import { RaftLog } from "../../src/etcd/data-dir/wal/raft-log.ts";
import { readWal } from "../../src/etcd/data-dir/wal/wal.ts";
import { appendRecords } from "../../src/etcd/data-dir/wal/writer.ts";
import { at, expectKnown, expectWhole, makeSite, specs, write } from "../doctor/plan/site.ts";
import { putV2, v2Flags } from "../etcd/data-dir/real.ts";
import { encode, entry, v3Request } from "../etcd/data-dir/synthetic.ts";
import { serve } from "../support/muster.ts";
import { until } from "../support/processes.ts";
import { alsoWhenWide, testWith, versionsOr } from "../support/programs.ts";
import { revisionOf } from "../support/recovery.ts";

testWith("etcd-3.7")("a snapshot becomes a new cluster that the old token knows", async () => {
  const site = await makeSite("3.7");
  const nodes = await site.nodes("n1", "n2", "n3");
  const token = await (await serve()).newToken();
  site.env.DISC_KEY = token.key;
  const before = await site.boot(nodes.slice(0, 2));
  const keys = await write(nodes[0], "a", "b");
  const file = join(site.home, "it's a $(snapshot).db");
  await nodes[0].ctl("snapshot", "save", file);
  await write(nodes[0], "later");
  for (const node of nodes) await node.kill();

  const plan = await site.plan("restore", token.url, `--snapshot=${file}`, specs(nodes));
  expect(plan.notes).toContainEqual(expect.stringContaining("logs in to etcd with a password"));
  await site.follow(plan);
  const after = await expectWhole(nodes, keys);
  expect(after.clusterId).not.toBe(before.clusterId);
  expect(await revisionOf(nodes[2])).toBeGreaterThan(1e9);
  await expectKnown(token, nodes, after);
});

testWith("etcd-3.4")(
  "a survivor whose db is ahead of its log does not diverge from the joiners",
  async () => {
    const site = await makeSite("3.4");
    const nodes = await site.nodes("n1", "n2", "n3");
    const token = await (await serve()).newToken();
    site.env.DISC_KEY = token.key;
    await site.boot(nodes, token);
    const keys = [];
    await until(async () => {
      keys.push(...(await write(nodes[0], `key${keys.length}`)));
      await sleep(400);
      const { db, wal } = await inspectDataDir(nodes[0].dataDir);
      return db.consistentIndex > wal.commit;
    }, "a db that is ahead");
    for (const node of nodes) await node.kill();

    await site.follow(await site.plan("restore", token.url, "--survivor=n1"));
    await expectKnown(token, nodes, await expectWhole(nodes, keys));
  },
);

/** Logs a put in a stopped node's WAL, as a leader does before any other member has it. */
async function logUncommitted(dataDir, ownWalDir, key) {
  const { wal, walDir } = await inspectDataDir(dataDir, ownWalDir);
  const put = v3Request(4, encode({ 1: key, 2: "1" }));
  const [type, data] = entry(wal.lastTerm, wal.lastIndex + 1, put);
  await appendRecords(await readWal(walDir, new RaftLog()), [{ type, data }]);
  return key;
}

for (const version of versionsOr("3.7"))
  testWith(`etcd-${version}`)(
    `on ${version} a survivor keeps an entry that only its log has, and shuts an old member out`,
    async () => {
      const hasV2 = version === "3.4";
      const site = await makeSite(version, { walDir: hasV2 });
      site.etcdFlags.push(...v2Flags(version));
      const [n1, lost, n3] = await site.nodes("n1", "lost", "n3");
      const before = await site.boot([n1, lost]);
      const keys = await write(n1, "a");
      if (hasV2) await putV2(n1, "old", "kept");
      for (const node of [n1, lost]) await node.kill();
      const walDirOf = ({ name }) => (hasV2 ? join(site.home, `${name}.wal`) : undefined);
      keys.push(await logUncommitted(n1.dataDir, walDirOf(n1), "k/uncommitted"));

      await site.follow(await site.plan("restore", "--survivor=n1", specs([n1, n3])));
      const old = lost.start(...(hasV2 ? ["--wal-dir", walDirOf(lost)] : []));
      await old.logged(/cluster ID mismatch/i);
      expect((await lost.tryCtl("put", "k/old", "1")).code).not.toBe(0);
      expect((await expectWhole([n1, n3], keys)).clusterId).not.toBe(before.clusterId);
      for (const { clientUrl } of hasV2 ? [n1, n3] : [])
        expect((await (await fetch(`${clientUrl}/v2/keys/old`)).json()).node.value).toBe("kept");
    },
  );

testWith("etcd-3.6", "openssl")(
  "change-urls rebuilds a pool that has lost quorum, over TLS",
  async () => {
    const site = await makeSite("3.6", { tls: true, systemd: false });
    const nodes = await site.nodes("n1", "n2");
    const { clusterId } = await site.boot(nodes);
    const keys = await write(nodes[0], "a", "b");
    await write(nodes[0], "b");
    for (const node of nodes) {
      await node.kill();
      await site.readdress(node);
    }

    await site.follow(await site.plan("change-urls", "--survivor=n1", specs(nodes)));
    expect((await expectWhole(nodes, keys)).clusterId).not.toBe(clusterId);
  },
);

testWith("etcd-3.4").for([true, ...alsoWhenWide(false)])(
  "a v2 backup is restored (with v3: %s)",
  async (withV3) => {
    const site = await makeSite("3.4", { walDir: !withV3 });
    site.etcdFlags.push("--enable-v2");
    const nodes = await site.nodes("n1", "n2");
    await site.boot(nodes.slice(0, 1));
    const keys = await write(nodes[0], "a", "b");
    const v2 = (node, command) => site.shell(`ETCDCTL_API=2 etcdctl ${at(node)} ${command}`);
    await v2(nodes[0], "set /old kept");
    await site.shell("systemctl stop etcd-n1");
    const source = withV3 ? "--with-v3" : "--wal-dir n1.wal";
    expect(
      await v2(nodes[0], `backup --data-dir n1.etcd --backup-dir backup ${source}`),
    ).toMatchObject({ code: 0 });

    const plan = await site.plan(
      "restore",
      "--backup-dir=backup",
      "--etcd-version=3.4",
      specs(nodes),
    );
    expect(plan.losses.join().includes("All v3 keys")).toBe(!withV3);
    await site.follow(plan);
    await expectWhole(nodes, withV3 ? keys : []);
    for (const node of nodes) expect((await v2(node, "get /old")).stdout).toBe("kept\n");
  },
);
