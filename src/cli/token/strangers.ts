import { type Command, InvalidArgumentError, Option } from "commander";
import {
  type PurgedView,
  purgedSchema,
  type StrangersView,
  strangersSchema,
} from "../../api/strangers-view.ts";
import { tokenStates } from "../../discovery/states.ts";
import { formatBytes, parseBytes } from "../../text/bytes.ts";
import { headedTable } from "../../text/layout.ts";
import { reasonOption, type ServiceFlags } from "../flags/service.ts";
import { isConfirmed, print, tell } from "../output.ts";
import { connect, queryOf } from "../remote/service-client.ts";

interface StrangerFlags extends ServiceFlags {
  source?: string;
  state?: string;
  largerThan?: number;
  unmonitored?: boolean;
  limit?: string;
  cursor?: string;
  force?: boolean;
  dryRun?: boolean;
  yes?: boolean;
}

function bytesArgument(text: string): number {
  const bytes = parseBytes(text);
  if (bytes === undefined)
    throw new InvalidArgumentError("Give a size with a unit, such as 100KiB.");
  return bytes;
}

function strangerLines({ limit, bytes, count, sources, tokens }: StrangersView): string[] {
  const bySource = sources.map((each) => [
    each.source,
    String(each.tokens),
    formatBytes(each.bytes),
  ]);
  const rows = tokens.map((token) => [
    ...[token.url, formatBytes(token.bytes), token.source, token.state, token.usedAt],
    token.clusterId ?? "-",
    [token.pinned && "pinned", token.isInUse && "in use", token.isMonitored && "monitored"]
      .filter(Boolean)
      .join(", "),
  ]);
  return [
    `Tokens made without a key: ${count}. They take ${formatBytes(bytes)}${limit ? ` of ${formatBytes(limit)}` : ""}.`,
    "",
    ...headedTable(["FROM", "TOKENS", "SIZE"], bySource),
    "",
    ...headedTable(["URL", "SIZE", "FROM", "STATE", "LAST USED", "CLUSTER", ""], rows),
  ];
}

async function list(service: string | undefined, flags: StrangerFlags): Promise<void> {
  const { source, state, largerThan, unmonitored, limit, cursor } = flags;
  const query = queryOf({
    source,
    state,
    largerThan: largerThan?.toString(),
    unmonitored,
    limit,
    cursor,
  });
  const page = await connect(service, flags).call("GET", `/strangers${query}`, strangersSchema);
  print(flags, page, () => strangerLines(page));
  if (flags.json) return;
  if (unmonitored && page.tokens.length > 0)
    tell("To have one monitored, claim it with `muster token edit URL --owner admin`.");
  if (page.next) tell(`For the next page, add --cursor ${page.next}`);
}

function summaryOf(verb: string, { tokens, bytes, clusters, spared }: PurgedView): string {
  const inUse = spared > 0 ? ` In use or monitored, and spared without --force: ${spared}.` : "";
  return `${verb} ${tokens} of the strangers' tokens (${formatBytes(bytes)}). Those that have had a cluster: ${clusters}.${inUse}`;
}

async function purge(service: string | undefined, flags: StrangerFlags): Promise<void> {
  const { source, state, largerThan, force, reason, dryRun = false } = flags;
  const client = connect(service, flags);
  async function sendAll(options: {
    dryRun: boolean;
    madeBy?: string | undefined;
  }): Promise<PurgedView> {
    const body = { source, state, largerThan, force, reason, ...options };
    const send = (cursor?: string): Promise<PurgedView> =>
      client.call("POST", "/strangers/purge", purgedSchema, { ...body, cursor });
    const all = await send();
    while (all.next !== null) {
      const more = await send(all.next);
      for (const field of ["tokens", "bytes", "clusters", "spared"] as const)
        all[field] += more[field];
      all.next = more.next;
    }
    return all;
  }
  let purged = await sendAll({ dryRun: dryRun || !flags.yes });
  if (!dryRun && !flags.yes && purged.tokens > 0) {
    if (!(await isConfirmed(`${summaryOf("This deletes", purged)} Go ahead?`)))
      throw new Error("nothing was deleted. Answer y, or give --yes");
    purged = await sendAll({ dryRun: false, madeBy: purged.at });
  }
  const { next, at, ...totals } = purged;
  print(flags, { ...totals, dryRun }, () => summaryOf(dryRun ? "Would delete" : "Deleted", purged));
}

/** `muster token strangers` and `muster token purge` */
export function addStrangerCommands(
  onService: (name: string, description: string) => Command,
): void {
  const filtered = (name: string, description: string): Command =>
    onService(name, `${description}; needs the admin key`)
      .option("--source <address>", "only those made from this address")
      .addOption(new Option("--state <state>", "only this state").choices(tokenStates))
      .option("--larger-than <size>", "only those larger than, say, 100KiB", bytesArgument);
  filtered("strangers", "list the tokens made without a key, the largest first")
    .option("--unmonitored", "only the clusters that Prometheus is not told of")
    .option("--limit <count>", "tokens on a page, up to 200 (default: 50)")
    .option("--cursor <cursor>", "where the page before ended")
    .action(list);
  filtered("purge", "delete such tokens in bulk, but for those in use")
    .option("--force", "also those with live agents or waiting nodes, and monitored ones")
    .option("--dry-run", "only count them")
    .option("-y, --yes", "do not ask")
    .addOption(reasonOption())
    .action(purge);
}
