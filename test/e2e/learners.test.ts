import { appendFileSync, copyFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { inspectDataDir } from "../../src/etcd/data-dir/inspect.ts";
import { at, expectWhole, makeSite, specs, write } from "../doctor/plan/site.ts";
import { agentCluster, rosterIs, startAgent, tappedUrl } from "../support/agents.ts";
import { etcdNodes, expectCluster } from "../support/etcd.ts";
import { envFile, follow, operatorShell } from "../support/operator.ts";
import { until } from "../support/processes.ts";
import { alsoWhenWide, testWith } from "../support/programs.ts";
import { addLearner, formStatic, joiningFlags, judgeDir, movePeerUrl } from "../support/scenes.ts";
import { scratchDir } from "../support/scratch.ts";

// Later patches of etcd hide most of this.
const test = testWith("etcd-3.4");
const kinds = [
  ["started", true],
  ["never-started", false],
];

const listedBy = async (voter, node) =>
  (await voter.cluster()).members.find(({ peerUrls }) => peerUrls[0] === node.peerUrl);

/** Waits until a learner has told the cluster its name, and has keys. */
async function caughtUp(voter, learner) {
  await until(async () => (await listedBy(voter, learner))?.name, `${learner.name} to start`);
  const anyKey = ["get", "", "--prefix", "--limit=1", "--consistency=s"];
  await until(async () => (await learner.tryCtl(...anyKey)).stdout, `keys on ${learner.name}`);
}

test.for([kinds[0], ...alsoWhenWide(kinds[1])])(
  "a survivor whose snapshot holds a %s learner is restored",
  async ([, hasStarted]) => {
    const site = await makeSite("3.4");
    site.etcdFlags.push("--snapshot-count=5");
    const [learner, ...voters] = await site.nodes("learner", "n1", "n2");
    await site.boot(voters);
    await addLearner(voters[0], learner);
    if (hasStarted) {
      const flags = [...learner.flags(), ...joiningFlags([...voters, learner])];
      const unit = join(site.env.UNITS, "etcd-learner.service");
      appendFileSync(unit, `ExecStart=etcd ${flags.join(" ")}\n`);
      await site.shell("systemctl start etcd-learner");
      await caughtUp(voters[0], learner);
    }
    // More entries than --snapshot-count.
    const keys = await write(voters[0], ..."abcdefgh");
    for (const node of [learner, ...voters]) await node.kill();

    await site.follow(await site.plan("restore", "--survivor=n1", specs(voters)));
    await expectWhole(voters, keys);
  },
);

test("an agent whose address changes while it is a learner ends as a real voter", async () => {
  const { token, nodes, run } = await agentCluster("3.4", 2, 3);
  const joiner = nodes[2];
  // Without the lease, its agent cannot promote it.
  const url = await tappedUrl(
    token,
    async (route, body) =>
      route === "lease" && body.duration > 0 && Boolean((await listedBy(nodes[0], joiner))?.name),
  );
  await token.order("resize", { size: 3 });
  startAgent(joiner, url);
  await caughtUp(nodes[0], joiner);
  await joiner.kill();
  expect(await listedBy(nodes[0], joiner)).toMatchObject({ isLearner: true });

  await movePeerUrl(joiner);
  run(joiner);
  await rosterIs(token, nodes);
  expect.soft(joiner.process.stdout).not.toContain('"decision":"update-url"');
  await nodes[0].kill();
  await nodes[1].ctlEventually("put", "with-its-vote", "1");
});

test("the doctor has a learner with a new address join afresh", async () => {
  const nodes = await etcdNodes("3.4", 2);
  const [voter, learner] = nodes;
  await formStatic([voter]);
  await addLearner(voter, learner);
  learner.start(...joiningFlags(nodes));
  await caughtUp(voter, learner);
  await learner.stop();
  await movePeerUrl(learner);

  const config = envFile({ INITIAL_ADVERTISE_PEER_URLS: learner.peerUrl });
  const report = await judgeDir(learner, "--config", config, at(voter));
  expect(JSON.stringify(report.steps)).not.toContain("member update");
  expect(report).toMatchObject({ verdict: "backup-then-wipe", reason: "learner-moved" });
  await follow(operatorShell("3.4"), report.steps, learner);
  await expectCluster(nodes);
});

testWith("etcd-3.6").for(kinds)(
  "two %s learners are read from a dir, also when only its WAL has them",
  async ([, hasStarted]) => {
    const nodes = await etcdNodes("3.6", 3);
    const [voter, ...learners] = nodes;
    const twoLearners = "--max-learners=2";
    const [db, earlier] = [join(voter.dataDir, "member/snap/db"), join(scratchDir(), "db")];
    await formStatic([voter], twoLearners);
    await voter.stop();
    copyFileSync(db, earlier);
    voter.start(twoLearners);
    const ids = [];
    for (const learner of learners) {
      ids.push(await addLearner(voter, learner));
      if (!hasStarted) continue;
      learner.start(twoLearners, ...joiningFlags(nodes.slice(0, ids.length + 1)));
      await caughtUp(voter, learner);
    }
    await write(voter, "a", "b");
    await voter.stop();
    const readLearners = async () => {
      const { members, pending } = (await inspectDataDir(voter.dataDir)).membership;
      const found = [
        ...members.filter(({ isLearner }) => isLearner),
        ...(hasStarted ? [] : pending),
      ];
      return new Set(found.map(({ id }) => id));
    };

    expect(await readLearners(), "with its own db").toEqual(new Set(ids));
    copyFileSync(earlier, db);
    expect(await readLearners(), "with an earlier db").toEqual(new Set(ids));
  },
);
