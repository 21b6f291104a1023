import { type Document, isAlias, isMap, isScalar, isSeq, parseAllDocuments } from "yaml";
import { explainYamlError } from "../../node-config/formats/yaml.ts";

/** A text, or a collection's entries in their order. Those of a list have the key `-`. */
export type Outline = string | [key: string, value: Outline][];

/** A key, an item of a list, or JSON's first bracket. */
const startsAsYaml =
  /^\s*(?:(?:-|(?:"[^"]*"|'[^']*'|[\w<][\w./<-]*) *:)(?:\s|$)|\{|\[\s*(?:["'{]|$))/;

function outlineOf(document: Document): Outline {
  // Aliases may repeat a node any number of times, or lead back to it.
  const known = new Map<unknown, Outline>();
  const read = (node: unknown): Outline => {
    if (isAlias(node)) return known.get(node.resolve(document)) ?? "";
    let outline: Outline = "";
    if (isScalar(node)) outline = node.value === null ? "" : (node.source ?? "");
    else if (isSeq(node)) outline = node.items.map((item) => ["-", read(item)]);
    else if (isMap(node)) {
      const entries = node.items.map(({ key, value }): [string, Outline] => [
        String(read(key)),
        read(value),
      ]);
      const merged = entries.flatMap(([key, value]) =>
        key === "<<" && typeof value !== "string" ? value : [],
      );
      outline = [...merged, ...entries.filter(([key]) => key !== "<<")];
    }
    known.set(node, outline);
    return outline;
  };
  return read(document.contents);
}

/** The keys and values of each document of YAML or JSON. Nothing if the text starts as neither. Throws if it is broken. */
export function outlinesOf(text: string): Outline[] | undefined {
  const first = text.split("\n").find((line) => !/^\s*(?:#|$)|^---\s*$/.test(line)) ?? "";
  if (!startsAsYaml.test(first)) return undefined;
  // A selection may begin after its first line's indent.
  const whole = text
    .replace(/^\n+/, "")
    .replace(/^(?=[\w-]+: +[^\s|>#&[{].*\n( +)[\w-]+:\s)/, "$1");
  // The doctor's reader refuses a list and a key that is there twice, which parts of files have.
  return parseAllDocuments(whole, { uniqueKeys: false, prettyErrors: false }).map((document) => {
    const [error] = document.errors;
    if (error) throw new Error(`it is ${explainYamlError(error)}`);
    return outlineOf(document);
  });
}
