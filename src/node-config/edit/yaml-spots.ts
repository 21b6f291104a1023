import {
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  type Pair,
  parseAllDocuments,
  type Scalar,
  stringify,
  type YAMLMap,
  type YAMLSeq,
} from "yaml";
import { flagOfVariable, variableOf } from "../../etcd/command-line.ts";
import { around, type Spot, splice, withoutLines } from "./spot.ts";
import { wordSpots } from "./word-spots.ts";
import { flagOfKeys, keysOfFlag, nested, typedValue } from "./yaml-keys.ts";

/** An item of a list or map, with the item that holds that. */
interface Entry {
  text: string;
  parent: YAMLMap | YAMLSeq;
  item: unknown;
  outer: Entry | undefined;
}

const scalarText = (node: unknown): string => (isScalar(node) ? String(node.value) : "");
/** Compose and the kubelet read `$$` as `$`. */
const dollarForms = (value: string): string[] => [
  ...new Set([value.replaceAll("$", "$$$$"), value]),
];

/** Where an item is written, without the line break that ends a block. */
function rangeOf(text: string, item: unknown): [number, number] {
  if (isPair(item)) return [rangeOf(text, item.key)[0], rangeOf(text, item.value ?? item.key)[1]];
  const [start = 0, end = 0] = (isNode(item) && item.range) || [];
  const last = (isMap(item) || isSeq(item)) && !item.flow ? item.items.at(-1) : undefined;
  return [start, last ? rangeOf(text, last)[1] : text.slice(0, end).trimEnd().length];
}

/** A value on one line, in the quotes of `model` if they can hold it. */
function written({ text, parent }: Entry, value: unknown, model: unknown): string {
  const type = isScalar(model) ? model.type : undefined;
  if (typeof value !== "string" || /^\s*\{/.test(text)) return JSON.stringify(value);
  if (type === "QUOTE_SINGLE") return `'${value.replaceAll("'", "''")}'`;
  // etcd and the kubelet read YAML 1.1, where `no` and `1:20` are not text.
  const isPlain = stringify(value, { version: "1.1", lineWidth: 0 }) === `${value}\n`;
  const fits = isPlain && type !== "QUOTE_DOUBLE" && !(parent.flow && /[,[\]{}]/.test(value));
  return fits ? value : JSON.stringify(value);
}

function replaced(entry: Entry, node: unknown, value: unknown): string {
  const { text } = entry;
  const [start, end] = rangeOf(text, node);
  if (isSeq(node) && !node.flow && Array.isArray(value)) {
    const items = value.map((item) => `- ${written(entry, item, node.items[0])}`);
    return splice(text, start, end, items.join(`\n${around(text, start, start)[0]}`));
  }
  const part = written(entry, value, node);
  return start < end ? splice(text, start, end, part) : splice(text, end, end, ` ${part}`);
}

/** Removes the items from this one to `last`. A list or map that would be left empty goes too, unless it has an anchor. */
function removed({ text, parent, item, outer }: Entry, last: unknown = item): string {
  const items: unknown[] = parent.items;
  const [previous, next] = [items[items.indexOf(item) - 1], items[items.indexOf(last) + 1]];
  if (!previous && !next && outer) {
    const empty = isMap(parent) ? "{}" : "[]";
    return parent.anchor ? splice(text, ...rangeOf(text, parent), empty) : removed(outer);
  }
  const [start, end] = [rangeOf(text, item)[0], rangeOf(text, last)[1]];
  const [before] = around(text, start, end);
  const isFirstOnDash = isMap(parent) && before.trim() !== "";
  if (!parent.flow && !isFirstOnDash) return withoutLines(text, start, end);
  if (next) return splice(text, start, rangeOf(text, next)[0]);
  return splice(text, previous ? rangeOf(text, previous)[1] : start, end);
}

/** Writes items after this one. In a block, each may have several lines. */
function inserted({ text, parent, item }: Entry, items: string[]): string {
  const [start, end] = rangeOf(text, item);
  const [before] = around(text, start, start);
  if (parent.flow) {
    const gap = before.trim() === "" ? `,\n${before}` : ", ";
    return splice(text, end, end, items.map((part) => gap + part).join(""));
  }
  const indent = `\n${" ".repeat(before.length)}`;
  const lead = isSeq(parent) ? `\n${before}` : indent;
  const lineEnd = end + around(text, end, end)[1].length;
  const lines = items.map((part) => lead + part.replaceAll("\n", indent));
  return splice(text, lineEnd, lineEnd, lines.join(""));
}

function withPair(entry: Entry, [key = "", ...keys]: string[], value: unknown): string {
  const model = isPair(entry.item) ? entry.item : undefined;
  const inner = nested(keys, value);
  const part =
    typeof inner === "object" && !entry.parent.flow
      ? stringify({ [key]: inner }, { version: "1.1", lineWidth: 0 }).trimEnd()
      : `${written(entry, key, model?.key)}: ${written(entry, inner, model?.value)}`;
  return inserted(entry, [part]);
}

const keysOf = (entry: Entry | undefined): string[] =>
  entry && isPair(entry.item) ? [...keysOf(entry.outer), scalarText(entry.item.key)] : [];

/** A key of etcd's config file. A new key goes into the deepest section that exists for it. */
function keySpot(entry: Entry, { value: node }: Pair): Spot {
  const name = flagOfKeys(keysOf(entry)) ?? "";
  const section = keysOf(entry.outer);
  return {
    name,
    isVariable: false,
    set: (value) => [replaced(entry, node, typedValue(name, value))],
    remove: () => [removed(entry)],
    add(other, value) {
      const keys = keysOfFlag(other);
      if (section.some((key, depth) => key !== keys[depth])) return [];
      return [withPair(entry, keys.slice(section.length), typedValue(other, value))];
    },
  };
}

/** `ETCD_NAME: a` in compose, or `{ name: ETCD_NAME, value: a }` in a pod. */
function variableSpot(entry: Entry, variable: string, node: unknown): Spot {
  const add = (name: string, value: string): string => {
    if (isPair(entry.item)) return withPair(entry, [name], value);
    const isFlow = isMap(entry.item) && entry.item.flow;
    const block = `name: ${name}\nvalue: ${written(entry, value, node)}`;
    return inserted(entry, [isFlow ? JSON.stringify({ name, value }) : block]);
  };
  return {
    name: flagOfVariable(variable),
    isVariable: true,
    set: (value) => (node ? dollarForms(value).map((form) => replaced(entry, node, form)) : []),
    remove: () => [removed(entry)],
    add: (name, value) => dollarForms(value).map((form) => add(variableOf(name), form)),
  };
}

/** An item of a list that is one word: `--name=a`, `ETCD_NAME=a`, `etcd`, or `--name` before `a`. */
function itemSpots(entry: Entry, item: Scalar): Spot[] {
  const word = /^(?:(--?)([a-z][a-z0-9-]*)(?==|$)|(ETCD_\w+)(?==|$)|\S*\betcd$)/.exec(
    scalarText(item),
  );
  if (!word) return [];
  const [key, dashes = "--", flag = "", variable] = word;
  const items: unknown[] = entry.parent.items;
  const next = key === item.value && flag ? items[items.indexOf(item) + 1] : undefined;
  const last = /^[^-]/.test(scalarText(next)) ? next : item;
  const add = (name: string, value: string): string => {
    const newKey = variable ? variableOf(name) : dashes + name;
    const isApart = last !== item && !/^(?:true$|false$|-)/.test(value);
    const words = isApart ? [newKey, value] : [`${newKey}=${value}`];
    return inserted(
      { ...entry, item: last },
      words.map((part) => written(entry, part, item)),
    );
  };
  const lead = last === item ? `${key}=` : "";
  const spot: Spot = {
    name: variable ? flagOfVariable(variable) : flag,
    isVariable: variable !== undefined,
    set: (value) => dollarForms(value).map((form) => replaced(entry, last, lead + form)),
    remove: () => [removed(entry, last)],
    add: (name, value) => dollarForms(value).map((form) => add(name, form)),
  };
  return [spot];
}

/** The words of a command in one string. One of several lines is edited as it stands. */
function stringSpots(entry: Entry, node: Scalar): Spot[] {
  const [start, end] = rangeOf(entry.text, node);
  const source = entry.text.slice(start, end);
  const isLong = source.includes("\n");
  const wrap = (inner: string): string =>
    isLong
      ? splice(entry.text, start, end, inner.trimEnd())
      : inner === ""
        ? removed(entry)
        : replaced(entry, node, inner);
  return wordSpots(isLong ? source : scalarText(node)).map((spot) => ({
    ...spot,
    set: (value) => spot.set(value).map(wrap),
    remove: () => spot.remove().map(wrap),
    add: (name, value) => spot.add(name, value).map(wrap),
  }));
}

function containerSpots(entry: Entry): Spot[] {
  const { item } = entry;
  if (isMap(item)) {
    const name = scalarText(item.get("name", true));
    return name.startsWith("ETCD_") ? [variableSpot(entry, name, item.get("value", true))] : [];
  }
  const node = isPair(item) ? item.value : item;
  const key = isPair(item) ? scalarText(item.key) : "";
  return [
    ...(key.startsWith("ETCD_") ? [variableSpot(entry, key, node)] : []),
    ...(isScalar(item) ? itemSpots(entry, item) : []),
    ...(isScalar(node) ? stringSpots(entry, node) : []),
  ];
}

function entriesOf(text: string, parent: unknown, outer?: Entry): Entry[] {
  if (!isMap(parent) && !isSeq(parent)) return [];
  return parent.items.flatMap((item: unknown) => {
    const entry = { text, parent, item, outer };
    return [entry, ...entriesOf(text, isPair(item) ? item.value : item, entry)];
  });
}

/** The settings in a compose file or pod manifest, or else in etcd's own config file. */
export function yamlSpots(text: string, isEtcdFile: boolean): Spot[] {
  return parseAllDocuments(text, { schema: "failsafe" })
    .flatMap(({ contents }) => entriesOf(text, contents))
    .flatMap((entry) => {
      if (!isEtcdFile) return containerSpots(entry);
      return isPair(entry.item) ? [keySpot(entry, entry.item)] : [];
    });
}
