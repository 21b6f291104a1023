/** Text that needs no quotes. Brackets are for IPv6 addresses, which match no file's name. */
export const plain = /^[\w@%+=:,./[\]-]*$/;

/** The text inside double quotes: as a shell or an environment file needs it, and as a unit or YAML does. */
function escaped(text: string): string[] {
  return [text.replace(/["\\$`]/g, "\\$&"), text.replace(/["\\]/g, "\\$&")];
}

/** The quote that is still open at the end of a text, on its last line with all that it continues. */
export function openQuote(text: string): string {
  const line = text.slice(text.search(/(?<=^|[^\\]\n)(?:.*\\\n)*.*$/));
  return /["']/.exec(line.replace(/\\.|"(?:[^"\\]|\\.)*"|'[^']*'/gs, ""))?.[0] ?? "";
}

/**
 * Ways to write a value that had `own` quotes, inside the `outer` quotes of something longer.
 * The most escaped come first: the reader always notices an escape too many, but not one too few.
 */
export function quotedForms(value: string, own: string, outer: string): string[] {
  const double = escaped(value).map((text) => `"${text}"`);
  // systemd reads backslashes even in single quotes.
  const single = own === "'" && !/['\\]/.test(value) ? [`'${value}'`] : [];
  const words = own === "" && plain.test(value) ? [value] : [...single, ...double, value];
  const inOuter = (word: string): string[] => {
    if (outer === "'") return /['\\]/.test(word) ? [] : [word];
    return outer === '"' ? escaped(word) : [word];
  };
  const all = words
    .flatMap(inOuter)
    .flatMap((word) => [word.replaceAll("$", "$$$$"), word])
    .flatMap((word) => [word.replaceAll("%", "%%"), word]);
  return [...new Set(all)];
}
