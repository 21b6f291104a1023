import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { agentCluster } from "../support/agents.ts";
import { versionsOr } from "../support/programs.ts";

test.for(versionsOr("3.7"))(
  "on %s a cluster without a quota keeps its history",
  async (version) => {
    const etcdFlags = ["--quota-backend-bytes=-1"];
    const { nodes, token } = await agentCluster(version, 1, 1, { etcdFlags });
    for (let count = 0; count < 5; count++) {
      await nodes[0].ctl("put", "k", "x".repeat(50_000));
      await sleep(500);
    }
    expect((await nodes[0].tryCtl("get", "k", "--rev", "1")).code).toBe(0);
    expect((await token.timeline()).filter(({ kind }) => kind === "upkeep")).toEqual([]);
  },
);
