import type { Command } from "commander";
import { TokenClient } from "../../api/token-client.ts";
import type { TokenView } from "../../api/token-view.ts";
import { endpointOf } from "../../operations/execute.ts";
import { reachCluster } from "../../operations/reach-cluster.ts";
import { snapshotOf } from "../../operations/recipes/restore.ts";
import { ownersOf } from "../../operations/recovery/lineage.ts";
import {
  labelOf,
  ownerOf,
  placeAmong,
  type StoredSnapshot,
  timeOf,
} from "../../snapshots/label.ts";
import { parseLocation } from "../../snapshots/location.ts";
import { parseReference } from "../../snapshots/reference.ts";
import { saveSnapshot } from "../../snapshots/save.ts";
import { longestStall } from "../../snapshots/snapshot-store.ts";
import { tryStore } from "../../snapshots/try-store.ts";
import { withStore } from "../../snapshots/with-store.ts";
import { formatBytes } from "../../text/bytes.ts";
import { table } from "../../text/layout.ts";
import {
  addAccessOptions,
  type ClusterFlags,
  endpointsOption,
  readAccess,
  readReach,
} from "../flags/access.ts";
import { parsedBy, pathArgument, periodOption, type TokenArgument } from "../flags/arguments.ts";
import { addTokenArgument } from "../flags/named-token.ts";
import { print, tell } from "../output.ts";
import { askForSnapshot, showLiveToken } from "../remote/ask-agents.ts";
import { snapshotToOption } from "../run/flags.ts";
import { askForStores, listedBy, listFromHere, ownAmong } from "../snapshot/stored.ts";
import { runVerify } from "../snapshot/verify.ts";

interface SnapshotFlags extends ClusterFlags {
  snapshotTo?: string;
  wait: number;
}

/** A snapshot as the commands print it. */
interface Shown {
  name: string;
  at: string;
  revision: number | null;
  size: number;
  clusterId: string | null;
  /** The token's cluster is its, or was recovered from that. */
  isOwn: boolean;
  isDamaged: boolean;
}

function describe(snapshot: StoredSnapshot, view: TokenView): Shown {
  const { name, size } = snapshot;
  const label = labelOf(name);
  return {
    name,
    at: new Date(timeOf(snapshot)).toISOString(),
    revision: label?.revision ?? null,
    size,
    clusterId: label?.clusterId ?? null,
    isOwn: placeAmong(ownersOf(view), label) !== undefined,
    isDamaged: snapshot.isDamaged ?? false,
  };
}

async function saveFromHere(
  view: TokenView,
  location: string,
  flags: SnapshotFlags,
): Promise<StoredSnapshot> {
  const { endpoints, access } = readReach(flags);
  const cluster = await reachCluster(view, endpoints, access);
  const url = endpointOf(snapshotOf(cluster, location).save.from);
  const owner = ownerOf(cluster.clusterId, view.clusterLife, view.clusterLifeId);
  return withStore(location, (store) =>
    saveSnapshot({ url, access, owner }, store, { isAsked: true }),
  );
}

async function runSave({ url }: TokenArgument, flags: SnapshotFlags): Promise<void> {
  const token = new TokenClient(url, readAccess(flags));
  const { snapshotTo } = flags;
  const view = await (snapshotTo ? token.show() : showLiveToken(token));
  const saved = await (snapshotTo
    ? saveFromHere(view, snapshotTo, flags)
    : askForSnapshot(token, flags.wait));
  const shown = describe(saved, view);
  print(flags, shown, () => `Saved ${shown.name}, ${formatBytes(shown.size)}.`);
}

async function listByAgents(token: TokenClient): Promise<StoredSnapshot[]> {
  const holders = await askForStores(token);
  if (holders.some(({ store }) => store && store.snapshots.length < store.total))
    tell("The store holds more. To see them all, give --snapshot-to.");
  return listedBy(holders);
}

async function runList({ url }: TokenArgument, flags: SnapshotFlags): Promise<void> {
  const token = new TokenClient(url, readAccess(flags));
  const { snapshotTo } = flags;
  const view = await (snapshotTo ? token.show() : showLiveToken(token));
  const stored = await (snapshotTo ? listFromHere(snapshotTo) : listByAgents(token));
  const own = ownAmong(stored, view);
  const ownNames = new Set(own.map(({ name }) => name));
  const others = stored
    .filter(({ name }) => !ownNames.has(name))
    .sort((a, b) => timeOf(b) - timeOf(a));
  const snapshots = [...own, ...others].map((each) => describe(each, view));
  const rows = snapshots.map(({ at, revision, size, isOwn, isDamaged, name }) => [
    ...[at, String(revision ?? ""), formatBytes(size), isOwn ? "this" : "other"],
    isDamaged ? `${name} (damaged)` : name,
  ]);
  print(flags, { snapshots }, () =>
    rows.length > 0
      ? table([["TIME", "REVISION", "SIZE", "CLUSTER", "NAME"], ...rows])
      : "There are no snapshots.",
  );
}

/** `muster snapshot` */
export function defineSnapshot(group: Command): void {
  group.description("save, list and verify snapshots of a cluster's data");
  const add = (name: string, description: string): Command => {
    const command = group
      .command(name)
      .description(description)
      .addOption(snapshotToOption("use this store from here, and ask no agent"))
      .option("--json", "print JSON")
      .addHelpText("after", `\nExample:\n  muster snapshot ${name} "$URL"`);
    return addTokenArgument(addAccessOptions(command));
  };
  add("save", "have one member take a snapshot now")
    .addOption(periodOption("--wait", "how long to wait for the agent", "30m"))
    .addOption(endpointsOption())
    .action(runSave);
  add("list", "show the stored snapshots, the cluster's newest first").action(runList);
  add("verify", "prove that a snapshot restores, without touching the cluster")
    .argument(
      "[snapshot]",
      "its name, a path or s3://BUCKET/KEY (default: the cluster's newest)",
      parsedBy(parseReference),
    )
    .option("--etcd <path>", "the etcd program, where no agent is asked", pathArgument, "etcd")
    .addOption(periodOption("--wait", "how long to wait for the agent", "30m"))
    .action(runVerify);
  // `muster install` runs it as the unit's user.
  group
    .command("try-store", { hidden: true })
    .argument("<place>", "a directory, or s3://BUCKET/PREFIX", parsedBy(parseLocation))
    .action((location: string) => tryStore(location, AbortSignal.timeout(longestStall)));
}
