import { looksLikeId } from "../../etcd/ids.ts";
import { parsePeer } from "../../etcd/peer.ts";
import type { RefusalCode } from "../refusal.ts";
import type { Entry } from "../token.ts";

/** Why a node is refused, and what it should change. */
export interface Objection {
  code: RefusalCode;
  message: string;
  /** The entry whose removal would let it in too. */
  obstacle?: Entry;
}

/** The node behind a new entry, for a sentence. Refused nodes often have one name, and seldom one URL. */
export function thisNode({ value }: Entry): string {
  return `this node (${parsePeer(value).peerUrls.join(",")})`;
}

function findSharedIdentity(
  entry: Entry,
  { name: ownName, urls }: { name: string; urls: ReadonlySet<string> },
  other: Entry,
): Objection | undefined {
  const earlier = parsePeer(other.value);
  const name = JSON.stringify(earlier.name);
  if (ownName === earlier.name) {
    return {
      code: "duplicate-name",
      message: `the name ${name} of ${thisNode(entry)} is taken by the node at ${earlier.peerUrls.join(",")}: give this node its own --name and restart it`,
    };
  }
  const shared = earlier.peerUrls.find((url) => urls.has(url));
  if (shared === undefined) return undefined;
  return {
    code: "shared-peer-url",
    message: `this node's peer URL ${shared} is taken by ${name}: give this node its own --initial-advertise-peer-urls and restart it`,
  };
}

/** Which discovery the node provably uses. Only v2 has a URL in its seed. */
function discoveryOf({ seed, key, action, protocol }: Entry): Entry["protocol"] | undefined {
  if (seed !== undefined) return seed.includes("://") ? "v2" : "v3";
  return action === "create" && looksLikeId(key) ? protocol : undefined;
}

function findSeedMismatch(entry: Entry, other: Entry): Objection | undefined {
  const name = JSON.stringify(parsePeer(other.value).name);
  const [mine, theirs] = [discoveryOf(entry), discoveryOf(other)];
  if (mine && theirs && mine !== theirs) {
    const flags = theirs === "v2" ? "--discovery" : "--discovery-token and --discovery-endpoints";
    return {
      code: "spelling-mismatch",
      message: `${thisNode(entry)} uses ${mine} discovery but ${name} registered with ${theirs}, and the two derive different ids, which would split the cluster: start every node with ${flags}`,
    };
  }
  if (entry.seed === undefined || other.seed === undefined || entry.seed === other.seed) {
    return undefined;
  }
  return {
    code: "spelling-mismatch",
    message: `${thisNode(entry)} spells the discovery URL "${entry.seed}" but ${name} spells it "${other.seed}", and etcd derives every id from the exact text (slash, scheme and host), so they would never agree: use the same spelling on every node and restart this one`,
  };
}

/** Why a new entry would keep the earlier ones from forming a cluster. */
export function findClash(entry: Entry, others: readonly Entry[]): Objection | undefined {
  const { name, peerUrls } = parsePeer(entry.value);
  const own = { name, urls: new Set(peerUrls) };
  for (const other of others) {
    const clash = findSeedMismatch(entry, other) ?? findSharedIdentity(entry, own, other);
    if (clash) return { ...clash, obstacle: other };
  }
  return undefined;
}

/** Why a node may not register under a key that is taken. Removing an entry helps only while the token forms. */
export function objectToRepeat(entry: Entry, first: Entry, isComplete: boolean): Objection {
  const { name } = parsePeer(first.value);
  const obstacle = isComplete ? {} : { obstacle: first };
  if (name !== parsePeer(entry.value).name) {
    const fix = isComplete
      ? "the cluster has formed with that name, so if this is that node, restore its --name"
      : "give this node its own --initial-advertise-peer-urls and restart it";
    const message = `a node with the id of ${thisNode(entry)}, and so with the same peer URLs, is registered as ${JSON.stringify(name)}: ${fix}`;
    return { code: "id-taken", message, ...obstacle };
  }
  const message = isComplete
    ? `${thisNode(entry)} registered before and now has no data dir, so it may have lost its disk. A member cannot rejoin through discovery: use \`etcdctl member remove\` and \`member add\`, or \`muster run\`. To start over with every node, rotate the token`
    : `the key of ${thisNode(entry)} is registered with other peer URLs`;
  return { code: "key-exists", message, ...obstacle };
}

/** The other way out of a refusal. It is kept out of the timeline, where it would outlast its entry. */
export function adviseRemoval(name: string, command: string): string {
  return `If the entry of ${JSON.stringify(name)} is the wrong one, or this node's own from before, make sure that no etcd still waits under it, and remove it: \`${command}\``;
}
