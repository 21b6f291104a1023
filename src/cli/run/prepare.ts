import { atFullSpeed, chooseSecretId, isMovingTo, OwnCertificates } from "../../agent/index.ts";
import { hasCode } from "../../api/client.ts";
import { TokenClient } from "../../api/token-client.ts";
import { readRecord } from "../../etcd/data-dir/agent-record.ts";
import { inspectDataDir } from "../../etcd/data-dir/inspect.ts";
import { ownMember } from "../../etcd/data-dir/membership.ts";
import { hasPlainPeer } from "../../etcd/peer.ts";
import { hostOf, withScheme } from "../../etcd/urls.ts";
import { secretIdOf } from "../../secret/derive.ts";
import type { Secrets } from "../../secret/secret.ts";
import { readNodeAccess } from "./access.ts";
import { type CompletedIdentity, checkIdentity, completeIdentity, noAddress } from "./identity.ts";
import {
  type NodeSecret,
  type RunRequest,
  type RunSettings,
  readEtcdSettings,
  readRunSettings,
} from "./settings.ts";

/** A node that is ready to be run. */
export interface PreparedRun extends RunSettings {
  identity: CompletedIdentity;
  certificates: OwnCertificates | undefined;
}

/** Why a node's settings cannot be told yet. At boot, the network may come up after the agent. */
export class NotYet extends Error {}

/** What a member's dir says of its secret and its peer URLs. Nothing if it holds no member. */
async function readOwnWord(
  dataDir: string,
  walDir: string | undefined,
): Promise<{ secretId: string | undefined; isPlain: boolean } | undefined> {
  const record = await readRecord(dataDir);
  if (record?.phase === "member")
    return { secretId: record.secretId, isPlain: hasPlainPeer([record]) };
  const dir = await atFullSpeed(() => inspectDataDir(dataDir, walDir));
  const self = record ?? ownMember(dir);
  return dir.hasWal
    ? { secretId: record?.secretId, isPlain: hasPlainPeer(self ? [self] : []) }
    : undefined;
}

/** The same from the token, for a node with no data. It could do nothing without the service. */
async function askToken(
  { url, flags }: RunRequest,
  heldIds: readonly string[],
): Promise<{ secretId: string | undefined; isPlain: boolean }> {
  const { serviceAccess } = readNodeAccess(flags, new Map(), 5000);
  const view = await new TokenClient(url, serviceAccess).show().catch((error: Error) => {
    if (hasCode(error, "token-not-found")) return null;
    throw new NotYet(`a node with no data needs the service: ${error.message}`);
  });
  return { secretId: view?.secretId, isPlain: isMovingTo(view, heldIds) };
}

async function prepareSecret(
  request: RunRequest,
  secrets: Secrets,
  { name, dataDir, peerUrl, clientUrl }: CompletedIdentity,
  walDir: string | undefined,
  usedSecretId: string | undefined,
): Promise<NodeSecret> {
  const heldIds = secrets.map(secretIdOf);
  const word = (await readOwnWord(dataDir, walDir)) ?? (await askToken(request, heldIds));
  const secretId = chooseSecretId(
    heldIds,
    [usedSecretId, word.secretId],
    word.isPlain && !word.secretId,
  );
  const hosts = [...[...peerUrl, ...clientUrl].map(hostOf), ...(request.flags.san ?? [])];
  const certificates = await OwnCertificates.issue({ secrets, secretId, name, hosts });
  return { heldIds, secretId, certificates };
}

/** Works out a node's settings, and changes nothing. `usedSecretId` is one that the node must not go back from. */
export async function prepareRun(request: RunRequest, usedSecretId?: string): Promise<PreparedRun> {
  const { url, flags, secrets } = request;
  const settings = readEtcdSettings(request);
  const identity = await atFullSpeed(() =>
    completeIdentity(url, flags, settings, secrets !== undefined),
  );
  if (!identity) throw new NotYet(noAddress);
  checkIdentity(identity);
  const secret =
    secrets &&
    (await prepareSecret(request, secrets, identity, settings.get("wal-dir"), usedSecretId));
  // With a secret, the scheme follows the cluster, whatever was typed.
  const under = (urls: string[]): string[] =>
    secret
      ? [...new Set(urls.map((each) => withScheme(each, secret.secretId ? "https" : "http")))]
      : urls;
  const placed = {
    ...identity,
    peerUrl: under(identity.peerUrl),
    clientUrl: under(identity.clientUrl),
  };
  return {
    ...readRunSettings(request, placed, secret),
    identity: placed,
    certificates: secret?.certificates,
  };
}
