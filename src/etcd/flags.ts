import { isIP } from "node:net";

/** The variable that etcd reads for a flag. */
export function variableOf(flag: string): string {
  return `ETCD_${flag.replaceAll("-", "_").toUpperCase()}`;
}

/** Where to listen for an advertised URL. etcd binds only to addresses, so a host name means every interface. */
export function listenUrl(url: string): string {
  const [, scheme, host = "", port] = /^(\w+):\/\/(.*):(\d+)$/.exec(url) ?? [];
  const isBindable =
    port === undefined || host === "localhost" || isIP(host.replace(/^\[|\]$/g, ""));
  return isBindable ? url : `${scheme}://0.0.0.0:${port}`;
}
