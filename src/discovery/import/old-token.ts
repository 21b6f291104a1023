import { limits } from "../limits.ts";
import { checkName, idOfPath } from "../paths.ts";
import { Refusal } from "../refusal.ts";
import { parseSize } from "../size.ts";

/** A key below a token at another server. */
export interface OldEntry {
  key: string;
  value: string;
  /** The index or revision that created it there. */
  index: number;
}

/** What only another Muster can tell of a token's cluster. */
export interface OldFounding {
  founders: Pick<OldEntry, "key" | "value">[];
  clusterId: string | null;
  /** The keys of those who came too late. */
  overflow: string[];
  /** The lives that its data dirs may be from; none if any may be. */
  lifeIds: string[];
}

/** A token as another server holds it. */
export interface OldToken {
  /** What follows the host in its URL, unescaped: `/TOKEN` or `/v2/keys/PREFIX/NAME`. */
  path: string;
  /** As it is stored there, where it may be any text. */
  size: string;
  protocol: "v2" | "v3";
  entries: OldEntry[];
  /** The spellings of the token that its nodes hashed into their ids. */
  seeds: string[];
  targetSize?: number | undefined;
  pinned?: boolean | undefined;
  life?: number | undefined;
  lifeId?: string | undefined;
  founding?: OldFounding | undefined;
}

/** What a path without `/v2/keys` cannot start with, as the service answers there itself. */
const routeNames = [
  ...["api", "assets", "downloads", "health", "metrics", "new", "v2"],
  ...["check.sh", "install.sh", "robots.txt"],
];

/** The id under which Muster serves a path. */
export function idAtPath(path: string): string {
  return path.startsWith("/v2/keys/") ? idOfPath(path.slice("/v2/keys".length)) : path.slice(1);
}

function refuse(message: string): never {
  throw new Refusal("invalid-request", message);
}

/** JSON can carry half of a character, which no URL can. */
function checkSpelling(name: string): string {
  if (/\p{Cs}/u.test(name)) refuse(`${JSON.stringify(name)} is not valid Unicode`);
  return checkName(name);
}

function checkPath(path: string): void {
  const name = checkSpelling(idAtPath(path));
  if (!/^(\/v2\/keys(\/[^/]+)+|\/[^/]+)$/.test(path) || path.split("/").includes("_config"))
    refuse("its path must be /TOKEN or /v2/keys/PREFIX/NAME, with no part named _config");
  if (path === `/${name}` && routeNames.includes(name))
    refuse(`Muster answers at ${path} itself, so no node could reach a token there`);
}

function checkEntries(entries: readonly Pick<OldEntry, "key" | "value">[]): void {
  if (entries.length > limits.entriesPerToken)
    refuse(`it has ${entries.length} entries, and a token holds at most ${limits.entriesPerToken}`);
  if (new Set(entries.map(({ key }) => key)).size < entries.length) refuse("it lists a key twice");
  for (const { key, value } of entries) {
    if (checkSpelling(key) === "" || key === "_config" || key.includes("/"))
      refuse(`it holds ${JSON.stringify(key)}, and a token holds no directories`);
    if (Buffer.byteLength(value) > limits.valueBytes)
      refuse(`the value of ${JSON.stringify(key)} is longer than ${limits.valueBytes} bytes`);
  }
}

/** Refuses a token that Muster could not hold whole, or not serve at its old path. */
export function checkOldToken({ path, size, entries, founding }: OldToken): void {
  checkPath(path);
  parseSize(size);
  checkEntries(entries);
  checkEntries(founding?.founders ?? []);
}
