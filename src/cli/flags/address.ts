import type { Address } from "../../server/service.ts";

/** Reads where to listen: `PORT`, `:PORT`, `HOST:PORT` or `[IPv6]:PORT`. */
export function parseAddress(text: string): Address | undefined {
  const [, bracketed, plain, port] = /^(?:(?:\[(.+)\]|([\w.-]*)):)?(\d{1,5})$/.exec(text) ?? [];
  return Number(port) <= 65_535
    ? { host: bracketed ?? (plain || undefined), port: Number(port) }
    : undefined;
}

/** An address as it is typed. */
export function formatAddress({ host = "", port }: Address): string {
  return `${host.includes(":") ? `[${host}]` : host}:${port}`;
}
