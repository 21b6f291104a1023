import { decidedFlags } from "../../etcd/command-line.ts";
import type { NodeConfig } from "../node-config.ts";
import {
  guessesAtEnds,
  type Place,
  placesOf,
  type Texts,
  urlPlaces,
  withOwnCommand,
} from "./places.ts";
import { plain } from "./quoting.ts";
import { changesOnly, hasValue, isCleanEdit, otherNodesChanged, type Reading } from "./verify.ts";

/** A setting's new value. An empty one removes the setting. */
export interface Change {
  name: string;
  value: string;
}

/** A node's files in memory, and what the reader makes of them. */
export interface Draft extends Reading {
  node: NodeConfig;
  texts: Texts;
  read: (texts: Texts) => Reading;
}

/** A trial value, written only in memory. It is a URL, since `muster run` needs one. */
const marker = "http://marker.invalid/marker";

/** A node's name for a person, as `--node` takes it. */
export function choiceNameOf({ name, runner }: NodeConfig): string {
  return runner?.kind === "compose" ? runner.service : (name ?? "a node without a name");
}

function* drafts(draft: Draft, guesses: Texts[]): Generator<Draft> {
  for (const texts of guesses) {
    const { node, others } = draft.read(texts);
    if (node && isCleanEdit(draft.node, node)) yield { ...draft, texts, node, others };
  }
}

function guessesAt({ texts }: Draft, places: Place[], edit: (place: Place) => string[]): Texts[] {
  return places.flatMap((place) => edit(place).map((text) => new Map(texts).set(place.path, text)));
}

/** Where a setting is in force: a marker that is written there reaches etcd. */
function placesInForce(draft: Draft, name: string): Place[] {
  const { node, texts } = draft;
  return (node.agentFlags ? urlPlaces : placesOf)(node, texts)
    .filter((place) => place.name === name)
    .filter((place) => {
      const guesses = guessesAt(draft, [place], ({ set }) => set(marker));
      return [...drafts(draft, guesses)].some(({ node }) => hasValue(node, name, marker));
    });
}

function byHand({ node }: Draft, { name, value }: Change, places: Place[], why: string): Error {
  const paths = (places.length > 0 ? places.slice(0, 1) : node.files).map(({ path }) => path);
  const task = value === "" ? `remove ${name}` : `set ${name} to ${printableValue(name, value)}`;
  return new Error(`nothing was written, as ${why}: ${task} by hand in ${paths.join(" or ")}`);
}

/** A value as it may be printed. */
export function printableValue(name: string, value: string): string {
  return name.includes("password") ? "***" : value;
}

/** The first guess that changes this setting of this node, and nothing else. */
function firstSafe(
  draft: Draft,
  change: Change,
  guesses: Texts[],
  isDone = true,
): Draft | NodeConfig[] {
  let sharers: NodeConfig[] = [];
  for (const next of drafts(draft, guesses)) {
    if (!changesOnly(change.name, draft.node, next.node)) continue;
    if (isDone && !hasValue(next.node, change.name, change.value)) continue;
    sharers = otherNodesChanged(draft, next);
    if (sharers.length === 0) return next;
  }
  return sharers;
}

function orRefuse(
  draft: Draft,
  change: Change,
  places: Place[],
  result: Draft | NodeConfig[],
): Draft {
  if (!Array.isArray(result)) return result;
  const why =
    result.length > 0
      ? `the edit would also change ${result.map(choiceNameOf).join(", ")}`
      : "no edit was found that changes this setting alone";
  throw byHand(draft, change, places, why);
}

function withCopiedCommand(draft: Draft): Draft | undefined {
  const texts = withOwnCommand(draft.node, draft.texts);
  const [copy] = drafts(draft, texts ? [texts] : []);
  return copy && changesOnly("", draft.node, copy.node) ? copy : undefined;
}

/** Guesses at adding a setting: beside a bootstrap setting, then beside any, then at a file's end. */
function additions(draft: Draft, { name, value }: Change): Texts[] {
  const rank = ({ name: other }: Place): number =>
    [
      other.startsWith("initial-cluster"),
      other.startsWith("discovery"),
      decidedFlags.includes(other),
      other !== "",
      true,
    ].indexOf(true);
  const neighbours = placesOf(draft.node, draft.texts)
    .filter(({ isVariable }) => isVariable || value !== "")
    .sort((a, b) => rank(a) - rank(b));
  return [
    ...guessesAt(draft, neighbours, ({ add }) => add(name, value)),
    ...guessesAtEnds(draft.node, draft.texts, name, value),
  ];
}

function set(draft: Draft, change: Change): Draft {
  const { name, value } = change;
  if (hasValue(draft.node, name, value)) return draft;
  // With `--name=${ETCD_NAME}` both are in force, and the variable is the one meant for editing.
  const places = placesInForce(draft, name).sort(
    (a, b) => Number(b.isVariable) - Number(a.isVariable),
  );
  const isNew = places.length === 0 && !draft.node.agentFlags;
  const guesses = isNew
    ? additions(draft, change)
    : guessesAt(draft, places, ({ set }) => set(value));
  const result = firstSafe(draft, change, guesses);
  const copy = Array.isArray(result) && withCopiedCommand(draft);
  return copy && placesInForce(copy, name).length > 0
    ? set(copy, change)
    : orRefuse(draft, change, places, result);
}

/** Removes the setting from one place after another, since each may hide the next. */
function unset(draft: Draft, change: Change): Draft {
  const { name } = change;
  const copy = withCopiedCommand(draft);
  const isInCopy = copy && placesInForce(copy, name).length > placesInForce(draft, name).length;
  const current = isInCopy ? copy : draft;
  // A flag goes before the variable that it is made of.
  const places = placesInForce(current, name).sort(
    (a, b) => Number(a.isVariable) - Number(b.isVariable),
  );
  // A variable in a vendor's unit cannot be removed, but an empty one over it sets nothing.
  if (places.length === 0) {
    if (hasValue(draft.node, name, "")) return draft;
    return orRefuse(draft, change, places, firstSafe(draft, change, additions(draft, change)));
  }
  const guesses = guessesAt(current, places, ({ remove }) => remove());
  const result = firstSafe(current, change, guesses, false);
  return unset(orRefuse(current, change, places, result), change);
}

/** Why this change must be made by hand: it could not be verified, or the agent decides the setting. */
function obstacle(draft: Draft, { name, value }: Change): string | undefined {
  const { files, agentFlags, runner, isOpenEnded } = draft.node;
  if (agentFlags) {
    const isUrl = name === "discovery" && value !== "";
    return isUrl ? undefined : "muster run starts this node, and only its URL can be set";
  }
  const hasEnvironmentFile = files.some(({ kind }) => kind === "environment-file");
  if (runner?.kind === "container" && hasEnvironmentFile && !plain.test(value)) {
    return "the value needs quotes, which an --env-file would keep";
  }
  const isWritten = placesOf(draft.node, draft.texts).some((place) => place.name === name);
  const isHidden = isOpenEnded && isWritten && placesInForce(draft, name).length === 0;
  return isHidden ? "only a run would tell how it reaches etcd" : undefined;
}

/** Makes one change in memory. Throws, saying what to do by hand, if there is no safe way. */
export function applyChange(draft: Draft, change: Change): Draft {
  const why = obstacle(draft, change);
  if (why) throw byHand(draft, change, [], why);
  return change.value === "" ? unset(draft, change) : set(draft, change);
}
