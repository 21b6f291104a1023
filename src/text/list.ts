/** Such as "a, b and c". */
export function spokenList(items: readonly string[]): string {
  return new Intl.ListFormat("en-GB").format(items);
}
