import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished } from "vitest";
import { call } from "./client.ts";
import { allMetrics, listed } from "./fleet.ts";
import { muster } from "./muster.ts";

const alarming =
  /is down|no-quorum|is silent|does not serve|member-silent|member-dead|without-leader|takes no writes|Quorum is lost|muster\s+recover|plan\s+restore/;

/** Samples all that tells a token's health, until `end`. Nothing may be alarming, and nothing healthy too soon. */
export function sampleStart(service, token, { withCommands = true } = {}) {
  const alarms = new Set();
  const states = new Set();
  const note = (where, text, pattern = alarming) => {
    if (pattern.test(text)) alarms.add(`${where}: ${text}`);
  };
  let isOver = false;
  const repeat = async (look) => {
    for (; !isOver; await sleep(40)) await look();
  };
  const loops = [
    repeat(async () => {
      const { health, agents } = await token.show();
      const { status, isStarting, voters, votersUp, problems, members } = health;
      states.add(isStarting ? "starting" : status);
      for (const { role, state } of members) states.add(`${role} ${state}`);
      if (status === "healthy" && (isStarting || votersUp < voters)) alarms.add("healthy too soon");
      note("health", `is ${status} ${JSON.stringify(problems)}`);
      note("agents", agents.map(({ activity, detail }) => `${activity} ${detail}`).join());
      note("diagnosis", JSON.stringify((await call(`${token.api}/diagnosis`)).body.findings));
    }),
    repeat(async () => {
      const metrics = (await allMetrics(service.origin)).split("\n");
      note(
        "metrics",
        metrics
          .filter((line) =>
            /"down"} [1-9]|^muster_cluster_problems.*(no-quorum|member-)/.test(line),
          )
          .join(),
        /./,
      );
      note("list", (await listed(service.origin, "health=down")).join(), /./);
    }),
    ...(withCommands ? ["status", "doctor"] : []).map((verb) =>
      repeat(async () => note(verb, (await muster([verb, token.url])).stdout)),
    ),
  ];
  const stop = () => {
    isOver = true;
    return Promise.all(loops);
  };
  onTestFinished(stop);
  return {
    states,
    /** Waits as a script would, and then judges the samples. */
    async end() {
      const { code, stdout, stderr } = await muster(["status", token.url, "--wait", "90s"]);
      note("status --wait", stdout + stderr);
      await stop();
      expect([code, ...alarms]).toEqual([0]);
    },
  };
}
