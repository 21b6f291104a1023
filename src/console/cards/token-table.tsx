import { type ComponentChildren, Fragment, type JSX } from "preact";
import { matchInWords } from "../../api/match-view.ts";
import { presentMembers } from "../../api/present-members.ts";
import type { TokenPage } from "../../api/token-view.ts";
import {
  behindMeans,
  type ListedVersions,
  listVersions,
  type NewestVersions,
  newestVersions,
} from "../../api/versions.ts";
import { type Row, Table } from "../parts/table.tsx";
import { Badge, Mono, Prose, SmallLine, Unbroken } from "../parts/text.tsx";
import { ago, listOf } from "../parts/words.ts";
import { listPageOf, pageOf } from "../routes.ts";
import { countOf, troubles } from "../service/fleet.ts";
import { fleetTeam } from "../service/keys.ts";
import { awaitedNodes, standingOf } from "./standing.ts";
import { TagList } from "./tag-list.tsx";
import { StandingBadge } from "./token-head.tsx";

type ListedToken = TokenPage["tokens"][number];

const mostNames = 5;

function namesOf(nodes: readonly { name: string }[]): string {
  const more = nodes.length - mostNames;
  return listOf([...nodes.slice(0, mostNames), ...(more > 0 ? [{ name: `${more} more` }] : [])]);
}

function Versions({ text, isBehind }: ListedVersions): JSX.Element {
  return (
    <>
      <div>{text}</div>
      {isBehind && (
        <span title={behindMeans}>
          <Badge text="behind" tone="warn" />
        </span>
      )}
    </>
  );
}

function rowOf(view: ListedToken, newest: NewestVersions, isCurrent: boolean): Row {
  const { token, name, owner, labels, health, match } = view;
  const awaited = awaitedNodes(view);
  const standing = standingOf(view, isCurrent);
  const [etcd, agent] = listVersions(health, newest);
  return {
    key: token,
    cells: {
      Token: (
        <>
          <a class={name ? "name" : undefined} href={pageOf(token)}>
            {name ?? <Mono text={token} />}
          </a>
          {name && (
            <SmallLine>
              <Mono text={token} />
            </SmallLine>
          )}
          {/* A team sees no tokens but its own. */}
          <TagList owner={fleetTeam() ? null : owner} labels={labels} />
        </>
      ),
      Matched: match && (
        <>
          <Prose text={matchInWords(match)} /> {match.isExact && <Badge text="exact" />}
        </>
      ),
      Status: (
        <>
          <StandingBadge standing={standing} />
          <SmallLine>{[...new Set(health.problems.map(({ code }) => code))].join(", ")}</SmallLine>
        </>
      ),
      Members: (
        <>
          <Unbroken
            text={
              awaited.length > 0 ? `Not back: ${namesOf(awaited)}` : namesOf(presentMembers(view))
            }
          />
          <SmallLine>{standing.count}</SmallLine>
        </>
      ),
      etcd: etcd && <Versions {...etcd} />,
      Agent: agent && <Versions {...agent} />,
      Changed: ago(view.changedAt).replace(/^\d+ seconds? ago/, "just now"),
    },
  };
}

/** Tokens, one a row. */
export function TokenTable({
  views,
  isCurrent,
}: {
  views: readonly ListedToken[];
  isCurrent: boolean;
}): JSX.Element {
  const newest = newestVersions(views);
  return <Table rows={views.map((view) => rowOf(view, newest, isCurrent))} />;
}

/** Whether any token of the fleet needs attention. */
export function hasTrouble(page: TokenPage): boolean {
  return troubles.some((filter) => countOf(filter, page) > 0);
}

/** How many tokens a filter has, as a link to them. */
export function CountLink({
  filter,
  page,
  words = filter,
}: {
  filter: string;
  page: TokenPage;
  words?: string;
}): JSX.Element {
  return (
    <a href={listPageOf({ filter })}>{`${countOf(filter, page).toLocaleString("en")} ${words}`}</a>
  );
}

/** Such a link for each kind of trouble that any token has. */
export function TroubleLinks({ page }: { page: TokenPage }): ComponentChildren {
  return troubles
    .filter((filter) => countOf(filter, page) > 0)
    .map((filter, index) => (
      <Fragment key={filter}>
        {index > 0 && ", "}
        <CountLink filter={filter} page={page} />
      </Fragment>
    ));
}
