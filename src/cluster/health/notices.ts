import { isOpenToOthers } from "../../etcd/urls.ts";
import { findSnapshotNotices } from "./backups.ts";
import type { Notice, Situation } from "./problems.ts";
import { findUnevenZones } from "./zones.ts";

const secure = 'muster secure "$URL" --key "$KEY"';

/** Who gets in that should not, and the way out. Only a cluster under agents has that way. */
function whyUnprotected({ members, cluster }: Situation): Omit<Notice, "code"> | undefined {
  const agents = members.flatMap(({ agent }) => agent ?? []);
  if (agents.length === 0) return undefined;
  const holdsSecret = agents.every(({ newestSecretId }) => newestSecretId !== undefined);
  if (members.some(({ peerUrls, clientUrls }) => [...peerUrls, ...clientUrls].some(isOpenToOthers)))
    return {
      message: `The cluster serves in plain text, so whoever reaches its ports can read, change and destroy it. ${holdsSecret ? "Its agents hold a secret, and can close them" : "Make a secret with `muster secret`, and restart each agent in turn with that in MUSTER_SECRET. Then close the ports"}`,
      next: secure,
    };
  if (agents.some(({ secretId, newestSecretId }) => secretId && secretId !== newestSecretId))
    return { message: "The cluster still lets in whoever has its old secret", next: secure };
  if (agents.some(({ secretId }) => secretId && secretId !== cluster.secretId))
    return {
      message:
        "The token does not know which secret the cluster has, so it takes orders from whoever has its URL or an old secret",
      next: secure,
    };
  return undefined;
}

/** A cluster's notices. */
export function findNotices(situation: Situation): Notice[] {
  const unprotected = whyUnprotected(situation);
  const others = [...findUnevenZones(situation), ...findSnapshotNotices(situation)];
  return unprotected ? [{ code: "unprotected", ...unprotected }, ...others] : others;
}
