import { hasCode, ServiceError } from "../api/client.ts";
import { readV2Token, type V2Token } from "../api/read-v2.ts";
import { TokenClient } from "../api/token-client.ts";
import type { MemberView, TokenView } from "../api/token-view.ts";
import type { Access } from "../etcd/live/access.ts";
import { describeFailure } from "../etcd/live/failure.ts";
import { formatPeers } from "../etcd/peer.ts";
import {
  escapePath,
  type Found,
  type Obstacle,
  type Progress,
  type RawToken,
  withSeeds,
} from "./found.ts";
import type { OldUrl } from "./old-urls.ts";
import { readEach, readOptionsFor } from "./read-many.ts";

// A server that has been silent for this many tokens in a row is not asked for the rest.
const silencesAllowed = 8;

/** What another Muster knows beyond the list. Its token stays complete when entries are deleted. */
function factsFrom(view: TokenView, { entries }: V2Token): Partial<RawToken> {
  const keyOf = ({ key, id, name }: MemberView): string => key ?? id ?? name;
  const shown = new Set([...view.members, ...view.overflow].map(keyOf));
  if (view.endedAt || shown.size !== entries.length || entries.some(({ key }) => !shown.has(key)))
    throw new ServiceError("conflict", "it changed while it was being read");
  const { clusterId, clusterLifeId, isAdopted, adoptedLifeIds, forkedLifeIds } = view;
  const founders = view.founders.map((founder) => ({
    key: keyOf(founder),
    value: formatPeers([founder]),
  }));
  const lifeIds = isAdopted || clusterLifeId === undefined ? adoptedLifeIds : [clusterLifeId];
  return {
    ...{ targetSize: view.targetSize, pinned: view.pinned },
    ...{ life: view.clusterLife, lifeId: clusterLifeId },
    ...(view.seed?.includes("://") === false && { protocol: "v3" }),
    ...(view.state === "complete" && {
      founding: {
        ...{ founders, clusterId, overflow: view.overflow.map(keyOf), lifeIds },
        ...(forkedLifeIds?.some((id) => id === clusterLifeId) && { hasGoneBack: true }),
      },
    }),
  };
}

async function readUrl(
  { text, baseUrl, path }: OldUrl,
  oldHosts: readonly string[],
  access: Access,
): Promise<Found> {
  const url = baseUrl + escapePath(path);
  const listed = await readV2Token(url, access, readOptionsFor(url, access));
  const view = await new TokenClient(url, access).show().catch((error: unknown) => {
    if (!hasCode(error, "not-muster")) throw error;
  });
  const raw: RawToken = { path, protocol: "v2", ...listed, ...(view && factsFrom(view, listed)) };
  return withSeeds(text, raw, [text, ...(view?.seed ? [view.seed] : [])], [...oldHosts, baseUrl]);
}

/** Why a read gave no token. */
function obstacleOf(error: unknown): Obstacle {
  return hasCode(error, "token-not-found")
    ? { code: "not-found", detail: "the old server has no such token, or no size for it" }
    : { code: "unreadable", detail: `the old server did not give it: ${describeFailure(error)}` };
}

/** Reads tokens from any v2 discovery servers. `oldHosts` are other prefixes that nodes know them by. */
export function readUrls(
  urls: readonly OldUrl[],
  oldHosts: readonly string[],
  access: Access,
  progress: Progress,
): Promise<Found[]> {
  const silences = new Map<string, { count: number; obstacle: Obstacle }>();
  const read = async (url: OldUrl): Promise<Found> => {
    const { text: from, path, baseUrl } = url;
    const silence = silences.get(baseUrl);
    if (silence && silence.count >= silencesAllowed) return { from, path, ...silence.obstacle };
    try {
      const found = await readUrl(url, oldHosts, access);
      silences.delete(baseUrl);
      return found;
    } catch (error) {
      const obstacle = obstacleOf(error);
      if (error instanceof ServiceError) silences.delete(baseUrl);
      else silences.set(baseUrl, { count: (silences.get(baseUrl)?.count ?? 0) + 1, obstacle });
      return { from, path, ...obstacle };
    }
  };
  return readEach(urls, read, progress);
}
