import { createHash, randomBytes } from "node:crypto";
import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { addressesOf } from "../../api/addresses.ts";
import { readAnyToken } from "../../api/read-token.ts";
import { endsInHash, readDb } from "../../etcd/data-dir/db/db.ts";
import { inspectDataDir } from "../../etcd/data-dir/inspect.ts";
import type { DataDirReport } from "../../etcd/data-dir/report.ts";
import type { Access } from "../../etcd/live/access.ts";
import { describeFailure } from "../../etcd/live/failure.ts";
import { survey } from "../../etcd/live/survey.ts";
import { Unplannable } from "../operation.ts";
import { type Host, hostOf } from "../shell/site.ts";
import { showsAgents } from "./agents.ts";
import { resolveNode } from "./nodes.ts";
import type { NodeRequest, PlanToken, Situation } from "./plan.ts";

/** Where to look. Paths are absolute. */
export interface PlanSources {
  hosts: Host;
  /** How the nodes run if the token or the dir shows agents. Absent if the operator named a platform. */
  agentHosts?: Host | undefined;
  endpoints: readonly string[];
  /** Nodes that may already run at the addresses asked for. */
  nodes: readonly NodeRequest[];
  access: Access;
  etcdctlFlags: string[];
  url?: string | undefined;
  version?: string | undefined;
  snapshot?: string | undefined;
  backupDir?: string | undefined;
  /** The member whose data dir is on this machine. */
  survivor?: string | undefined;
}

async function readPlanToken(url: string, access: Access): Promise<PlanToken> {
  const token = await readAnyToken(url, access).catch((error: unknown) => {
    throw new Unplannable(`${url} could not be read: ${describeFailure(error)}`);
  });
  return { url, view: token, setup: "setup" in token ? token.setup : null };
}

async function readSnapshot(path: string): Promise<Situation["snapshot"]> {
  const { clusterVersion, hasBuckets, alarms } = await readDb(path).catch((error: Error) => {
    throw new Unplannable(`${path} is no usable snapshot: ${error.message}`);
  });
  if (!hasBuckets)
    throw new Unplannable(`${path} is the empty db of a node that never joined a cluster`);
  const hash = createHash("sha256");
  await pipeline(createReadStream(path), hash);
  const hasHash = endsInHash((await stat(path)).size);
  return { path, sha256: hash.digest("hex"), hasHash, clusterVersion, alarms };
}

async function readDir({
  hosts,
  nodes,
  backupDir,
  survivor,
}: PlanSources): Promise<DataDirReport | null> {
  if (survivor === undefined) return backupDir === undefined ? null : inspectDataDir(backupDir);
  const peerUrls = nodes.filter(({ name }) => name === survivor).map(({ peerUrl }) => peerUrl);
  const { dataDir, walDir } = hostOf(hosts, { name: survivor, peerUrls });
  return inspectDataDir(dataDir, walDir);
}

/** Does all of a plan's I/O. It only reads. */
export async function gatherSituation(sources: PlanSources): Promise<Situation> {
  const { hosts, endpoints, access, etcdctlFlags, url, version } = sources;
  const dir = await readDir(sources);
  const recorded = dir?.membership?.members ?? [];
  const places = [...recorded, ...sources.nodes.map((node) => resolveNode(node, recorded))];
  const token = url === undefined ? null : await readPlanToken(url, access);
  return {
    hosts: (showsAgents(token?.view, dir) && sources.agentHosts) || hosts,
    snapshot: sources.snapshot === undefined ? null : await readSnapshot(sources.snapshot),
    token,
    survey: await survey(addressesOf(null, places, endpoints), access),
    dir,
    version,
    etcdctlFlags,
    nonce: randomBytes(6).toString("hex"),
  };
}
