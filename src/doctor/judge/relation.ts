import { endOfLife } from "../../api/end-of-life.ts";
import { tokenNameOf } from "../../api/token-url.ts";
import type { AncestorView, TokenView } from "../../api/token-view.ts";
import { isGivenUp } from "../../cluster/recovery/recovery.ts";
import { type LifeRelation, relateLife } from "../../discovery/life-id.ts";
import { deriveMemberId } from "../../etcd/ids.ts";
import type { Subject, TokenEvidence } from "../evidence.ts";

/** How a node's cluster stands to a token. */
export type Relation =
  /** It is the token's cluster. */
  | "current"
  /** It formed on this URL, before a reset, and no cluster with its ids has formed since. */
  | "earlier-life"
  /** An agent noted its life and the token has ended that, or a recovery has replaced its cluster. */
  | "ended-life"
  /** It formed before a reset or a deletion, and a cluster with the very same ids has formed since. */
  | "other-life"
  | "life-unproven"
  /** It formed on a token that this one was rotated from, or on none of this lineage. */
  | "foreign"
  | "unverified";

// A cluster first boots within moments of filling its token; this allows for slow nodes and clocks.
const bootWindow = { before: 2000, after: 10 * 60_000 };

function derivesFrom({ members, dir }: Subject, seeds: readonly string[]): boolean {
  const known = [...(dir?.wal?.founders ?? []), ...members];
  return known.some(({ id, peerUrls }) =>
    seeds.some((seed) => deriveMemberId(peerUrls, seed) === id),
  );
}

function nearSpellings(seed: string): string[] {
  const bare = seed.replace(/\/+$/, "");
  const schemes = [bare.replace(/^https:/, "http:"), bare.replace(/^http:/, "https:")];
  return schemes.flatMap((url) => [url, `${url}/`]);
}

/** Ids outlive URL changes and joiners' ids are random, so only the founders can rule a token out. */
function relateByIds(subject: Subject, { seeds }: TokenEvidence): Relation {
  if (derivesFrom(subject, seeds)) return "current";
  const knowsFounders = (subject.dir?.wal?.founders.length ?? 0) > 0;
  return knowsFounders && !derivesFrom(subject, seeds.flatMap(nearSpellings))
    ? "foreign"
    : "unverified";
}

/** Two lives have the same ids, so only the time of the first boot can tell them apart. */
function relateByClock(
  { dir, kind, existedAt }: Subject,
  view: TokenView,
  earlier: AncestorView,
): Relation {
  const bootedAt = dir?.wal?.bootedAt ?? null;
  const isBeforeReset = (time: number | null): boolean =>
    time !== null && time < Date.parse(earlier.endedAt);
  if (view.clusterId !== earlier.clusterId) {
    // A dir that was made after the reset was restored under this URL, or the clocks are wrong.
    return isBeforeReset(existedAt) || kind === null ? "earlier-life" : "life-unproven";
  }
  if (isBeforeReset(bootedAt)) return "other-life";
  const delay = (bootedAt ?? Number.NaN) - Date.parse(view.completedAt ?? "");
  return delay >= -bootWindow.before && delay <= bootWindow.after ? "current" : "life-unproven";
}

/** The earlier life or token on which a cluster formed. */
function findAncestor(
  view: TokenView | null | undefined,
  clusterId: string | null,
): AncestorView | undefined {
  return view?.lineage.find((ancestor) => clusterId !== null && ancestor.clusterId === clusterId);
}

/** Whether the token's lineage shows that a cluster was given up, by a reset, a rotation or an adoption. */
export function isRetired(clusterId: string | null, view: TokenView | null | undefined): boolean {
  return findAncestor(view, clusterId) !== undefined;
}

/** How the life that an agent noted stands to this token, if the note is about this token and dir. */
export function relateRecord(
  { record, clusterId }: Subject,
  { url, view, knowsResets }: TokenEvidence,
): LifeRelation | undefined {
  const isOwn =
    url !== null && record?.token === tokenNameOf(url) && record.clusterId === clusterId;
  return isOwn && view && knowsResets ? relateLife(record, view) : undefined;
}

/** A chosen name can be deleted and made again, which brings the same ids back and leaves no lineage. */
export function predates({ existedAt }: Subject, view: TokenView): boolean {
  const isChosen = view.url.includes("/v2/keys/") && view.isAdopted === false;
  return isChosen && existedAt !== null && existedAt < Date.parse(view.createdAt);
}

/** Traces a node's ids to a token. */
export function relate(subject: Subject, token: TokenEvidence): Relation {
  const { view } = token;
  if (!view) return relateByIds(subject, token);
  // A recovery gives new ids, so no clock is needed.
  if (isGivenUp(subject.clusterId, view)) return "ended-life";
  const noted = relateRecord(subject, token);
  const hasSameIds = view.clusterId === subject.clusterId;
  if (noted === "earlier") return "ended-life";
  if (noted === "other") return hasSameIds ? "other-life" : "foreign";
  const isProven = noted === "current" && subject.record?.lifeId !== undefined;
  if (isProven && (hasSameIds || view.clusterId === null)) return "current";
  if (token.knowsResets && predates(subject, view)) return hasSameIds ? "life-unproven" : "foreign";
  const ancestor = findAncestor(view, subject.clusterId);
  if (ancestor)
    return ancestor.token === view.token ? relateByClock(subject, view, ancestor) : "foreign";
  if (view.clusterId !== null) return hasSameIds ? "current" : "foreign";
  if (view.state === "complete") return relateByIds(subject, token);
  if (!derivesFrom(subject, token.seeds)) return "foreign";
  // Ids from a token that never filled: a snapshot was restored under its URL, or it was emptied.
  return token.knowsResets && view.life === 1 ? "current" : "life-unproven";
}

/** Says where a cluster id comes from, as far as the token's lineage tells. */
export function traceCluster(clusterId: string | null, view: TokenView | null | undefined): string {
  if (clusterId === null) return "a cluster";
  const ancestor = findAncestor(view, clusterId);
  if (view?.clusterId === clusterId)
    return `cluster ${clusterId} (this token's${ancestor ? ", before and after its reset" : ""})`;
  if (!ancestor) return `cluster ${clusterId}`;
  const origin =
    ancestor.token === view?.token
      ? `on this token, before its ${endOfLife(ancestor)}`
      : `on the token ${ancestor.token}, which was ${ancestor.endedBy === "reset" ? "reset" : "rotated"}`;
  return `cluster ${clusterId} (formed ${origin} at ${ancestor.endedAt})`;
}
