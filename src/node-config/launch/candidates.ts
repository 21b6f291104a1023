import { bounded, type ConfigSource, notFollowed } from "../faults.ts";
import type { Contents, Starter, UnitFile } from "../formats/contents.ts";
import { runScriptFile } from "./command.ts";
import { loadEnvironment, spareEnvironmentFiles } from "./environment.ts";
import { Launch, type LaunchContext } from "./launch.ts";
import { isEtcdUnit, startService } from "./systemd.ts";

/** One node that the files start, before its settings are read and checked. */
export interface Candidate {
  launch: Launch;
  /** The files hold its command, rather than leaving that to a packaged unit. */
  hasCommand: boolean;
}

/** The nodes that a unit starts. `alone` has just its variables, for when its command leads to none. */
interface Service {
  nodes: Launch[];
  alone: Candidate;
}

function groupBy<Item>(items: Item[], nameOf: (item: Item) => string): [string, Item[]][] {
  const names = bounded([...new Set(items.map(nameOf))], "units or containers");
  return names.map((name) => [name, items.filter((item) => nameOf(item) === name)]);
}

function startContainer(starters: Starter[], launch: Launch): Launch[] {
  launch.startFiles = starters.map(({ source }) => source);
  const layers = starters.flatMap((starter) => starter.layers);
  return starters.at(-1)?.start(launch, layers) ?? [];
}

/** Every node that a unit, container or script starts. */
export function findCandidates(
  { units, starters, files }: Contents,
  last: ConfigSource,
  installed: LaunchContext["installed"],
): Candidate[] {
  const context = { files, installed, spent: { characters: 0 } };
  const launchOf = (group: { source: ConfigSource }[]): Launch =>
    new Launch(group.at(-1)?.source ?? last, context);
  const service = (group: UnitFile[]): Service => {
    const launch = launchOf(group);
    const hasCommand = group.some(({ directives }) =>
      directives.some(({ key }) => key === "ExecStart"),
    );
    return { nodes: startService(launch, group), alone: { launch, hasCommand } };
  };

  const given = units.filter(({ isGiven }) => isGiven);
  // Given units belong to whichever embedded unit runs etcd.
  const services = groupBy(
    units.filter(({ isGiven }) => !isGiven),
    ({ name }) => name ?? "",
  )
    .filter(([name, group]) => isEtcdUnit(name) || service(group).nodes.length > 0)
    .map(([, group]) => service(units.filter((unit) => unit.isGiven || group.includes(unit))));
  if (services.length === 0 && given.length > 0) services.push(service(given));
  const ofUnits = services.flatMap(({ nodes }) => nodes);

  const scripts = files.filter(
    (file) => file.role === "script" && !ofUnits.some(({ usedFiles }) => usedFiles.has(file)),
  );
  const others = [
    ...groupBy(starters, ({ name }) => name).flatMap(([, group]) =>
      startContainer(group, launchOf(group)),
    ),
    ...scripts.flatMap((file) => runScriptFile(launchOf([file]), file, null)),
  ];
  const used = new Set([...ofUnits, ...others].flatMap(({ usedFiles }) => [...usedFiles]));
  for (const launch of others) {
    const spare = spareEnvironmentFiles(launch).filter((file) => !used.has(file));
    for (const file of spare) loadEnvironment(launch, file, "any");
    // A unit that cannot be followed to etcd is the one that starts the container or script.
    const starter = ofUnits.length === 0 ? services[0]?.alone.launch : undefined;
    launch.unit = starter?.unit ?? null;
    launch.startFiles = [...(starter?.startFiles ?? []), ...launch.startFiles];
  }

  const packaged = services.map(({ alone }) => alone).filter(({ hasCommand }) => !hasCommand);
  const running = [...ofUnits, ...others].map((launch) => ({ launch, hasCommand: true }));
  const isEtcd = ({ launch }: Candidate): boolean => !installed || isEtcdUnit(launch.unit);
  if (running.length > 0) return [...packaged.filter(isEtcd), ...running];
  if (services.length > 0) return services.map(({ alone }) => alone).filter(isEtcd);
  const hasSettings = files.some(({ role }) => role !== null && role !== "script");
  if (installed && !hasSettings) return [];

  // Only files of settings are left, for a packaged unit to read.
  const { alone } = service([]);
  const [script] = scripts;
  if (script && !hasSettings) {
    alone.launch.faults.push(
      notFollowed(script, "has no etcd command that can be followed without running it"),
    );
    alone.launch.isIncomplete = true;
  }
  return [alone];
}
