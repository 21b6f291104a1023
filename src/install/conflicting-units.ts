import type { NodeSettings } from "../agent/index.ts";
import { doctor, findUnitNodes, renderReport, type UnitNode } from "../doctor/index.ts";
import { planWipe, wipe } from "../etcd/data-dir/change/move-aside.ts";
import { inspectDataDir } from "../etcd/data-dir/inspect.ts";
import type { DataDirReport } from "../etcd/data-dir/report.ts";
import { isFirstBootLeftover } from "../etcd/data-dir/usual.ts";
import { splitUrl } from "../etcd/urls.ts";
import type { NodeConfig } from "../node-config/node-config.ts";
import { runProgram } from "../program/run-program.ts";
import { commaList } from "../text/list.ts";
import { quote } from "../text/shell.ts";
import { unitName } from "./unit.ts";

/** The ports on which a node listens, with etcd's defaults. */
function portsOf({ settings, peerUrls, clientUrls, agentFlags }: NodeConfig): string[] {
  const side = (name: string, advertised: string[], usual: string): string[] => {
    const urls = commaList(
      settings[`listen-${name}-urls`] ?? (agentFlags ? advertised.join(",") : ""),
    );
    return urls.length > 0 ? urls.map((url) => splitUrl(url).port) : [usual];
  };
  return [...side("peer", peerUrls, "2380"), ...side("client", clientUrls, "2379")];
}

/** Whether another unit's etcd runs, or will at boot, on the node's ports or on its data. */
function isInTheWay({ unit, config, isWanted }: UnitNode, node: NodeSettings): boolean {
  const ports = [...node.peerUrls, ...node.clientUrls].map((url) => splitUrl(url).port);
  const clashes =
    config.hostDataDir === node.dataDir || portsOf(config).some((port) => ports.includes(port));
  return unit !== unitName && isWanted && clashes;
}

/** Whether nothing is lost with a dir: it never joined a cluster, or is one that nobody has used. */
function isProvablyEmpty(dir: DataDirReport): boolean {
  return isFirstBootLeftover(dir) || !(dir.hasWal || dir.mayHoldData);
}

function readDir({
  config: { hostDataDir, hostWalDir },
}: UnitNode): Promise<DataDirReport> | undefined {
  return hostDataDir === null ? undefined : inspectDataDir(hostDataDir, hostWalDir ?? undefined);
}

/** A refusal that carries the doctor's report. */
export class UnitHoldsData extends Error {
  readonly report: string;

  constructor(unit: string, report: string) {
    super(
      `${unit} has an etcd on this node's ports or data dir, and it is not provably empty, so nothing was changed. To hand that member to the agent, run \`systemctl disable --now ${quote(unit)}\` and this again, with any TLS flags that it has. To give up its data, also run \`muster wipe\` in between`,
    );
    this.report = report;
  }
}

async function refuse({ unit }: UnitNode, { url, access }: NodeSettings): Promise<never> {
  throw new UnitHoldsData(unit, renderReport(await doctor({ url, local: true, access })));
}

/** Whether an agent that moves from one dir to another leaves its member behind. */
export function leavesMemberBehind(from: DataDirReport, to: DataDirReport): boolean {
  return from.hasWal && !isFirstBootLeftover(from) && !(to.hasWal && to.hasMember);
}

async function requireSameMember(own: UnitNode, { dataDir, walDir }: NodeSettings): Promise<void> {
  const from = await readDir(own);
  if (from && leavesMemberBehind(from, await inspectDataDir(dataDir, walDir)))
    throw new Error(
      `${unitName} has a member in ${from.path}, with its WAL in ${from.walDir}, which these settings would pass over, so nothing was changed. Give those dirs again. To move or \`muster wipe\` them, stop the unit first`,
    );
}

/** The units in the agent's way. It throws unless all of them are provably empty, and the agent's own keeps its member. */
export async function findConflictingUnits(node: NodeSettings): Promise<UnitNode[]> {
  const units = await findUnitNodes();
  for (const own of units.filter(({ unit }) => unit === unitName))
    await requireSameMember(own, node);
  const conflicts = units.filter((each) => isInTheWay(each, node));
  for (const other of conflicts) {
    const dir = await readDir(other);
    if (!dir || !isProvablyEmpty(dir)) await refuse(other, node);
  }
  return conflicts;
}

/** Moves an empty cluster's dir aside. It resolves to whether there was one. */
export async function moveLeftoverAside(dir: DataDirReport): Promise<boolean> {
  if (!isFirstBootLeftover(dir)) return false;
  await wipe(await planWipe(dir.path, dir.walDir, Date.now()));
  return true;
}

/** Stops a unit for good, and moves its dir aside. A client may have written until it stopped, so the dir is read again. */
export async function disableUnit(other: UnitNode, node: NodeSettings): Promise<void> {
  await runProgram("systemctl", ["stop", other.unit]);
  const dir = await readDir(other);
  if (!dir || !isProvablyEmpty(dir)) {
    await runProgram("systemctl", ["--no-block", "start", other.unit]);
    return refuse(other, node);
  }
  await runProgram("systemctl", ["disable", other.unit]);
  await moveLeftoverAside(dir);
}
