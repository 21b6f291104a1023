/** Unlike decodeURIComponent, this leaves a broken escape as it is. */
export function unescaped(text: string): string {
  return new URLSearchParams(`name=${text.replace(/[+&]/g, encodeURIComponent)}`).get("name") ?? "";
}

const telltales = [
  /^\/page\/(.+)/,
  /\/api\/v1\/tokens\/([^/]+)/,
  /\/v2\/keys(\/.+)/,
  /\/([0-9a-f]{32})(?:[/.):;]|$)/,
];
const lastPart = /:\/\/[^/]+\/(?:.*\/)?(?!(?:install\.sh|new)$)([^/]+)$/;

/** The token that an address names: its URL, one of its keys' URLs, or its page. Unless it is known to be a token's, its shape must tell. */
export function tokenAt(address: string, isTokens = true): string | undefined {
  const path = address
    .replace(/^.*#\/(?:tokens|created)\//, "/page/")
    .replace(/[?#].*$/, "")
    .replace(/\/_config\/size$|(?<!\/)\/+$/, "");
  const patterns = isTokens ? [...telltales, lastPart] : telltales;
  const escaped = patterns.map((pattern) => pattern.exec(path)?.[1]).find(Boolean);
  return escaped && unescaped(escaped);
}
