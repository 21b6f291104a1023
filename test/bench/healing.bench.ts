import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, expect } from "vitest";
import { timingOf } from "../../src/agent/settings/node.ts";
import { isServingAt } from "../../src/etcd/live/client.ts";
import { decides, rosterIs, startAgent } from "../support/agents.ts";
import { etcdNodes } from "../support/etcd.ts";
import { serve } from "../support/muster.ts";
import { until } from "../support/processes.ts";
import { testWith } from "../support/programs.ts";
import { leaderFirst } from "../support/scenes.ts";
import { report } from "./meter.ts";

// From 15 s on, requests have their default time-out.
const deadAfter = Number(process.env.BENCH_DEAD_AFTER_SECONDS ?? 15) * 1000;
const runs = Number(process.env.BENCH_RUNS ?? 3);
// etcd refuses a change until every voter has been connected for 5 s.
const settleTime = 5000;

/** A learner refuses the read, so this holds only of voters. */
async function allServe(nodes): Promise<boolean> {
  for (const { clientUrl } of nodes)
    if (!(await isServingAt(clientUrl, { timeout: 1000 }))) return false;
  return true;
}

/** Seconds from a signal to one member's agent and etcd, plus `--dead-after`, until three voters serve. */
async function timeToHeal(version: string, role: string, signal: string, phase: number) {
  const token = await (await serve()).newToken(3);
  const nodes = await etcdNodes(version, 4);
  const [members, standby] = [nodes.slice(0, 3), nodes[3]];
  const run = (node) => startAgent(node, token.url, ["--dead-after", `${deadAfter / 1000}s`]);
  members.forEach(run);
  await rosterIs(token, members);
  const victim = (await leaderFirst(members))[role === "leader" ? 0 : 1];
  run(standby);
  await standby.process.logged(/the cluster has 3 of 3 members/);
  await sleep(settleTime + phase * timingOf(deadAfter).tick);

  process.kill(-victim.process.pid, signal);
  const due = performance.now() + deadAfter;
  await sleep(deadAfter - 100);
  expect(standby.process.stdout).not.toContain('"decision":"replace"');
  await decides(standby, "join");
  const rest = [standby, ...members.filter((node) => node !== victim)];
  await until(() => allServe(rest), "three serving voters");
  return (performance.now() - due) / 1000;
}

function summaryOf(times: number[]): string {
  const sorted = times.toSorted((a, b) => a - b);
  const mean = times.reduce((sum, time) => sum + time, 0) / times.length;
  return `${mean.toFixed(1)} (${sorted[0]?.toFixed(1)} to ${sorted.at(-1)?.toFixed(1)})`;
}

const cases = ["3.7", "3.4"].flatMap((version) =>
  ["follower", "leader"].map((role) => ({ version, role, killed: [], paused: [] })),
);

for (const { version, role, killed, paused } of cases) {
  for (let run = 0; run < runs; run++) {
    testWith(`etcd-${version}`)(`a ${role} of etcd ${version} fails, run ${run + 1}`, async () => {
      // The runs spread the fault evenly between two of the standby's turns.
      const heal = (signal: string) => timeToHeal(version, role, signal, run / runs);
      const times = await Promise.all([heal("SIGKILL"), heal("SIGSTOP")]);
      killed.push(times[0]);
      paused.push(times[1]);
    });
  }
}

afterAll(() => {
  const rows = cases
    .filter(({ killed }) => killed.length > 0)
    .map(({ version, role, killed, paused }) => ({
      etcd: version,
      Member: role,
      Killed: summaryOf(killed),
      Paused: summaryOf(paused),
    }));
  if (rows.length > 0)
    report("Seconds from `--dead-after` to a whole cluster: mean (least to most)", rows);
});
