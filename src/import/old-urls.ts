import { unescape as percentDecode } from "node:querystring";
import { parseTokenUrl } from "../api/token-url.ts";

/** A token's URL at an old server. */
export interface OldUrl {
  /** As it was typed, which is what ids hash. */
  text: string;
  /** The server's prefix, as it was typed. */
  baseUrl: string;
  /** Unescaped, with single slashes. */
  path: string;
}

/** Takes an old URL apart; nothing if it is not a token's. */
export function parseOldUrl(text: string): OldUrl | undefined {
  const [, origin, rest] = /^(https?:\/\/[^/?#]+)([^?#]*)$/i.exec(text) ?? [];
  if (origin === undefined || rest === undefined || !parseTokenUrl(text)) return undefined;
  const clean = rest.replace(/\/+/g, "/").replace(/\/$/, "");
  const [, base, path] =
    /^(.*?)(\/v2\/keys\/.+)$/.exec(clean) ?? /^(.*)(\/[^/]+)$/.exec(clean) ?? [];
  // Reading /new would make a token.
  if (path === undefined || path === "/new") return undefined;
  return { text, baseUrl: origin + base, path: percentDecode(path) };
}

/** The lines of a list that are neither blank nor a comment, without their quotes, commas and dashes. */
export function listedLines(bytes: Buffer): { line: number; text: string }[] {
  // PowerShell's `>` writes UTF-16.
  const encoding = bytes[0] === 0xff && bytes[1] === 0xfe ? "utf16le" : "utf8";
  return bytes
    .toString(encoding)
    .split(/\r\n?|\n/)
    .map((text, index) => ({
      line: index + 1,
      // To JavaScript a byte order mark is white space.
      text: text
        .replace(/(^|\s)#.*$/s, "")
        .trim()
        .replace(/^-\s+|[,;]$/g, "")
        .replace(/^["'“‘](.*)["'”’]$/, "$1")
        .trim(),
    }))
    .filter(({ text }) => text !== "" && text !== "[" && text !== "]");
}
