import { appendFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { cli } from "../../support/muster.ts";
import { scratchDir } from "../../support/scratch.ts";
import { randomFrom } from "../random.ts";
import { checkKeys, checkOneCluster } from "./checker.ts";
import { faults } from "./faults.ts";
import { deadAfter } from "./machine.ts";
import { awaitWhole, leaderOf, readKeys, Violated } from "./observe.ts";
import { recoveries } from "./recoveries.ts";
import { quotaFor } from "./upkeep.ts";
import { createWorld, formCluster } from "./world.ts";

const withoutVictim =
  /^(power cut|churn|full quota|all |first copy|everything lost|rollback|node clocks|service (crash|restore|clock step))/;
const inSeconds = (time) => (time / 1000).toFixed(1);

/** The first fault hits a member, often the leader. One on top of it hits any other machine. */
async function inject(world, [kind, onTop], seed, note) {
  const random = randomFrom(seed, "victims");
  const { members, machines } = world;
  const leader = await leaderOf(members);
  const anyMember = random.pick(members);
  const victim = (random.chance(0.25) && leader) || anyMember;
  const [other, bystander] = [members, machines].map((some) =>
    random.pick(some.filter((machine) => machine !== victim)),
  );
  const label = (machine) => `${machine.name}${machine === leader ? ", the leader" : ""}`;
  const extra = onTop ? ` with ${onTop} (${label(bystander)})` : "";
  const target = withoutVictim.test(kind) ? "" : ` (${label(victim)})`;
  note(`${kind}${target}${extra}; members ${members.map(({ name }) => name).join(" ")}`);
  const second = async () => {
    // A recovery takes much longer than the other faults.
    await sleep(random.below(kind in recoveries ? 5 * deadAfter : deadAfter));
    await faults[onTop]({ world, victim: bystander, random: randomFrom(seed, "on top") });
  };
  await Promise.all([
    faults[kind]({ world, victim, other, random: randomFrom(seed, "first") }),
    onTop && second(),
  ]);
}

/** Every member must be read, or a check could pass by seeing nothing. */
async function audit(world) {
  const { members, writer } = world;
  let readings = [];
  for (let tries = 0; tries < 5 && readings.length < members.length; tries++) {
    if (tries > 0) await sleep(500);
    readings = await readKeys(members);
  }
  const violations = [
    ...checkKeys(writer.writes, readings),
    ...checkOneCluster(writer.writes, world),
  ];
  if (readings.length < members.length)
    violations.push({ kind: "not whole", detail: `only ${readings.length} members serve reads` });
  for (const token of world.oldLogins.splice(0))
    if (await members[0].client.hangsOn(token))
      violations.push({ kind: "hanging client", detail: `${token} is from before a recovery` });
  if (violations.length > 0) throw new Violated(violations);
}

/** All that is wrong, as a cluster that is not whole may have split or lost keys too. */
async function inquest(world, found) {
  const { machines, writer } = world;
  const readings = await readKeys(machines);
  const more = [...checkKeys(writer.writes, readings), ...checkOneCluster(writer.writes, world)];
  return [...found, ...more.filter(({ kind }) => !found.some((each) => each.kind === kind))];
}

async function saveState(logs, { service, writer }) {
  const token = await service.show().catch(String);
  writeFileSync(join(logs, "token.json"), JSON.stringify(token, null, 2));
  writeFileSync(
    join(logs, "writes.jsonl"),
    writer.writes.map((each) => JSON.stringify(each)).join("\n"),
  );
}

/** Takes a cluster through the steps, and judges it after each. It ends at the first violation. */
export async function runAgentFaults({
  version,
  seed,
  steps,
  program = cli,
  wholeWithin = 60_000,
  isQuiet = false,
}) {
  const print = (line) => isQuiet || process.stdout.write(`${line}\n`);
  const start = performance.now();
  // Only a run that passes removes them, so they outlast a time-out or a Ctrl-C too.
  const logs = isQuiet ? scratchDir() : mkdtempSync(join(tmpdir(), "muster-agent-faults-"));
  print(`The logs are in ${logs}`);
  const size = steps.flat().includes("first copy") ? 1 : 3;
  const world = await createWorld({
    version,
    program,
    logs,
    size,
    wholeWithin,
    quota: quotaFor(steps),
  });
  const note = (line) => {
    print(`etcd ${version}, ${inSeconds(performance.now() - start)} s: ${line}`);
    // In every log, to place its lines among the faults.
    for (const name of ["service", "operator", ...world.machines.map((each) => each.name)])
      appendFileSync(join(logs, `${name}.log`), `=== ${new Date().toISOString()} ${line}\n`);
  };
  const counts = {};
  let longest = 0;
  let violations = [];
  try {
    await formCluster(world);
    for (const [index, step] of steps.entries()) {
      for (const kind of step) counts[kind] = (counts[kind] ?? 0) + 1;
      await inject(world, step, `${seed} ${index}`, (line) =>
        note(`${index + 1}/${steps.length}. ${line}`),
      );
      const time = await awaitWhole(world);
      longest = Math.max(longest, time);
      note(`whole ${inSeconds(time)} s after its end`);
      await audit(world);
      for (const machine of world.machines) machine.dropArchives();
    }
  } catch (error) {
    note(`FAILED: ${error.message}\nThe logs stay in ${logs}`);
    await saveState(logs, world);
    if (!(error instanceof Violated)) throw error;
    violations = await inquest(world, error.violations);
    for (const { kind, detail } of violations.slice(error.violations.length))
      note(`also ${kind}: ${detail}`);
  } finally {
    await Promise.all([world.writer.stop(), ...world.machines.map(({ scrap }) => scrap())]);
  }
  if (violations.length === 0) rmSync(logs, { recursive: true });
  const figures = [
    `etcd ${version}, seed ${seed}`,
    Object.keys(counts)
      .sort()
      .map((kind) => `${kind} ${counts[kind]}`)
      .join(", "),
    `${world.writer.writes.length} acknowledged keys`,
    `${violations.length} violations`,
    `${inSeconds(performance.now() - start)} s`,
    `whole within ${inSeconds(longest)} s`,
  ];
  print(`| ${figures.join(" | ")} |`);
  return violations;
}
