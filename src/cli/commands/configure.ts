import { isIP } from "node:net";
import { type Command, InvalidArgumentError, Option } from "commander";
import type { AddressMove } from "../../etcd/address-move.ts";
import { bootstrapFlags, discoverySettings } from "../../etcd/command-line.ts";
import type { Change } from "../../node-config/edit/change.ts";
import type { FileEdit } from "../../node-config/edit/plan.ts";
import { runProgram } from "../../program/run-program.ts";
import { unprintable } from "../../text/printable.ts";
import { UsageError } from "../exit.ts";
import { matching, pathArgument, repeated } from "../flags/arguments.ts";
import { type JsonFlag, print, tell } from "../output.ts";

interface ConfigureFlags extends JsonFlag {
  config?: string[];
  unit?: string;
  node?: string;
  set?: string[];
  unset?: string[];
  join?: string;
  discover?: string;
  endpoint?: string;
  move?: AddressMove;
  dryRun?: boolean;
}

const nameArgument = matching(
  /^[a-z][a-z0-9-]*$/,
  "Name etcd's flag without its dashes, such as initial-cluster.",
);

function changeOf(text: string): Change {
  const [name = "", ...parts] = text.split("=");
  return { name, value: parts.join("=") };
}

function settingArgument(text: string): string {
  const { name, value } = changeOf(text);
  nameArgument(name);
  if (value === "") throw new InvalidArgumentError("Give NAME=VALUE. To remove it, use --unset.");
  if (unprintable.test(value)) throw new InvalidArgumentError("The value has a control character.");
  return text;
}

function valueArgument(text: string): string {
  settingArgument(`value=${text}`);
  return text;
}

function moveArgument(text: string): AddressMove {
  const { name: from, value } = changeOf(text);
  if (!isIP(from) || !isIP(value ?? ""))
    throw new InvalidArgumentError("Give two IP addresses, as in 10.0.1.1=10.0.2.1.");
  return { from, to: value ?? "" };
}

function discoveryChanges({ discover, endpoint }: ConfigureFlags): Change[] {
  if (discover === undefined && endpoint === undefined) return [];
  if (!discover || /^https?:\/\//.test(discover) === (endpoint !== undefined))
    throw new UsageError("give --discover a URL, or a v3 token together with --endpoint");
  const settings = discoverySettings(endpoint ? { token: discover, endpoint } : { url: discover });
  return Object.entries(settings).map(([name, value]) => ({ name, value }));
}

/** The files that were given, or else those that systemd has for the unit. */
async function filesOf({ config, unit }: ConfigureFlags): Promise<string[]> {
  if (config) return config;
  if (!unit) throw new UsageError("give the node's files with --config, or its --unit");
  const show = async (property: string): Promise<string> =>
    (await runProgram("systemctl", ["show", "-p", property, "--value", unit])).trim();
  const [main, dropIns] = [await show("FragmentPath"), await show("DropInPaths")];
  if (!main) throw new Error(`nothing was written, as systemd has no unit ${unit}`);
  return [main, ...dropIns.split(" ").filter(Boolean)];
}

/** New settings come first, so that they can stand where those that they replace stood. */
function changesOf(flags: ConfigureFlags): Change[] {
  const { set = [], unset = [], join, discover, move } = flags;
  const joining = join ? ["initial-cluster-state=existing", `initial-cluster=${join}`] : [];
  const given = [...discoveryChanges(flags), ...[...joining, ...set, ...unset].map(changeOf)];
  const stale =
    join || discover
      ? bootstrapFlags.filter((flag) => !given.some(({ name }) => name === flag))
      : [];
  const changes = [...given, ...stale.map(changeOf)];
  if (changes.length === 0 && !move)
    throw new UsageError("nothing to change: give --set, --unset, --join, --discover or --move");
  const twice = changes.find(
    ({ name }, index) => changes.findIndex((other) => other.name === name) < index,
  );
  if (twice) throw new UsageError(`${twice.name} is given twice`);
  return changes;
}

function fileLines({ path, backup, changes }: FileEdit, isDryRun: boolean): string[] {
  const [would, did] = backup ? ["Would change", "Changed"] : ["Would create", "Created"];
  return [
    `${isDryRun ? would : did} ${path}:`,
    ...changes.map(({ name, to }) => (to === null ? `  removed ${name}` : `  set ${name}=${to}`)),
    ...(backup && !isDryRun ? [`  The old file is ${backup}`] : []),
  ];
}

async function runConfigure(flags: ConfigureFlags): Promise<void> {
  const changes = changesOf(flags);
  const config = await filesOf(flags);
  const { planConfigure } = await import("../../node-config/edit/plan.ts");
  const { writeEdits } = await import("../../node-config/edit/disk.ts");
  const { edits, unchanged, warnings } = planConfigure({ ...flags, config, changes }, Date.now());
  const dryRun = flags.dryRun ?? false;
  if (!dryRun) await writeEdits(edits);
  for (const warning of warnings) tell(warning);
  const files = edits.map(({ path, backup, changes }) => ({
    path,
    backup: dryRun ? null : backup,
    changes,
  }));
  print(flags, { dryRun, files, unchanged, warnings }, () => [
    ...edits.flatMap((edit) => fileLines(edit, dryRun)),
    ...(unchanged.length > 0 ? [`Already so: ${unchanged.join(", ")}`] : []),
  ]);
}

/** `muster configure` */
export function defineConfigure(command: Command): void {
  command
    .description("change etcd's settings in a node's own files; restarts nothing")
    .option("--config <file>", "a file of this node; repeat it", repeated(pathArgument))
    .option("--unit <name>", "its systemd unit. Without --config, systemd names the files")
    .option("--node <name>", "one of several nodes, by etcd name or compose service")
    .option(
      "--set <name=value>",
      "a flag's name without dashes, and its value",
      repeated(settingArgument),
    )
    .option("--unset <name>", "a setting to remove", repeated(nameArgument))
    .option(
      "--join <members>",
      "set initial-cluster to these and its state to existing, and remove all discovery settings",
      valueArgument,
    )
    .addOption(
      new Option(
        "--discover <token>",
        "set this discovery URL or v3 token, and remove every other way to find a cluster",
      )
        .argParser(valueArgument)
        .conflicts("join"),
    )
    .option("--endpoint <address>", "where a v3 token is served", valueArgument)
    .option("--move <old=new>", "replace an IP address in the node's own URLs", moveArgument)
    .option("--dry-run", "only say what would change")
    .option("--json", "print JSON")
    .addHelpText(
      "after",
      "\nExample:\n  muster configure --config /etc/default/etcd --unset discovery --set initial-cluster-state=existing",
    )
    .action(runConfigure);
}
