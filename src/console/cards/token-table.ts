import { presentMembers } from "../../api/present-members.ts";
import type { TokenPage, TokenView } from "../../api/token-view.ts";
import {
  behindMeans,
  type ListedVersions,
  listVersions,
  type NewestVersions,
  newestVersions,
} from "../../api/versions.ts";
import { labelPairs } from "../../fleet/tags.ts";
import { type Child, h } from "../parts/dom.ts";
import { badge, filledTable, mono, standingBadge } from "../parts/widgets.ts";
import { ago, listOf } from "../parts/words.ts";
import { listPageOf, pageOf } from "../routes.ts";
import { countOf, troubles } from "../service/fleet.ts";
import { fleetTeam } from "../service/keys.ts";
import { awaitedNodes, type Standing, standingOf } from "./standing.ts";
import { type ShownTags, tagList } from "./tag-list.ts";

const mostNames = 5;

/** A token in a list. It holds only what is shown, so that a heartbeat does not draw it again. */
export interface TokenRow {
  token: string;
  name: string | null;
  tags: ShownTags;
  standing: Standing;
  problems: string[];
  members: string;
  versions: (ListedVersions | undefined)[];
  changed: string;
}

function namesOf(nodes: readonly { name: string }[]): string {
  const more = nodes.length - mostNames;
  return listOf([...nodes.slice(0, mostNames), ...(more > 0 ? [{ name: `${more} more` }] : [])]);
}

function rowOf(view: TokenView, newest: NewestVersions, isCurrent: boolean): TokenRow {
  const awaited = awaitedNodes(view);
  return {
    token: view.token,
    name: view.name,
    // A team sees no tokens but its own.
    tags: { owner: fleetTeam() ? null : view.owner, labels: labelPairs(view.labels) },
    standing: standingOf(view, isCurrent),
    problems: [...new Set(view.health.problems.map(({ code }) => code))],
    members: awaited.length > 0 ? `Not back: ${namesOf(awaited)}` : namesOf(presentMembers(view)),
    versions: listVersions(view.health, newest),
    changed: ago(view.changedAt).replace(/^\d+ seconds? ago/, "just now"),
  };
}

/** The rows of a list of tokens. */
export function rowsOf(views: readonly TokenView[], isCurrent: boolean): TokenRow[] {
  const newest = newestVersions(views);
  return views.map((view) => rowOf(view, newest, isCurrent));
}

function drawVersions({ text, isBehind }: ListedVersions): Child {
  return [
    h("div", {}, text),
    isBehind && h("span", { title: behindMeans }, badge("behind", "warn")),
  ];
}

/** Tokens, one a row. */
export function tokenTable(rows: readonly TokenRow[]): HTMLElement {
  return filledTable(
    ["Token", "Status", "Members", "etcd", "Agent", "Changed"],
    rows.map(({ token, name, tags, standing, problems, members, versions, changed }) => [
      [
        h("a", { class: name ? "name" : false, href: pageOf(token) }, name ?? mono(token)),
        name && h("div", {}, h("small", {}, mono(token))),
        tagList(tags),
      ],
      [standingBadge(standing), h("div", {}, h("small", {}, problems.join(", ")))],
      [members, h("div", {}, h("small", {}, standing.count))],
      ...versions.map((each) => each && drawVersions(each)),
      changed,
    ]),
  );
}

/** How many tokens have each kind of trouble, where any has. */
export function troubleCounts(page: TokenPage): [filter: string, count: number][] {
  return troubles
    .map((filter): [string, number] => [filter, countOf(filter, page)])
    .filter(([, count]) => count > 0);
}

/** Each count, as a link to its tokens. */
export function troubleLinks(counts: readonly [string, number][]): Child {
  return counts.map(([filter, count], index) => [
    index > 0 && ", ",
    h("a", { href: listPageOf({ filter }) }, `${count.toLocaleString("en")} ${filter}`),
  ]);
}
