import { looksLikeId } from "../etcd/ids.ts";
import { parsePeer } from "../etcd/peer.ts";
import { Refusal } from "./refusal.ts";
import type { Entry } from "./token.ts";

function findSharedIdentity(entry: Entry, other: Entry): Refusal | undefined {
  const peer = parsePeer(entry.value);
  const earlier = parsePeer(other.value);
  const name = JSON.stringify(earlier.name);
  const orDelete = `If this node replaces that one, make sure that it is stopped, then DELETE its entry ${other.key} from the token`;
  if (peer.name === earlier.name) {
    return new Refusal(
      "duplicate-name",
      `the name ${name} is taken by the node at ${earlier.peerUrls.join(",")}: give this node its own --name and restart it. ${orDelete}`,
    );
  }
  const shared = peer.peerUrls.find((url) => earlier.peerUrls.includes(url));
  if (shared === undefined) return undefined;
  return new Refusal(
    "shared-peer-url",
    `the peer URL ${shared} is taken by ${name}: give this node its own --initial-advertise-peer-urls and restart it. ${orDelete}`,
  );
}

/** Which discovery the node provably uses. Only v2 has a URL in its seed. */
function discoveryOf({ seed, key, action, protocol }: Entry): Entry["protocol"] | undefined {
  if (seed !== undefined) return seed.includes("://") ? "v2" : "v3";
  return action === "create" && looksLikeId(key) ? protocol : undefined;
}

function findSeedMismatch(entry: Entry, other: Entry): Refusal | undefined {
  const name = JSON.stringify(parsePeer(other.value).name);
  const [mine, theirs] = [discoveryOf(entry), discoveryOf(other)];
  if (mine && theirs && mine !== theirs) {
    const flags = theirs === "v2" ? "--discovery" : "--discovery-token and --discovery-endpoints";
    return new Refusal(
      "spelling-mismatch",
      `this node uses ${mine} discovery but ${name} registered with ${theirs}, and the two derive different ids, which would split the cluster: start every node with ${flags}`,
    );
  }
  if (entry.seed === undefined || other.seed === undefined || entry.seed === other.seed) {
    return undefined;
  }
  return new Refusal(
    "spelling-mismatch",
    `this node spells the discovery URL "${entry.seed}" but ${name} spells it "${other.seed}", and etcd derives every id from the exact text (slash, scheme and host), so they would never agree: use the same spelling on every node and restart this one. If ${name} is the wrong one, stop it and DELETE its entry ${other.key} from the token`,
  );
}

/** Why a new entry would keep the earlier ones from forming a cluster. */
export function findClash(entry: Entry, others: readonly Entry[]): Refusal | undefined {
  for (const other of others) {
    const clash = findSeedMismatch(entry, other) ?? findSharedIdentity(entry, other);
    if (clash) return clash;
  }
  return undefined;
}
