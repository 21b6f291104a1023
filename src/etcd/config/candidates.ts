import type { Contents, Starter, UnitFile } from "./contents.ts";
import { loadEnvironment, spareEnvironmentFiles } from "./environment.ts";
import { bounded, type ConfigSource } from "./faults.ts";
import { Launch } from "./launch.ts";
import { isEtcdUnit, startService } from "./service.ts";

/** One way in which the files start etcd. */
export interface Candidate {
  name: string;
  launch: Launch;
  /** The files hold its command, rather than leaving that to a packaged unit. */
  hasCommand: boolean;
}

function groupBy<Item>(items: Item[], nameOf: (item: Item) => string): [string, Item[]][] {
  const names = bounded([...new Set(items.map(nameOf))], "units or containers");
  return names.map((name) => [name, items.filter((item) => nameOf(item) === name)]);
}

/** Every unit, container and script that runs etcd. One node has exactly one. */
export function findCandidates(
  { units, starters, files }: Contents,
  last: ConfigSource,
): Candidate[] {
  const budget = { characters: 0 };
  const service = (name: string, group: UnitFile[], isEtcd: boolean): Candidate => {
    const launch = new Launch(group.at(-1)?.source ?? last, files, budget);
    startService(launch, group, isEtcd);
    const keys = group.flatMap(({ directives }) => directives.map(({ key }) => key));
    return { name, launch, hasCommand: keys.includes("ExecStart") };
  };
  const container = (name: string, group: Starter[]): Candidate => {
    const launch = new Launch(group.at(-1)?.source ?? last, files, budget);
    group.at(-1)?.start(
      launch,
      group.flatMap(({ layers }) => layers),
    );
    for (const file of spareEnvironmentFiles(launch)) loadEnvironment(launch, file, "any");
    return { name, launch, hasCommand: true };
  };

  const given = units.filter(({ isGiven }) => isGiven);
  const embedded = groupBy(
    units.filter(({ isGiven }) => !isGiven),
    ({ name }) => name ?? "",
  );
  const runsEtcd = ({ launch }: Candidate): boolean => launch.arguments !== null;
  const etcdGroups = embedded.filter(
    ([name, group]) => isEtcdUnit(name) || runsEtcd(service(name, group, false)),
  );
  const containers = groupBy(starters, ({ name }) => name)
    .map(([name, group]) => container(name, group))
    .filter(runsEtcd);
  // Given units belong to whichever embedded unit runs etcd.
  const services = etcdGroups.map(([name, group]) =>
    service(
      name,
      units.filter((unit) => unit.isGiven || group.includes(unit)),
      true,
    ),
  );
  if (services.length === 0 && (given.length > 0 || containers.length === 0)) {
    services.push(service(given[0]?.name ?? "the unit", given, true));
  }
  // A unit that cannot be followed to etcd is the one that starts the container.
  const running = [...services.filter(runsEtcd), ...containers];
  for (const { launch } of containers) launch.unit = services[0]?.launch.unit ?? null;
  return running.length > 0 ? running : services;
}
