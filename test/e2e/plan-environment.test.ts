import { spawnSync } from "node:child_process";
import { appendFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { at, expectWhole, makeSite, specs, write } from "../doctor/plan/site.ts";
import { etcdNodes, expectCluster } from "../support/etcd.ts";
import { muster, serve } from "../support/muster.ts";
import { envFile, follow, form, operatorShell } from "../support/operator.ts";
import { run } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { addLearner, formStatic, judgeDir, leaderFirst } from "../support/scenes.ts";
import { freePort } from "../support/scratch.ts";

const test = testWith("etcd-3.4");
const ownMounts = ["--map-root-user", "--mount"];
const canMount = spawnSync("unshare", [...ownMounts, "true"]).status === 0;

/** What an operator may have exported for some other cluster. */
const etcdctlVariables = async () => ({
  ETCDCTL_ENDPOINTS: `http://127.0.0.1:${await freePort()}`,
  ETCDCTL_WRITE_OUT: "table",
});

/** A running cluster of one, and a way to plan its restore from a snapshot. */
async function withSnapshot(version, options?) {
  const site = await makeSite(version, options);
  const [node] = await site.nodes("n1");
  await site.boot([node]);
  const keys = await write(node, "a");
  const file = join(site.home, "snapshot.db");
  await node.ctl("snapshot", "save", file);
  const planRestore = (...args) =>
    site.plan("restore", ...args, `--snapshot=${file}`, specs([node]));
  return { site, node, keys, planRestore };
}

test("moving data aside fails, and moves nothing, if the WAL dir is a mount point", async ({
  skip,
}) => {
  skip(!canMount, "this user cannot have a mount namespace");
  const { site, node, planRestore } = await withSnapshot("3.4", { walDir: true });
  await node.kill();
  const { steps } = await planRestore();
  const { command } = steps.find(({ text }) => text.startsWith("Move any old data aside"));
  const script = 'mount --bind n1.wal n1.wal && echo mounted && sh -c "$0"';
  const { code, stdout } = await run("unshare", [...ownMounts, "sh", "-c", script, command], {
    cwd: site.home,
    env: site.env,
  });
  expect(stdout).toContain("mounted");
  expect({
    hasFailed: code !== 0,
    hasDb: existsSync(join(node.dataDir, "member/snap/db")),
  }).toEqual({ hasFailed: true, hasDb: true });
});

test("a plan checks its token with muster token verify, and parses no JSON with sed", async () => {
  const { planRestore } = await withSnapshot("3.4");
  const token = await (await serve()).newToken(1);
  const { steps } = await planRestore(token.url);
  const lines = steps.flatMap(({ command, check }) => [command ?? "", check]);
  expect(lines.filter((line) => /--json.*\bsed\b/s.test(line))).toEqual([]);
  expect(steps.at(-1).check).toMatch(/muster token verify .*--endpoints/);
});

test("muster token verify passes only if the token shows the cluster's id and members", async () => {
  const service = await serve();
  const [token, unused, other] = await Promise.all([1, 1, 1].map(service.newToken));
  const [node, added] = await etcdNodes("3.4", 2);
  await form(token, [node]);
  const { clusterId, members } = await node.cluster();
  const sameMembers = members.map((member) => ({ ...member, clientUrls: [node.clientUrl] }));
  await other.order("adopt", { clusterId: "abc", raftIndex: 1, members: sameMembers });
  expect([(await token.show()).clusterId, (await other.show()).clusterId]).toEqual([
    clusterId,
    "abc",
  ]);
  const verify = async ({ url }) => (await muster(["token", "verify", url, at(node)])).code;

  expect(await Promise.all([token, unused, other].map(verify))).toEqual([0, 1, 1]);
  await addLearner(node, added);
  expect(await verify(token)).toBe(1);
});

for (const version of ["3.4", "3.6"]) {
  testWith(`etcd-${version}`)(
    `a restore on etcd ${version} works with etcdctl's variables exported`,
    async () => {
      const { site, node, keys, planRestore } = await withSnapshot(version);
      await node.kill();
      Object.assign(site.env, await etcdctlVariables());
      await site.follow(await planRestore());
      await expectWhole([node], keys);
    },
  );
}

test("the leader is removed with etcdctl's variables exported", async () => {
  const site = await makeSite("3.4");
  const nodes = await site.nodes("n1", "n2");
  await site.boot(nodes);
  const keys = await write(nodes[0], "a");
  const [leader, heir] = await leaderFirst(nodes);
  const plan = await site.plan("scale", at(heir), `--remove=${leader.name}`);
  expect(JSON.stringify(plan.steps)).toContain("move-leader");
  Object.assign(site.env, await etcdctlVariables());
  await site.follow(plan);
  await expectWhole([heir], keys);
});

test("the doctor's steps work with etcdctl's variables exported", async () => {
  const nodes = await etcdNodes("3.4", 2);
  await formStatic(nodes);
  const [leader, removed] = await leaderFirst(nodes);
  await leader.ctlEventually("member", "remove", (await removed.cluster()).memberId);
  await removed.stop();
  await leader.ctlEventually("put", "alone", "1");
  const config = envFile({ NAME: removed.name, INITIAL_ADVERTISE_PEER_URLS: removed.peerUrl });
  const { reason, steps } = await judgeDir(removed, "--config", config, at(leader));
  expect(reason).toBe("removed-member");
  await follow(operatorShell("3.4"), steps, removed, { env: await etcdctlVariables() });
  await expectCluster(nodes);
});

test("the first check sees through a unit that starts etcd with bash -c", async () => {
  const { site, node, planRestore } = await withSnapshot("3.4");
  const unit = join(site.env.UNITS, "etcd-n1.service");
  const variables = { NAME: node.name, DATA_DIR: node.dataDir, LISTEN_CLIENT_URLS: node.clientUrl };
  for (const [name, value] of Object.entries(variables))
    appendFileSync(`${unit}.env`, `ETCD_${name}="${value}"\n`);
  const flags = Object.keys(variables)
    .map((name) => `--${name.toLowerCase().replaceAll("_", "-")}="\${ETCD_${name}}"`)
    .join(" ");
  const inPlace = await planRestore();
  const before = at(node);
  await site.readdress(node);
  const moving = await site.plan("change-urls", before, specs([node]));

  // As the unit file has it, and as systemd shows it.
  for (const quote of [(line) => JSON.stringify(line), (line) => line]) {
    for (const { steps } of [inPlace, moving]) {
      const firstCheck = (more) => {
        const line = `GOMAXPROCS=$(nproc) /usr/bin/etcd ${flags}${more}`;
        appendFileSync(unit, `ExecStart=/bin/bash -c ${quote(line)}\n`);
        return site.shell(steps[0].check);
      };
      expect(await firstCheck("")).toMatchObject({ code: 0 });
      expect(await firstCheck(" --snapshot-count=500")).toMatchObject({
        code: 1,
        stdout: "snapshot-count\n",
      });
    }
  }
});
