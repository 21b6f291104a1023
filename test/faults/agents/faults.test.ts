import { expect } from "vitest";
import { testInNamespaces } from "./needs.ts";
import { runAgentFaults } from "./run.ts";
import { scheduleOf } from "./schedule.ts";

const count = Number(process.env.AGENT_FAULTS ?? 6);
const version = process.env.AGENT_ETCD ?? "3.7";
const seed = process.env.FAULT_SEED ?? "1";
// For looking into a violation: steps such as "old copy,long kill+service partition".
const chosen = process.env.AGENT_STEPS?.split(",").map((step) => step.split("+"));
const steps = chosen ?? scheduleOf(seed, count);

testInNamespaces(version)(
  `agents keep etcd ${version} whole and its keys safe under faults`,
  { timeout: 300_000 + steps.length * 60_000 },
  async () => expect(await runAgentFaults({ version, seed, steps })).toEqual([]),
);
