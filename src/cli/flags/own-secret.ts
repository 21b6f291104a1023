import { resolve } from "node:path";
import { parseTokenUrl, tokenNameOf } from "../../api/token-url.ts";
import { readRecord } from "../../etcd/data-dir/agent-record.ts";
import { isLocalOnly, splitUrl } from "../../etcd/urls.ts";
import type { NodeConfig } from "../../node-config/node-config.ts";
import type { Secrets } from "../../secret/secret.ts";

/** What a command says of the cluster that it is about. */
export interface Sought {
  url?: string | undefined;
  /** Client or peer URLs, with or without a scheme. */
  addresses?: readonly string[] | undefined;
  dataDirs?: readonly string[] | undefined;
}

/** The secret of a node of this machine, and how far it may be used. */
export interface OwnSecret {
  secrets: Secrets;
  /** The node has the token that was named. No other may be shown the agents' key. */
  isOwnToken: boolean;
  /** Its member still serves in plain text. */
  isPlain: boolean;
  /** Nothing shows that the node is of that cluster, but it is the only one here. */
  isGuess: boolean;
}

/** This machine's nodes that run, or else those that have settings. */
export async function findOwnConfigs(): Promise<NodeConfig[]> {
  return (await import("../../doctor/index.ts")).findOwnConfigs();
}

/** Another name for the same host may be another service, so only slashes and the path's form may differ. */
export function hasToken({ discovery }: NodeConfig, url: string): boolean {
  const service = parseTokenUrl(discovery ?? "")?.baseUrl;
  return (
    service !== undefined &&
    service === parseTokenUrl(url)?.baseUrl &&
    tokenNameOf(discovery ?? "") === tokenNameOf(url)
  );
}

const portOf = (url: string): string => url.replace(/^\w+:\/\/|\/$/g, "").toLowerCase();

/** The members that a node's data dir knows. */
export async function membersKnownTo({
  hostDataDir,
  hostWalDir,
}: NodeConfig): Promise<Pick<NodeConfig, "clientUrls" | "peerUrls">[]> {
  if (hostDataDir === null) return [];
  const { inspectDataDir } = await import("../../etcd/data-dir/inspect.ts");
  return (await inspectDataDir(hostDataDir, hostWalDir ?? undefined)).membership?.members ?? [];
}

/** The node that is at one of these addresses, or else one of whose cluster's members is. */
export async function nodeAt(
  nodes: readonly NodeConfig[],
  addresses: readonly string[],
): Promise<NodeConfig | undefined> {
  if (addresses.length === 0) return undefined;
  const ports = addresses.map(portOf);
  const isNamed = ({
    clientUrls,
    peerUrls,
  }: Pick<NodeConfig, "clientUrls" | "peerUrls">): boolean =>
    [...clientUrls, ...peerUrls].some((url) => ports.includes(portOf(url)));
  // An agent that chose its address serves on loopback too.
  const isOnLoopback = ({ clientUrls }: NodeConfig): boolean =>
    clientUrls.some(
      (url) =>
        ["127.0.0.1", "localhost"].some((host) =>
          ports.includes(`${host}:${splitUrl(url).port}`),
        ) && !isLocalOnly(url),
    );
  const itself = nodes.find(isNamed) ?? nodes.find(isOnLoopback);
  if (itself) return itself;
  for (const node of nodes) if ((await membersKnownTo(node)).some(isNamed)) return node;
  return undefined;
}

/** Whether a node's member serves in plain text, although it may have a secret. */
export async function isStillPlain({ hostDataDir, clientUrls }: NodeConfig): Promise<boolean> {
  const record = hostDataDir === null ? null : await readRecord(hostDataDir);
  return record ? record.secretId === undefined : clientUrls.some((url) => url.startsWith("http:"));
}

/** A secret that cannot be read is the doctor's to explain, and must not stop a command that needs none. */
function quietSecrets({ secret }: NodeConfig): Secrets | undefined {
  try {
    return secret?.read();
  } catch {
    return undefined;
  }
}

/** The secret of the node that belongs to the cluster which a command is about. */
export async function secretFor(
  nodes: readonly NodeConfig[],
  { url, addresses = [], dataDirs = [] }: Sought,
): Promise<OwnSecret | undefined> {
  const holders = nodes.filter(quietSecrets);
  const ofToken = holders.find((node) => url !== undefined && hasToken(node, url));
  const known =
    ofToken ??
    holders.find(({ hostDataDir }) => dataDirs.some((dir) => resolve(dir) === hostDataDir)) ??
    (await nodeAt(holders, addresses));
  // A standby or a wiped node knows no member, and a certificate does no harm where TLS is asked for.
  const mayGuess =
    nodes.length === 1 && addresses.length > 0 && addresses.every((each) => /^https:/i.test(each));
  const node = known ?? (mayGuess ? holders[0] : undefined);
  const secrets = node && quietSecrets(node);
  if (!node || !secrets) return undefined;
  return { secrets, isOwnToken: !!ofToken, isPlain: await isStillPlain(node), isGuess: !known };
}
