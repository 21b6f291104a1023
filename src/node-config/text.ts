import { split } from "shlex";
/** A file's text with plain line ends. Throws if it is too large or is not text. */
export function toText(bytes: Uint8Array, maxBytes: number): string {
  if (bytes.length > maxBytes) {
    throw new Error(`is over ${maxBytes / 1024} KiB, too large for a node's configuration`);
  }
  if (bytes.includes(0)) throw new Error("is binary or UTF-16; give the text, saved as UTF-8");
  return new TextDecoder().decode(bytes).replace(/\r\n?/g, "\n");
}

/** Splits at the first separator. The rest is undefined if there is none. */
export function splitOnce(text: string, separator: string): [string, string | undefined] {
  const at = text.indexOf(separator);
  return at < 0 ? [text, undefined] : [text.slice(0, at), text.slice(at + separator.length)];
}

/** Splits at blanks outside quotes, and expands nothing. Throws, naming the place. */
export function splitWords(text: string, place: string): string[] {
  try {
    return split(text);
  } catch {
    throw new Error(`${place} has a quote that is not closed`);
  }
}
