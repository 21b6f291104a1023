import { isIP } from "node:net";
import { commaList } from "../text/list.ts";
import type { EtcdNode } from "./member.ts";
import { naturalOrder } from "./natural-order.ts";
import { hostOf, splitUrl, withScheme } from "./urls.ts";

/** Whether the host of a URL is an address rather than a name. */
export function hasAddress(url: string): boolean {
  return isIP(hostOf(url)) !== 0;
}

/** Where to listen for an advertised URL. etcd binds only to addresses, so a host name means every interface. */
function listenUrl(url: string): string {
  const { scheme, host, port } = splitUrl(url);
  const isBindable = port === "" || host === "localhost" || hasAddress(url);
  return isBindable ? url : `${scheme}://0.0.0.0:${port}`;
}

/** The listen settings that follow from a node's URLs, except those that are given. */
export function listenSettings(
  node: EtcdNode,
  given: ReadonlyMap<string, string>,
): Record<string, string> {
  const sides = Object.entries({
    "listen-peer-urls": node.peerUrls,
    "listen-client-urls": node.clientUrls,
  });
  return Object.fromEntries(
    sides
      .filter(([name]) => !given.has(name))
      .map(([name, urls]) => [name, [...new Set(urls.map(listenUrl))].join(",")]),
  );
}

/** The URL among etcd's settings that it could not listen at, if another program had this address first. */
export function findListener(
  settings: ReadonlyMap<string, string>,
  { host = "::", port }: { host?: string | undefined; port: number },
): string | undefined {
  const isOneAddress = (each: string): boolean => isIP(each) !== 0 && !/^[0.:]+$/.test(each);
  const areApart = (other: string): boolean => other !== host && [host, other].every(isOneAddress);
  return [...settings]
    .flatMap(([name, urls]) => (/^listen-.*urls$/.test(name) ? commaList(urls) : []))
    .find((url) => Number(splitUrl(url).port) === port && !areApart(hostOf(url)));
}

/**
 * Where a member that serves at a plain client URL can serve TLS too. That is the same port, or before etcd 3.5.8
 * the one below: those may, by a race at their start, take every gRPC client of a shared port for one with TLS.
 */
export function tlsUrlBeside(url: string, version: string | null): string {
  const { host, port } = splitUrl(url);
  const isPlain = url.startsWith("http:") && port !== "";
  return !isPlain || version === null || naturalOrder(version, "3.5.8") >= 0
    ? withScheme(url, "https")
    : `https://${host}:${Number(port) - 1}`;
}
