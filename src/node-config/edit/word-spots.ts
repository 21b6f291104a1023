import { flagOfVariable, variableOf } from "../../etcd/command-line.ts";
import { openQuote, quotedForms } from "./quoting.ts";
import { around, type Spot, splice, withoutLines } from "./spot.ts";

const keys =
  /(?<=^|[\s"'=(])(?:--?[a-z][a-z0-9-]*(?=[=\s"']|$)|ETCD_[A-Z0-9_]+(?==))|(?<=^|[\s"'=/])etcd(?=[\s"']|$)/g;
const bare = String.raw`\$\([^)]*\)|\\[^"\n]|[^\s"'\\;&|]`;
const quoted = String.raw`\\".*?\\"|"(?:[^"\\]|\\[^])*"|'[^']*'`;
/** Where a value may end: as a simple word, a word in parts, at an outer quote, or with the line. */
const extents = [
  `${quoted}|(?:${bare})*`,
  `(?:${quoted}|${bare})*`,
  String.raw`(?:[^"\\\n]|\\[^])*(?=")`,
  String.raw`[^'\n]*(?=')`,
  String.raw`(?:.*\\\n)*.*`,
].map((source) => new RegExp(`^(?:${source})`));
/** The end of a text that the next word continues. systemd allows comments in between. */
const continuation = /[ \t]*\\((?:\n[ \t]*[#;].*)*)\n[ \t]*$/;
const isBlank = (text: string): boolean => /^\s*(?:#.*)?$/.test(text);
const endsStatement = (after: string): boolean => isBlank(after) || /^\s*;/.test(after);

/** A setting as it is written. The joint is `=` or blanks, or is empty for a flag without a value. */
interface Written {
  at: number;
  key: string;
  joint: string;
  value: string;
}

/** The bounds of a setting together with what belongs to it alone: its quotes, `-e` or `export`. */
function boundsOf(text: string, at: number, stop: number): [number, number] {
  const [before, after] = around(text, at, stop);
  const quote = /(?<=^|\s|Environment=|--env=)["']$/.exec(before)?.[0];
  const width = quote && after.startsWith(quote) ? 1 : 0;
  const head = text.slice(0, at - width);
  const option = /(?<=^|\s)(?:-e|--env)[ =]+$/.exec(head);
  // Left behind, an empty `Environment=` would drop all the variables before it.
  const lead = /(?:Environment *=(?:[ \t]|\\\n)*|export +)$/;
  const statement = endsStatement(after.slice(width)) ? lead.exec(head) : null;
  return [at - width - ((option ?? statement)?.[0].length ?? 0), stop + width];
}

function without(text: string, start: number, end: number): string {
  const [before, after] = around(text, start, end);
  const head = text.slice(0, start);
  if (isBlank(before) && after.trim() === "\\") return withoutLines(text, start, end);
  const joined = continuation.exec(head);
  if (joined && /^["']?\s*$/.test(after)) return splice(text, joined.index, end, joined[1]);
  if (isBlank(before) && isBlank(after)) return withoutLines(text, start, end);
  if (/\S[ \t]+$/.test(before)) return splice(text, head.trimEnd().length, end);
  // The first word takes the blanks after it along.
  return splice(text, start, end + (/^(?:[ \t]|\\\n)*/.exec(text.slice(end))?.[0].length ?? 0));
}

function spotOf(text: string, { at, key, joint, value: old }: Written): Spot {
  const isVariable = key.startsWith("ETCD_");
  const dashes = /^-+/.exec(key)?.[0];
  const stop = at + key.length + joint.length + old.length;
  const [start, end] = boundsOf(text, at, stop);
  const [before, after] = around(text, start, end);
  const write = (word: string, value: string, usual: string): string[] => {
    // etcd takes the value of a switch only after `=`.
    const between = usual === "" || /^(?:true$|false$|-)/.test(value) ? "=" : usual;
    const own = /^\\?(["'])/.exec(old)?.[1] ?? "";
    return quotedForms(value, own, openQuote(text.slice(0, at))).map(
      (form) => word + between + form,
    );
  };
  return {
    name: isVariable ? flagOfVariable(key) : dashes ? key.slice(dashes.length) : "",
    isVariable,
    set: (value) => write(key, value, joint).map((part) => splice(text, at, stop, part)),
    remove() {
      // A shell needs some command in a branch.
      const isBranch = /(?:&&|\|\||\s(?:then|else|do|\{))\s*$/.test(text.slice(0, start));
      const idle = isBranch && endsStatement(after) ? [splice(text, start, end, ":")] : [];
      return [...idle, without(text, start, end)];
    },
    add(name, value) {
      const word = isVariable ? variableOf(name) : (dashes ?? "--") + name;
      const entries = write(word, value, joint.replace(/^[\s\\]+$/, " ")).map(
        (part) => text.slice(start, at) + part + text.slice(stop, end),
      );
      const continues = after.trim() === "\\" || continuation.test(text.slice(0, start));
      const lineBreak = `${continues ? " \\" : ""}\n${before}`;
      const lineEnd = !continues && isBlank(after) ? end + after.length : end;
      const onNewLine = entries.map((entry) => splice(text, lineEnd, lineEnd, lineBreak + entry));
      const inLine = entries.map((entry) => splice(text, end, end, ` ${entry}`));
      return isBlank(before) ? [...onNewLine, ...inLine] : inLine;
    },
  };
}

/** The flags and variables in a unit, script, environment file or command. */
export function wordSpots(text: string): Spot[] {
  return [...text.matchAll(keys)].flatMap(({ 0: key, index: at }) => {
    if (/^\s*[#;]/.test(around(text, at, at)[0])) return [];
    const rest = text.slice(at + key.length);
    const alone = spotOf(text, { at, key, joint: "", value: "" });
    const joint = /^=|^(?:[ \t\n]|\\\n)+(?=[^\s\\-]|\\")/.exec(rest)?.[0];
    if (joint === undefined || key === "etcd") return [alone];
    const values = extents.flatMap((extent) => extent.exec(rest.slice(joint.length)) ?? []);
    const spots = [...new Set(values)].map((value) => spotOf(text, { at, key, joint, value }));
    if (joint === "=") return spots;
    // What follows a switch, such as `$OPTIONS`, is not its value. The reader tells the two apart.
    return [...spots, alone];
  });
}
