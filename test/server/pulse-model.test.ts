import { expect, onTestFinished, test } from "vitest";
import { viewToken } from "../../src/api/show-token.ts";
import { adopt } from "../../src/cluster/adopt.ts";
import { setDrain } from "../../src/cluster/agents/drain.ts";
import { applyHeartbeat } from "../../src/cluster/agents/heartbeat.ts";
import { acceptRollback } from "../../src/cluster/agents/marks.ts";
import { holdLease, markLeft } from "../../src/cluster/agents/membership.ts";
import { shortenBeat } from "../../src/cluster/agents/pulse.ts";
import { ask } from "../../src/cluster/recovery/inquiries.ts";
import { settle } from "../../src/cluster/settle.ts";
import { noSightings } from "../../src/discovery/entries/presence.ts";
import { Registry } from "../../src/service/registry.ts";
import { Watchdog } from "../../src/service/watchdog.ts";
import { openStore } from "../../src/store/open.ts";
import { randomFrom } from "../faults/random.ts";
import { emptyDatabase } from "../support/database.ts";
import { policy, recordsOf } from "../support/service.ts";

const deadAfter = 20_000;
const baseUrl = "http://muster.example";
const arrival = { source: "", baseUrl, sightings: noSightings };
const memberOf = (name) => ({
  ...{ id: name, name, isLearner: false },
  ...{ peerUrls: [`http://${name}:2380`], clientUrls: [`http://${name}:2379`] },
});
const reportOf = (names, raftIndex) => ({
  clusterId: "c1",
  members: [...names].map(memberOf),
  raftIndex,
});

function beatOf(name, { isRunning, leaderId, roster, index, dbSize, isReleased, runId }) {
  const { id, isLearner, ...node } = memberOf(name);
  const released = {
    ...{ ...node, activity: "supervise", detail: "", deadAfter, isRunning },
    cluster: isRunning ? reportOf(roster, index) : undefined,
  };
  if (isReleased) return released;
  const vitals = { version: "3.7.0", dbSize, dbQuota: 1000, alarms: [], leaderId, term: 2 };
  return {
    ...{ ...released, memberId: id, isServing: isRunning, runId },
    ...(isRunning && { vitals, mark: { term: 2, index, secret: name.repeat(16) } }),
  };
}

/** What an agent's state may turn to. */
const turns = [
  (agent) => ({ isSilent: !agent.isSilent }),
  (agent) => ({ isRunning: !agent.isRunning }),
  (agent) => ({ leaderId: agent.leaderId === "a" ? "b" : "a" }),
  (agent) => ({ roster: agent.roster === "abc" ? "abd" : "abc" }),
  (agent) => ({ dbSize: agent.dbSize > 800 ? 100 : 790 }),
  (agent) => ({ runId: `${agent.runId}+` }),
  () => ({ index: 1 }),
];
const orders = [
  ({ cluster }, { now }) => ({
    cluster: holdLease(cluster, { holder: "x", duration: 5000, ignoresDrain: true }, now),
  }),
  (records, { now }) => setDrain(records, "b", 9000, { now, source: "" }),
  (records, { now }) =>
    markLeft(records, { ...memberOf("d"), duration: 7000 }, { now, source: "" }),
  (records, { now }) => acceptRollback(records, { now, source: "" }),
  (records, moment) => ({ cluster: ask(records, "holdings", moment) }),
];

function shown(records, moment) {
  const view = viewToken(records, baseUrl, moment);
  return { ...view, marks: view.marks.toSorted((a, b) => (a.memberId < b.memberId ? -1 : 1)) };
}

/** All that an agent at rest may go by. */
function steadyPartOf({ health, marks, roster, agents, ...rest }) {
  const steady = agents.map(({ seenAt, downFor, notServingFor, ...agent }) => agent);
  return { ...rest, members: roster.members, agents: steady };
}

test.for([1, 2, 3])(
  "a token that takes pulses is the token that takes each heartbeat in full, seed %i",
  async (seed) => {
    const { chance, pick } = randomFrom(seed);
    const store = await openStore(await emptyDatabase());
    onTestFinished(() => store.close());
    let now = Date.UTC(2030, 0, 1);
    const registry = new Registry({
      store,
      policy: { ...policy, grace: 30_000 },
      clock: () => now,
    });
    registry.listening.since = () => 0;
    const watchdog = new Watchdog(registry, new AbortController().signal);
    const blank = recordsOf("t", {}, now);
    let model = { ...blank, ...adopt(blank, reportOf("abc", 1), true, { now, source: "" }) };
    await registry.apply("t", () => model);
    const applyToModel = (rule) => {
      const changed = { ...model, ...rule(model, registry.moment()) };
      model = { ...changed, ...settle(changed, model, registry.moment()) };
    };
    const healthy = { isSilent: false, isRunning: true, leaderId: "a", roster: "abc", runId: "r" };
    const agents = [..."abcd"].map((name) => ({
      ...healthy,
      name,
      index: 1,
      dbSize: 100,
      isReleased: name === "c",
    }));
    const counts = { pulses: 0, known: 0 };

    for (let step = 0; step < 500; step++) {
      now += chance(0.01) ? pick([6000, deadAfter, 3_600_000]) : 500;
      applyToModel(() => ({}));
      await watchdog.reviewDue();
      if (chance(0.02)) {
        const order = pick(orders);
        applyToModel(order);
        await registry.apply("t", order);
      }
      const agent = agents[step % agents.length];
      if (chance(0.05)) Object.assign(agent, pick(turns)(agent));
      else if (chance(0.08)) Object.assign(agent, healthy);
      Object.assign(agent, { index: agent.index + 3, dbSize: agent.dbSize + 1 });
      if (!agent.isSilent) {
        const beat = beatOf(agent.name, agent);
        const rule = (records, moment) => applyHeartbeat(records, beat, arrival, moment);
        applyToModel(rule);
        const taken = await registry.takePulse("t", shortenBeat(beat));
        if (taken) counts.pulses++;
        else await registry.apply("t", rule);
        const view = steadyPartOf(shown(model, registry.moment()));
        if (taken && taken === agent.stamp) {
          counts.known++;
          expect(agent.view, `the kept view at step ${step}`).toEqual(view);
        }
        Object.assign(agent, { view, stamp: (await store.get("t")).cluster.unchanged.stamp });
      }
      await watchdog.reviewDue();
      const stored = await store.get("t");
      expect(shown(stored, registry.moment()), `step ${step}`).toEqual(
        shown(model, registry.moment()),
      );
      expect([stored.cluster.review?.status, stored.token.timeline], `step ${step}`).toEqual([
        model.cluster.review?.status,
        model.token.timeline,
      ]);
    }
    expect(counts.pulses).toBeGreaterThan(150);
    expect(counts.known).toBeGreaterThan(80);
  },
);
