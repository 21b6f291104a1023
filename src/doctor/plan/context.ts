import { isAtLeast } from "../etcdctl.ts";
import { type Context, type Plan, type PlanStep, type Situation, Unplannable } from "./model.ts";

const minorOf = (version: string): string => version.split(".").slice(0, 2).join(".");

/** Settles the version: the one named, else the one that runs, else the one that wrote the data. */
export function contextOf(situation: Situation): Context {
  const { survey, dir, snapshot } = situation;
  const running = new Set(
    survey.probes.flatMap(({ status }) => (status ? minorOf(status.version) : [])),
  );
  if (!situation.version && running.size > 1)
    throw new Unplannable(`etcd ${[...running].join(" and ")} both run: finish the upgrade first`);
  const version =
    situation.version ?? [...running][0] ?? dir?.clusterVersion ?? snapshot?.clusterVersion;
  if (!version) throw new Unplannable("nothing tells the version of etcd: give --etcd-version");
  if (!isAtLeast(version, 4) || isAtLeast(version, 8))
    throw new Unplannable(
      `plans are for etcd 3.4 to 3.7, and this is ${version}. If the nodes will run one of those, give --etcd-version; \`muster doctor\` has steps for older ones`,
    );
  return { ...situation, version: minorOf(version) };
}

function generalNotes({ hosts, etcdctlFlags }: Context): string[] {
  return [
    "Go in order, and go on only when a step's check exits with 0.",
    hosts.systemd
      ? "Run the nodes' steps as root. Starting a node writes a drop-in that replaces its unit's command line; other ETCD_ variables stay in force. Stop any unit that requires etcd, or it will start etcd again."
      : "Run the nodes' steps as the user that etcd runs as, with its ETCD_ variables set, and keep any supervisor from starting it. It logs to muster-etcd.log in its data dir.",
    ...(etcdctlFlags.some((flag) => flag.startsWith("--user"))
      ? ["Export ETCDCTL_PASSWORD first: no command holds the password."]
      : []),
  ];
}

/** Puts a plan together. */
export function planOf(
  context: Context,
  summary: string,
  steps: PlanStep[],
  { losses = [], notes = [] }: Partial<Pick<Plan, "losses" | "notes">> = {},
): Plan {
  return {
    summary,
    etcdVersion: context.version,
    losses,
    notes: steps.length > 0 ? [...notes, ...generalNotes(context)] : notes,
    steps,
  };
}
