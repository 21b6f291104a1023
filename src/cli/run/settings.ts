import { spawnSync } from "node:child_process";
import { resolve } from "node:path";
import type { Program } from "../../agent/index.ts";
import {
  findMisnamed,
  type NodeSettings,
  type OwnCertificates,
  readCertificateEnd,
  secretSettings,
  timingOf,
} from "../../agent/index.ts";
import { etcdVersionFlag } from "../../api/install-line.ts";
import { compactsItself } from "../../cluster/agents/history.ts";
import { quotaOf } from "../../etcd/alarms.ts";
import {
  conflictingVariables,
  flagOfVariable,
  nodeSettings,
  parseFlags,
  toFlags,
  variableOf,
  withoutFlags,
} from "../../etcd/command-line.ts";
import { findListener, listenSettings } from "../../etcd/listen.ts";
import { metricsUrlOf } from "../../etcd/metrics-url.ts";
import { isLocalOnly, isOpenToOthers, splitUrl, urlAt } from "../../etcd/urls.ts";
import { isAtLeast } from "../../etcd/version.ts";
import { isDecidedByAgent, isTlsSetting } from "../../node-config/launch/agent.ts";
import { urlVariable } from "../../node-config/launch/programs.ts";
import { ownVersion } from "../../program/own-files.ts";
import { ownLifetime } from "../../secret/access.ts";
import type { Secrets } from "../../secret/secret.ts";
import type { Address } from "../../server/service.ts";
import { defaultStoreOf } from "../../snapshots/location.ts";
import { commaList } from "../../text/list.ts";
import { UsageError } from "../exit.ts";
import type { AccessFlags } from "../flags/access.ts";
import { readNodeAccess } from "./access.ts";
import { givenIdentity, type Identity, settingOfFlag } from "./identity.ts";
import { readSharedSettings } from "./shared-settings.ts";

/** The flags of `muster run` that describe the node. */
export interface NodeFlags extends Omit<AccessFlags, "commandTimeout">, Partial<Identity> {
  etcd: string;
  deadAfter: number;
  certWarning: number;
  onStale: NodeSettings["onStale"];
  keepHistory?: number;
  snapshotTo?: string;
  snapshotEvery: number;
  snapshotKeep?: number;
  insecure?: boolean;
  san?: string[];
  probeAddr?: Address;
  zone?: string;
}

type Variables = Record<string, string | undefined>;

/** All that `muster run` is given. `env` has no secret. */
export interface RunRequest {
  url: string;
  etcdFlags: readonly string[];
  flags: NodeFlags;
  env: Variables;
  secrets: Secrets | undefined;
}

/** How a node stands to the secrets that it holds. */
export interface NodeSecret {
  heldIds: string[];
  secretId: string | undefined;
  certificates: OwnCertificates;
}

/** What an agent runs, and the variables that are dropped because a flag takes their place. */
export interface RunSettings {
  readNode(): NodeSettings;
  program: Program;
  dropped: string[];
}

const howToGetEtcd = `Install etcd 3.4 or later, as install.sh does if you add ${etcdVersionFlag()}, or give its path with --etcd`;

/** The version of an etcd program, if it tells. */
export function askVersion({ path, env }: Pick<Program, "path" | "env">): string | null {
  const { stdout, error } = spawnSync(path, ["--version"], {
    encoding: "utf8",
    env,
    timeout: 20_000,
  });
  if (error) throw new UsageError(`cannot run ${path}: ${error.message}. ${howToGetEtcd}`);
  return /Version: (\d+\.\d+(?:\.\d+)?)/.exec(stdout)?.[1] ?? null;
}

/** A node is added to the cluster before its etcd starts, so etcd must be known to run, and to have learners. */
export function readVersion(program: Pick<Program, "path" | "env">): string | null {
  const version = askVersion(program);
  if (!isAtLeast(version, 4))
    throw new UsageError(`${program.path} is etcd ${version}, which is too old. ${howToGetEtcd}`);
  return version;
}

/** Reads now, and again when asked after `lifetime`. Later failures leave the last good value, as a file may be half replaced. */
function rereading<Value>(lifetime: number, read: () => Value): () => Value {
  let [value, readAt] = [read(), performance.now()];
  return () => {
    if (performance.now() - readAt < lifetime) return value;
    readAt = performance.now();
    try {
      value = read();
    } catch {
      // The next turn tries again.
    }
    return value;
  };
}

/** etcd's settings by flag name: those after `--`, over those of its variables. It checks all that needs no address. */
export function readEtcdSettings({
  etcdFlags,
  flags,
  env,
  secrets,
}: RunRequest): Map<string, string> {
  if (flags.deadAfter < 1000) throw new UsageError("--dead-after must be at least 1s");
  if ((flags.keepHistory ?? 1000) < 1000)
    throw new UsageError("--keep-history must be at least 1s");
  if (flags.snapshotEvery < 1000) throw new UsageError("--snapshot-every must be at least 1s");
  const given = parseFlags(etcdFlags);
  const decided = [...given.keys()].find(isDecidedByAgent);
  if (decided)
    throw new UsageError(`--${decided} cannot be passed on to etcd: the agent decides it`);
  if (etcdFlags[0]?.startsWith("-") === false)
    throw new UsageError(`unexpected argument ${JSON.stringify(etcdFlags[0])}`);
  const variables = Object.entries(env).flatMap(([name, value]): [string, string][] =>
    name.startsWith("ETCD_") && value ? [[flagOfVariable(name), value]] : [],
  );
  const settings = new Map([...variables, ...given]);
  const tlsSetting = secrets && [...settings.keys()].find(isTlsSetting);
  if (tlsSetting)
    throw new UsageError(
      `with a secret the agent makes etcd's certificates, so leave out ${given.has(tlsSetting) ? `--${tlsSetting}` : variableOf(tlsSetting)}, or else the secret`,
    );
  if (flags.san && !secrets) throw new UsageError("--san needs a secret, in MUSTER_SECRET");
  return settings;
}

/** A node that chose its own client URL serves this machine's clients on loopback too. */
function withLoopback(listening: Record<string, string>): Record<string, string> {
  const urls = commaList(listening["listen-client-urls"] ?? "");
  const [first] = urls;
  if (first === undefined || urls.some(isLocalOnly)) return listening;
  const { scheme, port } = splitUrl(first);
  return {
    ...listening,
    "listen-client-urls": [...urls, urlAt(scheme, "127.0.0.1", port)].join(","),
  };
}

function readSnapshotSettings(flags: NodeFlags, dataDir: string): NodeSettings["snapshots"] {
  const { snapshotTo, snapshotEvery: every, snapshotKeep: keep } = flags;
  if (snapshotTo === "off") return undefined;
  const location = snapshotTo ?? defaultStoreOf(dataDir);
  if (`${location}/`.startsWith(`${dataDir}/`))
    throw new UsageError("--snapshot-to is in the data dir, and would be lost with it");
  return { location, isDefault: snapshotTo === undefined, every, keep };
}

/** Whether other machines reach a node without a certificate, although no flag, URL or certificate shows that someone has thought of that. */
function isOpenByDefault(
  { flags, secrets }: RunRequest,
  settings: ReadonlyMap<string, string>,
  { peerUrl, clientUrl }: Identity,
): boolean {
  const given = givenIdentity(flags, settings);
  const listened = ["peer", "client"].flatMap((side) =>
    commaList(settings.get(`listen-${side}-urls`) ?? ""),
  );
  const isChosen =
    [...(given.peerUrl ?? []), ...(given.clientUrl ?? []), ...listened].some(isOpenToOthers) ||
    [...peerUrl, ...clientUrl].some((url) => url.startsWith("https:"));
  return (
    !secrets && !flags.insecure && !isChosen && [...peerUrl, ...clientUrl].some(isOpenToOthers)
  );
}

/** Checks a node's etcd, and puts its settings together. */
export function readRunSettings(
  run: RunRequest,
  identity: Identity,
  secret: NodeSecret | undefined,
): RunSettings {
  const { url, etcdFlags, flags, env } = run;
  const settings = readEtcdSettings(run);
  const walDir = settings.get("wal-dir");
  const { request, tick } = timingOf(flags.deadAfter);
  const node = {
    url,
    name: identity.name,
    peerUrls: identity.peerUrl,
    clientUrls: identity.clientUrl,
    metricsUrl: metricsUrlOf(
      { peerUrls: identity.peerUrl, clientUrls: identity.clientUrl },
      settings,
    ),
    zone: flags.zone,
    agentVersion: ownVersion(),
    dataDir: resolve(identity.dataDir),
    walDir: walDir && resolve(walDir),
    deadAfter: flags.deadAfter,
    onStale: flags.onStale,
    dbQuota: quotaOf(settings.get("quota-backend-bytes")),
    keepHistory: flags.keepHistory,
    compactsItself: compactsItself(settings),
    snapshots: readSnapshotSettings(flags, resolve(identity.dataDir)),
    shared: readSharedSettings(flags, settings),
    heldSecretIds: secret?.heldIds ?? [],
    secretId: secret?.secretId,
    isOpenByDefault: isOpenByDefault(run, settings, identity),
  };
  const version = rereading(Math.max(6 * tick, 5000), () => readVersion({ path: flags.etcd, env }));
  const derived = listenSettings(node, settings);
  const listening = givenIdentity(flags, settings).clientUrl ? derived : withLoopback(derived);
  const ofSecret = secret
    ? secretSettings(new Map([...settings, ...Object.entries(listening)]), {
        folder: secret.certificates.folder,
        isPlain: !secret.secretId,
        version: version(),
      })
    : {};
  const allFlags = [
    ...toFlags({ ...nodeSettings(node, { dataDir: node.dataDir }), ...listening, ...ofSecret }),
    ...withoutFlags(etcdFlags, Object.keys(ofSecret)),
  ];
  const rival =
    flags.probeAddr &&
    findListener(new Map([...settings, ...parseFlags(allFlags)]), flags.probeAddr);
  if (rival) throw new UsageError(`etcd listens at ${rival}: give --probe-addr another port`);
  const withheld = Object.keys(env).filter(
    (name) =>
      name.startsWith("ETCD_") &&
      (conflictingVariables(allFlags).includes(name) || isDecidedByAgent(flagOfVariable(name))),
  );
  const honoured = [
    ...Object.entries(settingOfFlag).flatMap(([flag, setting]) => (flag in flags ? [] : setting)),
    ...Object.keys(ofSecret),
  ].map((setting) => variableOf(setting));
  const program: Program = {
    path: flags.etcd,
    flags: allFlags,
    // etcd would tell systemd that the node is ready while it is still a learner.
    env: Object.fromEntries(
      Object.entries(env).filter(
        ([name]) => ![...withheld, "NOTIFY_SOCKET", urlVariable].includes(name),
      ),
    ),
  };
  const access = rereading(0, () =>
    readNodeAccess(flags, settings, request, secret?.certificates.credentials),
  );
  const certificates = rereading(tick, () => ({
    // Its own are never far from their end, which is news only if their renewal fails.
    certificate: secret
      ? readCertificateEnd(new Map(Object.entries(ofSecret)), { certWarning: ownLifetime / 2 })
      : readCertificateEnd(settings, flags),
    misnamed: findMisnamed(settings, node),
  }));
  return {
    readNode: () => ({ ...node, ...access(), version: version(), ...certificates() }),
    program,
    dropped: withheld.filter((name) => !honoured.includes(name)),
  };
}
