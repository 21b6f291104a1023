import { unprintable } from "./printable.ts";

/** Shell code, which is placed in a command as it is. */
export interface Code {
  code: string;
}

/** A part of a command: text is quoted, code is not, and a list is several words. */
export type Word = string | Code | readonly Word[];

/** One word that a POSIX shell or zsh reads as exactly this text, and that is safe to print. */
export function quote(text: string): string {
  // zsh reads =ls as the path of that program.
  if (/^[\w@%+=:,./-]+$/.test(text) && !/(^|:)=/.test(text)) return text;
  if (!unprintable.test(text)) return `'${text.replaceAll("'", `'\\''`)}'`;
  // Command substitution drops trailing newlines, so those stay outside it.
  const head = text.replace(/(?<!\n)\n+$/, "");
  const octal = (byte: number): string => `\\${byte.toString(8).padStart(3, "0")}`;
  const format = head.replace(/^-|[^\w ./:=-]/gu, (character) =>
    [...new TextEncoder().encode(character)].map(octal).join(""),
  );
  return `"$(printf '${format}')"${head === text ? "" : `'${text.slice(head.length)}'`}`;
}

function render(word: Word): string {
  if (typeof word === "string") return quote(word);
  return "code" in word ? word.code : word.map(render).filter(Boolean).join(" ");
}

/** Builds shell code. Whatever is interpolated stays text, unless it is itself code. */
export function sh(parts: TemplateStringsArray, ...words: Word[]): Code {
  return { code: String.raw({ raw: parts }, ...words.map(render)) };
}

/** A value that only the operator knows. The command stops, and asks for it, if it is not set. */
export function variable(name: string): Code {
  return { code: `"\${${name}:?}"` };
}

/** A line of an environment file. It has double quotes, since systemd does not read the shell's `'\''`. */
export function environmentLine(name: string, value: string): string {
  return `${name}="${value.replace(/["\\$`]/g, "\\$&")}"`;
}

/** A command of the service's advice, with the token's URL in place of `"$URL"`. */
export function withUrl(command: string, url: string): string {
  // It comes before anything quoted. One that is inside quotes is part of someone's text.
  return command.replace(/^([^']*?)"\$URL"/, (_, start: string) => start + quote(url));
}
