import type { HealthView, MemberHealthView } from "../api/health-view.ts";
import { isVoter, outwardUrlsOf } from "../api/show-health.ts";
import { splitUrl } from "../etcd/urls.ts";

// Which members get connections. The service's word only orders them: it may be away, or hear no agent.

/** The service's word on a voter, the best first. */
const standings = ["working", "drained", "unheard", "leaderless"] as const;
export type Standing = (typeof standings)[number];

/** A voter's client URL. */
export interface Target {
  url: string;
  name: string;
  id: string | null;
  standing: Standing;
}

/**
 * What the proxy has itself found at a URL.
 *
 * - `untried`, `unknown`: nothing yet, or nothing for want of DNS or of a socket.
 * - `silent`: it refuses connections, or takes none.
 * - `stranger`: what answers there is no voter of this cluster.
 */
export type Finding = "answers" | "leaderless" | "untried" | "unknown" | "silent" | "stranger";

/** `use`: it gets new connections. `keep`: it only keeps those that it has. `leave`: those are closed. */
export type Use = "use" | "keep" | "leave";

function standingOf({ state, drained }: MemberHealthView): Standing {
  if (state === "no-leader") return "leaderless";
  if (state !== "up" && state !== "unknown") return "unheard";
  return drained ? "drained" : "working";
}

const placeOf = ({ standing }: Target): number => standings.indexOf(standing);

/** Whether a URL names a host and a TCP port. */
export const isDialable = (url: string): boolean =>
  /^https?:/.test(url) && URL.canParse(url) && Number(splitUrl(url).port) > 0;

/** The voters' client URLs, each once. */
export function targetsOf(health: HealthView): Target[] {
  return health.members
    .filter(isVoter)
    .flatMap((member) => {
      const { id, name } = member;
      return outwardUrlsOf(member).map((url) => ({ url, name, id, standing: standingOf(member) }));
    })
    .filter(({ url }) => isDialable(url))
    .sort((a, b) => placeOf(a) - placeOf(b))
    .filter(({ url }, index, all) => all.findIndex((each) => each.url === url) === index);
}

/** A service that hears no voter may have its list from an old backup, so that list drops nobody. */
export function targetsAfter(known: readonly Target[], health: HealthView): Target[] {
  const listed = targetsOf(health);
  const [best] = listed;
  const isHeard = health.members
    .filter(isVoter)
    .some(({ state }) => ["up", "no-leader", "crash-looping"].includes(state));
  if (!best || isHeard) return listed;
  const at = (targets: readonly Target[], url: string): Target | undefined =>
    targets.find((target) => target.url === url);
  return [
    ...known.map((target) => ({ ...target, standing: (at(listed, target.url) ?? best).standing })),
    ...listed.filter(({ url }) => !at(known, url)),
  ];
}

/** A target with what was found there. */
export type Tried = Target & { finding: Finding };

function rankOf(target: Tried): number {
  if (target.finding === "answers") return placeOf(target);
  return target.finding === "leaderless" ? standings.indexOf("leaderless") : Infinity;
}

/** The best of those that answer are used. A connection is closed only if its client then has somewhere to go. */
export function useOf(target: Tried, all: readonly Tried[]): Use {
  const { finding } = target;
  const best = Math.min(...all.map(rankOf));
  if (finding === "stranger") return "leave";
  if (best === Infinity) return "keep";
  if (rankOf(target) === best) return "use";
  const isOpen = finding === "untried" || finding === "unknown";
  return isOpen && placeOf(target) <= best ? "keep" : "leave";
}
