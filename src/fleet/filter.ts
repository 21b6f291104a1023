import { type HealthStatus, healthStatuses } from "../cluster/health/status.ts";
import { isStuck, stuckAfter } from "../cluster/waiting.ts";
import { idsMeantBy } from "../discovery/paths.ts";
import { type TokenState, tokenStates } from "../discovery/states.ts";
import { stateOf, type Token } from "../discovery/token.ts";
import { labelKey, searchKey, searchKeysOf } from "./index-keys.ts";
import type { Records } from "./records.ts";
import { isMonitored } from "./strangers.ts";
import { isSameName, labelPairs, type Tags } from "./tags.ts";

/** What a listed token must meet. */
export interface ListFilter {
  state?: TokenState | undefined;
  /** Only complete tokens have one to be listed by. */
  health?: HealthStatus | undefined;
  stuck?: boolean | undefined;
  /** The start of a token, of a part of its path, of its name, or of a node's name or address. */
  search?: string | undefined;
  /** Only complete tokens that have had agents. */
  hasAgents?: boolean | undefined;
  /** Only those that the fleet's metrics cover. */
  monitored?: boolean | undefined;
  /** Only this team's tokens, or with `admin` those of none. */
  team?: string | undefined;
  name?: string | undefined;
  /** Each is `KEY=VALUE`, or `KEY` for any value. */
  labels?: string[] | undefined;
}

/** A range of one of the stores' indexes. */
export type Range =
  /** Forming tokens come with the longest stuck on top, and the rest newest first. */
  | { by: "state"; state: TokenState }
  | { by: "id"; prefix: string; state?: TokenState | undefined }
  | { by: "name"; name: string }
  | { by: "readId"; readId: string }
  /** Complete tokens that have a cluster, by what its last review found. */
  | { by: "health"; status: HealthStatus; monitored?: boolean | undefined }
  /** Those that have waited for a node since before a time, the longest first. */
  | { by: "waiting"; before: number }
  | { by: "key"; key: string; isPrefix: boolean };

const hasLabel = ({ labels }: Tags, label: string): boolean =>
  labelPairs(labels).some((pair) =>
    label.includes("=") ? pair === label : pair.startsWith(`${label}=`),
  );

const hasIdLike = ({ id }: Token, search: string): boolean =>
  idsMeantBy(search).some((prefix) => id.startsWith(prefix));

function firstKeyLike(records: Records, search: string): string | undefined {
  const prefix = searchKey(search);
  return searchKeysOf(records).find((key) => key.startsWith(prefix));
}

/** Whether a token passes a filter. */
export function matches(
  records: Records,
  { state, health, stuck, search, hasAgents, monitored, team, name, labels = [] }: ListFilter,
  now: number,
): boolean {
  const { token, cluster, tags } = records;
  const isComplete = stateOf(token) === "complete";
  return (
    (team === undefined || isSameName(team, tags.owner ?? "admin")) &&
    (name === undefined || isSameName(name, tags.name)) &&
    labels.every((label) => hasLabel(tags, label)) &&
    (state === undefined || stateOf(token) === state) &&
    (health === undefined || (isComplete && (cluster.review?.status ?? "unknown") === health)) &&
    (stuck === undefined || isStuck(records, now) === stuck) &&
    (!monitored || isMonitored(tags)) &&
    (!hasAgents || (isComplete && cluster.hadAgents === true)) &&
    (!search || hasIdLike(token, search) || firstKeyLike(records, search) !== undefined)
  );
}

/** A search meets a token under its id and under each key that fits, and lists it at the first. */
export function isFirstSight(records: Records, key: string, { search }: ListFilter): boolean {
  if (!search || !key.startsWith(searchKey(search))) return true;
  return !hasIdLike(records.token, search) && firstKeyLike(records, search) === key;
}

/** The ranges that hold every token of a filter and maybe others, in the order of the list. The narrowest index leads. */
export function rangesOf(
  {
    state,
    health,
    stuck,
    search,
    hasAgents,
    monitored,
    team,
    name,
    labels: [label] = [],
  }: ListFilter,
  now: number,
): Range[] {
  if (name) return [{ by: "name", name }];
  if (stuck) return [{ by: "waiting", before: now - stuckAfter }];
  if (label) {
    const isPrefix = !label.includes("=");
    return [{ by: "key", key: labelKey(isPrefix ? `${label}=` : label), isPrefix }];
  }
  // A team's own tokens are fewer than everyone's of one health.
  const isAll = team === undefined || isSameName("admin", team);
  if (isAll && health && health !== "unknown") return [{ by: "health", status: health }];
  if (isAll && hasAgents)
    return healthStatuses.map((status) => ({ by: "health", status, monitored }));
  if (search) {
    const byId = idsMeantBy(search)
      .sort()
      .map((prefix): Range => ({ by: "id", prefix, state }));
    return [...byId, { by: "key", key: searchKey(search), isPrefix: true }];
  }
  const only = health || hasAgents ? "complete" : state;
  return (only ? [only] : tokenStates).map((each) => ({ by: "state", state: each }));
}
