import { X509Certificate } from "node:crypto";
import { readFile } from "node:fs/promises";
import type { Finding } from "../../../api/diagnosis.ts";
import type { Access } from "../../../etcd/live/access.ts";
import { credentialSettings } from "../../../etcd/live/own-access.ts";
import type { NodeConfig } from "../../../node-config/node-config.ts";
import { MachineReader } from "./reader.ts";

/** How to reach a node's cluster with that node's own certificates. */
export interface OwnAccess {
  access: Access;
  etcdctlFlags: string[];
  findings: Finding[];
}

interface PemFile {
  path: string;
  pem: Buffer;
}

const clientAuthentication = "1.3.6.1.5.5.7.3.2";

/** The node's own certificates fill in whatever the operator did not give. */
export async function readOwnAccess(
  { settings, hostFiles, agentFlags }: NodeConfig,
  given: Access,
): Promise<OwnAccess> {
  const reader = new MachineReader();
  const read = async (path: string | undefined): Promise<PemFile | undefined> =>
    path ? reader.attempt(path, async () => ({ path, pem: await readFile(path) })) : undefined;
  const side = async (
    paths: (string | undefined)[],
  ): Promise<Record<"ca" | "cert" | "key", PemFile | undefined>> => {
    const [ca, cert, key] = await Promise.all(paths.map(read));
    const usages =
      cert && (await reader.attempt(cert.path, async () => new X509Certificate(cert.pem).keyUsage));
    const isUsable = cert && key && (usages?.includes(clientAuthentication) ?? true);
    return { ca, cert: isUsable ? cert : undefined, key: isUsable ? key : undefined };
  };
  const [forClients, forPeers] = (["", "peer-"] as const).map((prefix) =>
    credentialSettings(new Map(Object.entries(settings)), prefix),
  );
  const pathsOf = (names: typeof forClients): (string | undefined)[] =>
    [names?.ca, names?.cert, names?.key].map((name) => name && hostFiles[name]);
  const agent = await side([agentFlags?.cacert, agentFlags?.cert, agentFlags?.key]);
  const [client, peer] = [await side(pathsOf(forClients)), await side(pathsOf(forPeers))];
  const ca = given.ca ? undefined : (agent.ca ?? client.ca ?? peer.ca);
  // A server's certificate may not be meant for clients, while its peer certificate always is.
  const pair = given.cert ? undefined : [agent, client, peer].find(({ cert }) => cert);
  const access = {
    ...given,
    ca: given.ca ?? ca?.pem,
    trustsSystem: given.trustsSystem || !given.ca,
    cert: given.cert ?? pair?.cert?.pem,
    key: given.key ?? pair?.key?.pem,
    insecure: given.insecure || forClients?.insecure,
  };
  const files = { cacert: ca, cert: pair?.cert, key: pair?.key };
  const flags = [
    ...Object.entries(files).flatMap(([flag, file]) => (file ? `--${flag}=${file.path}` : [])),
    ...(forClients?.insecure && !given.insecure ? ["--insecure-skip-tls-verify"] : []),
  ];
  return {
    access: {
      ...access,
      peer: {
        ...access,
        ca: peer.ca?.pem ?? access.ca,
        ...(peer.cert && { cert: peer.cert.pem, key: peer.key?.pem }),
        insecure: given.insecure || forPeers?.insecure,
      },
    },
    etcdctlFlags: forClients?.cert || forClients?.insecure ? flags : [],
    findings: reader.findings(),
  };
}
