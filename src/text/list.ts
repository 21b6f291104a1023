/** Such as "a, b and c". */
export function spokenList(items: readonly string[]): string {
  return new Intl.ListFormat("en-GB").format(items);
}

/** The items of a comma-separated setting. */
export function commaList(text: string): string[] {
  return text
    .split(",")
    .map((item) => item.trim())
    .filter((item) => item !== "");
}
