/** What is wrong with a URL that a node advertises or listens on. */
export interface UrlFault {
  code: "unexpanded-variable" | "no-scheme" | "empty-host" | "malformed";
  message: string;
}

// WHATWG URL parsing drops default ports and rewrites hosts, so this follows Go's rules instead.
const httpUrl = /^https?:\/\/(?:[^/?#]*@)?(\[[^\]/@]+\]|[^:/?#[\]@]*):(\d*)(?:[?#].*)?$/i;
const unixUrl = /^unixs?:./i;
const variable = /[${}]|%[A-Za-z](?![0-9A-Fa-f])/;
const forbiddenInHost = /[\s\p{Cc}\\^`|]/u;

/** Why etcd would reject this URL, or why no peer could ever use it. */
export function findUrlFault(url: string): UrlFault | undefined {
  const quoted = JSON.stringify(url);
  if (variable.test(url.replace(/\/\/[^/?#]*@/, "//"))) {
    return {
      code: "unexpanded-variable",
      message: `${quoted} holds a variable that was never filled in`,
    };
  }
  if (unixUrl.test(url)) return undefined;
  if (!url.includes("://")) {
    return { code: "no-scheme", message: `${quoted} needs http:// or https:// in front` };
  }
  const host = httpUrl.exec(url)?.[1];
  if (host === undefined || forbiddenInHost.test(host)) {
    return {
      code: "malformed",
      message: `${quoted} is not of the form http(s)://HOST:PORT, with nothing after the port`,
    };
  }
  if (host === "") {
    return {
      code: "empty-host",
      message: `${quoted} has no host, as happens when an address variable is empty`,
    };
  }
  return undefined;
}

/** Whether only the node's own machine can reach this URL. */
export function isLocalOnly(url: string): boolean {
  const host = httpUrl.exec(url)?.[1] ?? "";
  return /^((.*\.)?localhost\.?|127(\.\d+){3}|0\.0\.0\.0|\[::(1|ffff:(7f..:|127\.)[\w.]+)?\])$/i.test(
    host,
  );
}

/** The parts of a URL as written. The URL class would drop a default port. */
export function splitUrl(url: string): { scheme: string; host: string; port: string } {
  const [, scheme = "http", host = "", port = ""] = /^(\w+):\/\/(.*):(\d+)$/.exec(url) ?? [];
  return { scheme, host, port };
}

/** Whether a URL stands for every interface, which only a listener can use. */
export function isWildcard(url: string): boolean {
  return /\/\/(0\.0\.0\.0|\[::\]):/.test(url);
}

/** A URL's host without the brackets of an IPv6 address. */
export function bareHost(host: string): string {
  return host.replace(/^\[|\]$/g, "");
}

/** A URL's host, without brackets. */
export function hostOf(url: string): string {
  return bareHost(splitUrl(url).host);
}

/** Whether other hosts can use an address as it stands. */
export function isRoutable(address: string): boolean {
  return !isLocalOnly(urlAt("http", address, "1")) && !/^(fe80:|169\.254\.)/i.test(address);
}

/** The URL of a port on a host, which may be an IPv6 address. */
export function urlAt(scheme: string, host: string, port: string): string {
  return `${scheme}://${host.includes(":") ? `[${host}]` : host}:${port}`;
}

/** Whether other machines can reach a URL, and need no certificate there. */
export function isOpenToOthers(url: string): boolean {
  return url.startsWith("http:") && (isWildcard(url) || !isLocalOnly(url));
}

/** A URL with TLS, or without. A Unix socket stays as it is. */
export function withScheme(url: string, scheme: "http" | "https"): string {
  return url.replace(/^https?:/, `${scheme}:`);
}

/** Whether a web URL leads only to its own machine. The URL class spells its host as a client would read it. */
export function isLocalWebUrl(url: string): boolean {
  return URL.canParse(url) && isLocalOnly(`http://${new URL(url).hostname}:1`);
}
