import {
  type Document,
  isScalar,
  LineCounter,
  parseAllDocuments,
  visit,
  type YAMLError,
} from "yaml";
import { limits } from "../limits.ts";

/** A YAML or JSON mapping. */
export type Mapping = Record<string, unknown>;

/** What pasting leaves behind, and the parser would report as something else. */
const pasteMarks: [RegExp, string][] = [
  [/^```/, "remove the Markdown fence"],
  [/^[ -]*(?:[\w<-]+:)?\u00A0/, "replace the no-break space with a plain one"],
  [/^\s*\/\//, "YAML and JSON have no // comments"],
];

/** The documents of a YAML or JSON text, each scalar as written. Throws with the line. */
export function parseYaml(text: string): Mapping[] {
  try {
    // With one line of JSON below it, YAML would take the two for a text.
    if (text.startsWith("//")) throw new Error("starts with a // comment");
    return parseDocuments(text);
  } catch (cause) {
    const lines = text.split("\n");
    for (const [mark, fix] of pasteMarks) {
      const index = lines.findIndex((line) => mark.test(line.slice(0, 200)));
      if (index >= 0) throw new Error(`line ${index + 1}: ${fix}`);
    }
    throw cause;
  }
}

/** By its code alone, as the library's messages can quote the file, and with it a password. */
export function explainYamlError({ code }: YAMLError): string {
  return `not valid YAML or JSON (${code.toLowerCase().replaceAll("_", " ")})`;
}

function parseDocuments(text: string): Mapping[] {
  const lineCounter = new LineCounter();
  const failure = (offset: number | undefined, problem: string): Error =>
    new Error(`line ${lineCounter.linePos(offset ?? 0).line}: ${problem}`);
  const documents = parseAllDocuments(text, {
    schema: "failsafe",
    customTags: ["null"],
    merge: true,
    // The library's own check takes quadratic time.
    uniqueKeys: false,
    prettyErrors: false,
    logLevel: "error",
    lineCounter,
  });
  return documents.map((document) => {
    const [error] = document.errors;
    if (error) throw failure(error.pos[0], explainYamlError(error));
    checkShape(document, failure);
    return mappingOf(document.toJS({ maxAliasCount: limits.yamlAliases }));
  });
}

function checkShape(
  document: Document,
  failure: (offset: number | undefined, problem: string) => Error,
): void {
  const anchors = new Set<string | undefined>();
  let aliases = 0;
  visit(document, {
    Alias(_, { source, range }) {
      if (!anchors.has(source)) throw failure(range?.[0], "quote a value that starts with *");
      if (++aliases > limits.yamlAliases) throw failure(range?.[0], "too many YAML aliases");
    },
    Map(_, { anchor, items, range }, ancestors) {
      anchors.add(anchor);
      if (ancestors.length > limits.yamlDepth) throw failure(range?.[0], "nested too deeply");
      const keys = new Set<unknown>();
      for (const { key } of items) {
        if (!isScalar(key))
          throw failure(range?.[0], "a template was not filled in, or a key is not text");
        if (keys.has(key.value)) {
          throw failure(key.range?.[0], `${JSON.stringify(key.value)} is set twice; keep one`);
        }
        keys.add(key.value);
      }
    },
    Node(_, { anchor }) {
      anchors.add(anchor);
    },
  });
}

/** The value if it is a mapping, or an empty one. */
export function mappingOf(value: unknown): Mapping {
  return typeof value === "object" && value !== null && !Array.isArray(value)
    ? (value as Mapping)
    : {};
}

/** The value if it is a scalar. */
export function textOf(value: unknown): string | undefined {
  return typeof value === "string" ? value : undefined;
}

/** The scalars of a list, or a lone scalar as a list. */
export function textsOf(value: unknown): string[] {
  return [value].flat().filter((item) => typeof item === "string");
}

/** The mappings of a list. */
export function mappingsOf(value: unknown): Mapping[] {
  return Array.isArray(value) ? value.map(mappingOf) : [];
}

/** What lies under a path of keys. */
export function at(value: unknown, ...keys: string[]): unknown {
  return keys.reduce((parent, key) => mappingOf(parent)[key], value);
}
