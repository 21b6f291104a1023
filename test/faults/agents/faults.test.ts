import { expect } from "vitest";
import { faults } from "./faults.ts";
import { testInNamespaces } from "./needs.ts";
import { runAgentFaults } from "./run.ts";
import { scheduleOf } from "./schedule.ts";

const { AGENT_FAULTS, AGENT_KINDS, AGENT_STEPS } = process.env;
const version = process.env.AGENT_ETCD ?? "3.7";
const seed = process.env.FAULT_SEED ?? "1";
const shortForm = [
  ["kill until replaced", "service crash"],
  ["old copy"],
  ["all new addresses"],
  ["node clocks and snapshots"],
  ["service clock and death"],
  ["rollback"],
  ["return without service"],
  ["restore and lost majority"],
  ["churn", "short kill"],
  ["kill while defragmenting"],
];

function chooseSteps() {
  if (AGENT_STEPS) return AGENT_STEPS.split(",").map((step) => step.split("+"));
  if (!AGENT_FAULTS && !AGENT_KINDS) return shortForm;
  const kinds = AGENT_KINDS?.split(",");
  return scheduleOf(seed, Number(AGENT_FAULTS ?? kinds.length), kinds);
}

const steps = chooseSteps();

testInNamespaces(version)(
  `agents keep etcd ${version} whole and its keys safe under faults`,
  { timeout: 300_000 + steps.length * 60_000 },
  async () => {
    expect(Object.keys(faults)).toEqual(expect.arrayContaining(steps.flat()));
    expect(await runAgentFaults({ version, seed, steps })).toEqual([]);
  },
);
