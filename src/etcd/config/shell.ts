import { defer } from "./deferred.ts";

/** Gives a variable's text, if it is known. */
type Lookup = (name: string) => string | undefined;

const expansion = /\$\((?:[^()]|\([^()]*\))*\)|`[^`]*`|\$\{[^{}]*\}|\$[\w@*]\w*/.source;
const token = new RegExp(
  [
    String.raw`(?<blank>[ \t]+|(?<!\S)#.*|\d?[<>][<>&]*[ \t]*[^\s;&|]*)`,
    String.raw`(?<end>[;&|\n])`,
    String.raw`\\(?<escaped>[^])`,
    "'(?<single>[^']*)'",
    String.raw`"(?<double>(?:[^"\\]|\\[^])*)"`,
    `(?<variable>${expansion})`,
    "[^]",
  ].join("|"),
  "g",
);
const inDoubleQuotes = new RegExp(String.raw`\\\n|\\(["\\$\`])|${expansion}`, "g");

function expand(written: string, lookup: Lookup): string {
  const [, name, fallback] = /^\$\{?(\w+)(?::?-(.*))?\}?$/.exec(written.replace(/\}$/, "")) ?? [];
  const value = name === undefined ? undefined : lookup(name);
  return value === undefined || (value === "" && fallback) ? defer(written) : value;
}

/**
 * The simple commands of a script, as words. Nothing is run: what only a run could tell is
 * deferred. It is lazy, so that one command's assignments can reach the next.
 */
export function* shellCommands(script: string, lookup: Lookup): Generator<string[]> {
  let words: string[] = [];
  let word: string | undefined;
  const append = (text: string): void => {
    word = (word ?? "") + text;
  };
  const endWord = (): void => {
    if (word !== undefined) words.push(word);
    word = undefined;
  };
  for (const match of `${script}\n\n`.matchAll(token)) {
    const { blank, end, escaped, single, double, variable } = match.groups ?? {};
    if (blank ?? end) endWord();
    else if (double !== undefined) {
      append(
        double.replace(inDoubleQuotes, (written, character?: string) =>
          written.startsWith("\\") ? (character ?? "") : expand(written, lookup),
        ),
      );
    } else if (variable) {
      for (const [index, part] of expand(variable, lookup).split(/\s+/).entries()) {
        if (index > 0) endWord();
        if (part !== "") append(part);
      }
    } else if (escaped !== "\n") append(escaped ?? single ?? match[0]);
    if (end && words.length > 0) {
      yield words;
      words = [];
    }
  }
}
