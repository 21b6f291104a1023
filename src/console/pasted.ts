/** The token in whatever was pasted: its URL, one of its keys' URLs, its page's address, or its name. */
export function tokenIn(pasted: string): string {
  const text = pasted
    .trim()
    .replace(/^(["'])(.*)\1$/, "$2")
    .replace(/^.*#\/tokens\//, "/page/");
  const path = text.replace(/[?#].*$/, "").replace(/\/_config\/size$|\/$/, "");
  const patterns = [
    /^\/page\/(.+)/,
    /\/v2\/keys(\/.+)/,
    /\/([0-9a-f]{32})(?:\/|$)/,
    /:\/\/.*\/([^/]+)$/,
  ];
  const escaped = patterns.map((pattern) => pattern.exec(path)?.[1]).find(Boolean);
  // Unlike decodeURIComponent, this leaves a broken escape as it is.
  return escaped === undefined
    ? path
    : (new URLSearchParams(`name=${escaped.replace(/[+&]/g, encodeURIComponent)}`).get("name") ??
        path);
}
