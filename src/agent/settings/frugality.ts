import { setFlagsFromString } from "node:v8";

let isFrugal = false;
let heavyJobs = 0;

const frugalFlags = ["--optimize-for-size", "--no-opt", "--no-sparkplug"];
const fastFlags = ["--no-optimize-for-size", "--opt", "--sparkplug"];

function setFlags(flags: readonly string[]): void {
  for (const flag of flags) setFlagsFromString(flag);
}

/** Trades speed for memory: an agent idles for years beside etcd, which has better use for it. */
export function beFrugal(): void {
  isFrugal = true;
  setFlags([...frugalFlags, "--semi-space-growth-factor=1"]);
}

/** For the agent's heavy jobs, the checksums of a WAL and a snapshot, which frugality makes several times slower. */
export async function atFullSpeed<Result>(work: () => Promise<Result>): Promise<Result> {
  if (!isFrugal) return work();
  if (heavyJobs++ === 0) setFlags(fastFlags);
  return work().finally(() => --heavyJobs === 0 && setFlags(frugalFlags));
}
