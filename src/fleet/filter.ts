import { type HealthStatus, healthStatuses } from "../cluster/health/status.ts";
import { isStuck, stuckAfter } from "../cluster/waiting.ts";
import { idsMeantBy } from "../discovery/paths.ts";
import { type TokenState, tokenStates } from "../discovery/states.ts";
import { stateOf } from "../discovery/token.ts";
import { labelKey, searchKey } from "./index-keys.ts";
import type { Records } from "./records.ts";
import { exactKeysOf, type Sighting, sight } from "./search.ts";
import { isMonitored } from "./strangers.ts";
import { isSameName, labelPairs, type Tags } from "./tags.ts";
import { parseTokenName } from "./token-name.ts";

/** What a listed token must meet. */
export interface ListFilter {
  state?: TokenState | undefined;
  /** Only complete tokens have one to be listed by. */
  health?: HealthStatus | undefined;
  stuck?: boolean | undefined;
  /** The start of a token, of a part of its path, of its name, or of a node's name or address; or `OWNER/NAME`. */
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

/** Whether a token passes a filter, but for its search. */
function passes(
  records: Records,
  { state, health, stuck, hasAgents, monitored, team, name, labels = [] }: ListFilter,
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
    (!hasAgents || (isComplete && cluster.hadAgents === true))
  );
}

/** A range that a list reads, and the part of a search that is listed from it. */
export interface Stretch {
  range: Range;
  part: Sighting["part"];
}

/** Whether a token is listed where a stretch has it. A search meets one under each key that fits, and lists it at the best. */
export function isListedAt(
  records: Records,
  { part, key }: { part: Stretch["part"]; key: string },
  filter: ListFilter,
  now: number,
): boolean {
  if (!passes(records, filter, now)) return false;
  if (!filter.search) return true;
  const best = sight(records, filter.search);
  if (best?.part !== part) return false;
  // Another filter's index, which has each token once, may lead the rest.
  return key === best.key || (part === "rest" && !key.startsWith(searchKey("")));
}

/** What a list reads, in its order: a search's exact matches, and then the rest. */
export function stretchesOf(filter: ListFilter, now: number): Stretch[] {
  const { search } = filter;
  const name = search && parseTokenName(search)?.name;
  const exact = (search ? exactKeysOf(search) : []).flatMap((key): Range[] => [
    { by: "key", key, isPrefix: false },
    // A host is followed by its port.
    { by: "key", key: `${key}:`, isPrefix: true },
  ]);
  return [
    ...(name ? [{ range: { by: "name", name }, part: "named" } as const] : []),
    ...exact.map((range): Stretch => ({ range, part: "exact" })),
    ...rangesOf(filter, now).map((range): Stretch => ({ range, part: "rest" })),
  ];
}

/** The ranges that hold every token of a filter and maybe others, in the order of the list. The narrowest index leads. */
function rangesOf(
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
