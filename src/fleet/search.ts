import { stuckAfter, waitingSince } from "../cluster/stuck.ts";
import { limits } from "../discovery/limits.ts";
import { logLabel } from "../discovery/paths.ts";
import {
  listedEntries,
  listOrderOf,
  stateOf,
  type Token,
  type TokenState,
} from "../discovery/token.ts";
import { type Peer, parsePeer } from "../etcd/peer.ts";
import { readIdOf } from "./read-url.ts";
import { foldName, labelPairs } from "./tags.ts";

// A term is a string that a token is found by. Its first letter tells its kind.

/** The terms from one, and before another. */
export interface TermRange {
  from: string;
  before: string;
}

const urlsPerNode = 4;
const endOfTime = 10 ** 14 - 1;

/** The terms that start with a prefix. */
export function startingWith(prefix: string): TermRange {
  return { from: prefix, before: `${prefix}\u{10FFFF}` };
}

/** One term alone. No term holds a control character, so none lies between it and this bound. */
export function exactly(term: string): TermRange {
  return { from: term, before: `${term}\u0001` };
}

/** A time that sorts as text. */
export function sortable(at: number): string {
  return String(Math.max(0, Math.floor(at))).padStart(14, "0");
}

/** A name, an address or a part of a path as searches compare it, so that a URL finds its host. */
export function searchTerm(text: string): string {
  const bare = text
    .trim()
    .toLowerCase()
    .replace(/^\w+:\/\/|^\/+|\/+$|[[\]]/g, "");
  return `s ${bare.slice(0, limits.nameBytes).replace(/\p{Cc}|\p{Cs}/gu, "?")}`;
}

/** The term of a read URL's secret. */
export function readTerm(readId: string): string {
  return `r ${readId}`;
}

/** The terms of the tokens that are stuck, the longest first. */
export function stuckTerms(now: number): TermRange {
  return { from: "w ", before: `w ${sortable(now - stuckAfter)}` };
}

/** Whoever is, or is awaited as, one of a token's nodes. */
function nodesOf(token: Token): (Peer & { clientUrls?: string[] })[] {
  const { crew, founding, ancestors } = token;
  const awaited = founding
    ? []
    : (ancestors.find(({ members }) => members.length > 0)?.members ?? []);
  return [
    ...(crew?.roster?.members ?? []),
    ...(crew?.agents ?? []),
    ...listedEntries(token).map(({ value }) => parsePeer(value)),
    ...awaited,
  ];
}

/** The terms that a search finds a token by, in order. */
export function searchTermsOf(token: Token): string[] {
  const segments = token.minted ? [] : token.name.split("/");
  // An alert names a cluster by these. A minted token's short form is the start of its name.
  const labels = token.crew
    ? [token.founding?.clusterId ?? "", token.minted ? "" : logLabel(token)]
    : [];
  const texts = [
    token.alias ?? "",
    ...labels,
    ...segments.map((_, index) => segments.slice(index).join("/")),
    ...nodesOf(token).flatMap(({ name, peerUrls, clientUrls = [] }) => [
      name,
      ...peerUrls.slice(0, urlsPerNode),
      ...clientUrls.slice(0, urlsPerNode),
    ]),
  ];
  return [...new Set(texts.filter(Boolean).map(searchTerm))].slice(0, limits.searchTerms).sort();
}

/** The term of a name, which one token at most has. */
export function aliasTerm(alias: string, owner: string | undefined): string {
  return `n ${foldName(alias)} ${foldName(owner ?? "")}`;
}

/** The terms of a name, whoever has it. */
export function aliasTerms(alias: string): TermRange {
  return startingWith(aliasTerm(alias, undefined));
}

/** The terms of a label given as `KEY=VALUE`, or as `KEY` for any value. */
export function labelTerms(label: string): TermRange {
  return label.includes("=") ? exactly(`l ${label}`) : startingWith(`l ${label}=`);
}

/** The terms of a state. Only a team has them. */
export function stateTerms(state: TokenState): TermRange {
  return startingWith(`a ${state} `);
}

/** The terms of the tokens whose own names start so. Only a team has them. */
export function pathTerms(prefix: string): TermRange {
  return startingWith(`p ${prefix}`);
}

const teamPrefix = (team: string): string => `t ${foldName(team)} `;

/**
 * A range among one team's tokens, or with no team among all. A team has its own copy of each
 * term, so nothing that it reads, counts or gets as a cursor comes from another's token.
 */
export function within(team: string | undefined, { from, before }: TermRange): TermRange {
  const prefix = team === undefined ? "" : teamPrefix(team);
  return { from: prefix + from, before: prefix + before };
}

/** The term that a token alone may have, if it has a name. */
export function uniqueTermOf({ alias, owner, tombstone }: Token): string | undefined {
  return alias && tombstone?.state !== "rotated" ? aliasTerm(alias, owner) : undefined;
}

/** Every term of a token. */
export function termsOf(token: Token): string[] {
  const { owner, name, changedAt, labels } = token;
  const [state, since, unique] = [stateOf(token), waitingSince(token), uniqueTermOf(token)];
  const shared = [
    ...(since === null ? [] : [`w ${sortable(since)}`]),
    ...labelPairs(labels).map((pair) => `l ${pair}`),
    ...searchTermsOf(token),
  ];
  const place = sortable(listOrderOf(state) === "asc" ? changedAt : endOfTime - changedAt);
  const teams = [...shared, `a ${state} ${place}`, `p ${name}`];
  return [
    ...(state === "rotated" ? [] : [readTerm(readIdOf(token))]),
    ...(unique ? [unique] : []),
    ...shared,
    ...(owner ? teams.map((term) => teamPrefix(owner) + term) : []),
  ];
}
