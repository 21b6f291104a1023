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

/** The items of a comma-separated setting. */
export function commaList(text: string): string[] {
  return text
    .split(",")
    .map((item) => item.trim())
    .filter((item) => item !== "");
}
