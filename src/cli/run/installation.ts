import { accessSync, constants, realpathSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import { isSea } from "node:sea";
import { isDeepStrictEqual } from "node:util";
import type { Command } from "commander";
import { findUnitNodes } from "../../doctor/index.ts";
import { parseFlags, toFlags } from "../../etcd/command-line.ts";
import { findConflictingUnits } from "../../install/conflicting-units.ts";
import { installedEtcdOf } from "../../install/etcd-program.ts";
import type { Installation } from "../../install/install.ts";
import { canSystemdStart, unitName, variablesPath } from "../../install/unit.ts";
import {
  mergeVariables,
  readStoredVariables,
  type Variables,
  variablesForUnit,
} from "../../install/variables.ts";
import { urlVariable } from "../../node-config/launch/programs.ts";
import { succeeds } from "../../program/run-program.ts";
import { readSecrets } from "../../secret/read.ts";
import { type Secrets, secretVariables } from "../../secret/secret.ts";
import { bucketOf } from "../../snapshots/location.ts";
import { UsageError } from "../exit.ts";
import { formatAddress, parseAddress } from "../flags/address.ts";
import { givenSecrets } from "../flags/secret.ts";
import type { RunFlags } from "./flags.ts";
import { requireSameTls } from "./identity.ts";
import { NotYet, prepareRun } from "./prepare.ts";
import { requireFreePort } from "./probe-port.ts";
import { requireStart } from "./require-start.ts";
import { readEtcdSettings, readVersion } from "./settings.ts";

/** The flags of `muster install`. */
export interface InstallFlags extends RunFlags {
  unitDir: string;
  checkEtcd?: string;
}

const holdsPath = /-(?:file|dir)$/;

/** A unit has neither this shell's PATH nor its working directory. */
function findProgram(program: string): string {
  const folders = program.includes("/") ? ["."] : (process.env.PATH ?? "").split(delimiter);
  const isRunnable = (path: string): boolean => {
    try {
      accessSync(path, constants.X_OK);
      return true;
    } catch {
      return false;
    }
  };
  return folders.map((folder) => resolve(folder, program)).find(isRunnable) ?? program;
}

/** The flags of `muster run`. Addresses that were not given are left for the agent to find at each start. */
function agentFlags(flags: InstallFlags, dataDir: string, command: Command): string[] {
  const isTyped = (name: string): boolean => command.getOptionValueSource(name) === "cli";
  const values = {
    name: flags.name,
    "data-dir": dataDir,
    "peer-url": flags.peerUrl?.join(","),
    "client-url": flags.clientUrl?.join(","),
    san: flags.san?.join(","),
    zone: flags.zone,
    "probe-addr": flags.probeAddr && formatAddress(flags.probeAddr),
    etcd: findProgram(flags.etcd),
    "dead-after": isTyped("deadAfter") && `${flags.deadAfter}ms`,
    "cert-warning": isTyped("certWarning") && `${flags.certWarning}ms`,
    "on-stale": isTyped("onStale") && flags.onStale,
    "keep-history": flags.keepHistory && `${flags.keepHistory}ms`,
    "snapshot-to": flags.snapshotTo,
    "snapshot-every": isTyped("snapshotEvery") && `${flags.snapshotEvery}ms`,
    "snapshot-keep": flags.snapshotKeep,
    cacert: flags.cacert && resolve(flags.cacert),
    cert: flags.cert && resolve(flags.cert),
    key: flags.key && resolve(flags.key),
  };
  return [
    ...Object.entries(values).flatMap(([name, value]) => (value ? `--${name}=${value}` : [])),
    ...(flags.insecure ? ["--insecure"] : []),
    ...(flags.leaveOnStop ? ["--leave-on-stop"] : []),
    ...(flags.insecureSkipTlsVerify ? ["--insecure-skip-tls-verify"] : []),
  ];
}

async function requireSystemd(): Promise<void> {
  if (!(await succeeds("systemctl", ["show", "-p", "LoadState", unitName])))
    throw new UsageError(
      "systemd does not run on this host. Have its own supervisor start `muster run URL` instead. Without a URL, install.sh installs only the command",
    );
  if (process.getuid?.() !== 0) throw new UsageError("only root can install a unit");
}

function readStoredSecrets(stored: Variables): Secrets | undefined {
  try {
    return readSecrets(stored);
  } catch (error) {
    throw new UsageError(`in ${variablesPath}, ${(error as Error).message}`);
  }
}

/** Checks all that can be checked, and changes nothing. */
export async function planInstallation(
  url: string,
  etcdFlags: string[],
  command: Command,
): Promise<Installation> {
  const flags = command.opts<InstallFlags>();
  const current = (await findUnitNodes()).find(({ unit }) => unit === unitName)?.config;
  if (current && command.getOptionValueSource("etcd") !== "cli")
    flags.etcd = installedEtcdOf(current) ?? flags.etcd;
  const stored = await readStoredVariables();
  // A password goes into the file that only root reads, and never onto the command line.
  const login = { ETCDCTL_USER: flags.user, ETCDCTL_PASSWORD: flags.password };
  const given = givenSecrets();
  // The programs that this one starts need not know it.
  delete process.env[urlVariable];
  const variables = mergeVariables(stored, {
    ...variablesForUnit(
      { ...process.env, ...login },
      bucketOf(flags.snapshotTo ?? "") !== undefined,
    ),
    [urlVariable]: url,
    // Also from a file, which the unit's user may be unable to read, or which may be gone after a reboot.
    ...(given && { [secretVariables.text]: given.join() }),
  });
  const secrets = given ?? readStoredSecrets(stored);
  const { [secretVariables.text]: _, [secretVariables.file]: secretFile, ...open } = variables;
  const request = { url, etcdFlags, flags, env: { ...process.env, ...open }, secrets };
  const settings = readEtcdSettings(request);
  if (!canSystemdStart(process.execPath))
    throw new UsageError(
      `systemd cannot start ${process.execPath}: put it where the path has no quote or backslash`,
    );
  readVersion({ path: flags.etcd, env: process.env });
  await requireSystemd();
  const isNew = (name: string): boolean => variables[name] !== stored[name];
  const replacesSecret = Object.values(secretVariables).some((name) => stored[name] && isNew(name));
  const prepared = await prepareRun(request).catch((error: unknown) => {
    // A secret cannot be checked while the service is away. The unit will keep trying, unless a stored one is at stake.
    if (!(error instanceof NotYet) || !secrets || replacesSecret) throw error;
  });
  const { san, ...others } = flags;
  const { identity, readNode } =
    prepared ?? (await prepareRun({ ...request, flags: others, secrets: undefined }));
  const node = readNode();
  const conflicts = await findConflictingUnits(node);
  requireSameTls(identity);
  const heldPort = parseAddress(current?.agentFlags?.["probe-addr"] ?? "")?.port;
  if (flags.probeAddr && flags.probeAddr.port !== heldPort) await requireFreePort(flags.probeAddr);
  if (prepared) await requireStart(node, isNew(secretVariables.text));

  const self = isSea()
    ? [process.execPath]
    : [process.execPath, realpathSync(process.argv[1] ?? "")];
  const forEtcd = [...parseFlags(etcdFlags)].map(([name, value]) => [
    name,
    value && holdsPath.test(name) ? resolve(value) : value,
  ]);
  const certificates = [...settings].flatMap(([name, path]) =>
    name.endsWith("-file") ? path : [],
  );
  const authorities = [variables.SSL_CERT_FILE, variables.NODE_EXTRA_CA_CERTS];
  return {
    ...{ node, conflicts, muster: self, unitDir: resolve(flags.unitDir) },
    variables: isDeepStrictEqual(variables, stored) ? undefined : variables,
    command: [
      ...[...self, "run", ...agentFlags(flags, node.dataDir, command)],
      ...(forEtcd.length > 0 ? ["--", ...toFlags(Object.fromEntries(forEtcd))] : []),
    ],
    programs: [process.execPath, findProgram(flags.etcd)],
    files: [
      ...self,
      ...certificates,
      ...authorities,
      secretFile,
      flags.cacert,
      flags.cert,
      flags.key,
    ].flatMap((path) => (path ? resolve(path) : [])),
  };
}
