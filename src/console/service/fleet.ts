import type { TokenPage } from "../../api/token-view.ts";
import { limits } from "../../discovery/limits.ts";
import { tokenStates } from "../../discovery/states.ts";
import { isNamed, parseTokenName } from "../../fleet/token-name.ts";
import { secretLike } from "../../text/mask.ts";
import { listPageOf, pageOf } from "../routes.ts";
import { call, hasCode, pathOf, queryOf } from "./call.ts";
import { fleetKey, fleetTeam, setFleetTeam } from "./keys.ts";

/** A part of the fleet: its query, and how many tokens it has. */
interface Filter {
  query: Record<string, string>;
  count(page: TokenPage): number;
}

const healths = ["down", "degraded", "healthy", "unknown"] as const;

/** Every filter of the list, by its name in the page's address. The empty name is the whole fleet. */
export const filters: ReadonlyMap<string, Filter> = new Map([
  [
    "",
    { query: {}, count: ({ counts }) => tokenStates.reduce((sum, each) => sum + counts[each], 0) },
  ],
  ["stuck", { query: { stuck: "true" }, count: ({ stuck }) => stuck }],
  ...healths.map((health): [string, Filter] => [
    health,
    { query: { health }, count: ({ clusters }) => clusters[health] },
  ]),
  ...tokenStates.map((state): [string, Filter] => [
    state,
    { query: { state }, count: ({ counts }) => counts[state] },
  ]),
]);

/** The filters as they are offered: by how tokens are doing, and then by state. */
export const filterRows: readonly (readonly string[])[] = [["", "stuck", ...healths], tokenStates];

/** The filters whose tokens need attention, the gravest first. */
export const troubles = ["down", "degraded", "stuck"] as const;

/** How often a page about the fleet is read again. */
export const fleetInterval = 3000;

/** How many tokens of the whole fleet a filter has. */
export function countOf(filter: string, page: TokenPage): number {
  return filters.get(filter)?.count(page) ?? 0;
}

/** What narrows a filter's tokens, and which page of them is wanted. */
interface FleetQuery {
  limit: number;
  search?: string;
  name?: string;
  label?: string;
  owner?: string;
  cursor?: string | undefined;
}

/** A search matches by its start, so eight characters of a token find it. */
function searchFor(text: string): string {
  const secretAt = text.search(secretLike);
  const start = secretAt < 0 ? text : text.slice(0, secretAt + 8);
  // The service refuses a longer search, or a tab in one.
  return start.replace(/\p{Cc}/gu, " ").slice(0, limits.nameBytes);
}

/** One page of the tokens that the fleet key may see. */
export async function readFleet(
  filter: string,
  { limit, search = "", ...rest }: FleetQuery,
): Promise<TokenPage> {
  const key = fleetKey();
  const query = queryOf({
    ...filters.get(filter)?.query,
    ...rest,
    search: searchFor(search),
    limit: String(limit),
  });
  const page = await call<TokenPage>(`tokens?${query}`, { key });
  setFleetTeam(key, page.team);
  return page;
}

/** Finds out whose the fleet key is, which only the list tells. */
export async function learnHolder(): Promise<void> {
  if (fleetTeam() === undefined) await readFleet("", { limit: 1 });
}

/** Where a name or `OWNER/NAME` leads, if a token that the fleet key may see has it. For the admin, several teams' tokens may. */
export async function pageOfName(text: string): Promise<string | undefined> {
  const wanted = parseTokenName(text);
  if (!wanted || fleetKey() === "") return undefined;
  // The tokens of that name lead a search.
  const page = await readFleet("", { search: text, limit: 2 }).catch(() => undefined);
  const [first, second] = (page?.tokens ?? []).filter((view) => isNamed(view, wanted));
  return second ? listPageOf({ search: text }) : first && pageOf(first.token);
}

/** Whether the service says that it has no such token. */
export async function isNoToken(text: string): Promise<boolean> {
  const answer = await call(pathOf(text)).catch((failure: Error) => failure);
  return hasCode(answer, "token-not-found", "invalid-request");
}
