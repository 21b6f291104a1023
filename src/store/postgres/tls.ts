import { existsSync, readFileSync } from "node:fs";
import { unescape as decode } from "node:querystring";
import type { ConnectionOptions } from "node:tls";
import { secureContextOf } from "../../etcd/live/trust.ts";

// pg gives `sslmode` meanings of its own, so it never sees the TLS parameters. These are libpq's.

/** For each mode: whether to encrypt, in the order of the attempts. */
const modes = {
  disable: [false],
  allow: [false, true],
  prefer: [true, false],
  require: [true],
  "verify-ca": [true],
  "verify-full": [true],
} as const;

type Mode = keyof typeof modes;

/** pg's own values of `ssl` and `sslmode`, which Muster has always taken. */
const aliases: Record<string, Mode> = {
  true: "verify-full",
  1: "verify-full",
  0: "disable",
  false: "disable",
  "no-verify": "require",
};

/** Each file's parameter, and its usual name in `~/.postgresql`. */
const files = { sslrootcert: "root.crt", sslcert: "postgresql.crt", sslkey: "postgresql.key" };

/** What a URL and the environment ask of TLS. */
export interface TlsSettings {
  /** The URL without its TLS parameters. */
  bareUrl: string;
  mode: Mode;
  /** Whether the mode was named, and is not the default. */
  isNamed: boolean;
  /** Whether to encrypt, in the order of the attempts. */
  attempts: readonly boolean[];
  /** A parameter of the URL, or else its variable. */
  get(parameter: string): string | undefined;
}

/** Reads the TLS settings, and refuses an unknown mode. */
export function readTlsSettings(url: string): TlsSettings {
  const [base = "", query = ""] = url.split(/\?(.*)/s);
  const given = new Map<string, string>();
  const others: string[] = [];
  for (const pair of query.split("&").filter(Boolean)) {
    const [name = "", value = ""] = pair.split(/=(.*)/s);
    if (name.startsWith("ssl")) given.set(name, decode(value));
    else others.push(pair);
  }
  const get = (name: string): string | undefined =>
    given.get(name) || process.env[`PG${name.toUpperCase()}`] || undefined;
  const named = given.get("sslmode") || given.get("ssl") || get("sslmode");
  // A URL that names certificates must not fall back to plain text unasked.
  const fallback = given.size > 0 || get("sslrootcert") === "system" ? "verify-full" : "prefer";
  const text = named ?? fallback;
  const mode = Object.hasOwn(aliases, text) ? aliases[text] : text;
  if (!isMode(mode)) throw new Error(`sslmode must be one of ${Object.keys(modes).join(", ")}`);
  if (get("sslrootcert") === "system" && mode !== "verify-full")
    throw new Error("sslrootcert=system needs sslmode=verify-full");
  const bareUrl = `${base}?${others.join("&")}`;
  return { bareUrl, mode, isNamed: named !== undefined, attempts: modes[mode], get };
}

function isMode(text: string | undefined): text is Mode {
  return Object.hasOwn(modes, text ?? "");
}

function readPem({ get }: TlsSettings, parameter: keyof typeof files): Buffer | undefined {
  const named = get(parameter);
  const usual = `${process.env.HOME ?? "/nonexistent"}/.postgresql/${files[parameter]}`;
  if (named === "system" || (named === undefined && !existsSync(usual))) return undefined;
  try {
    return readFileSync(named ?? usual);
  } catch (cause) {
    throw new Error(`cannot read ${parameter}: ${(cause as Error).message}`, { cause });
  }
}

/** The options of one encrypted connection. Files are read each time, so they can be renewed in place. */
export function tlsOptionsOf(settings: TlsSettings): ConnectionOptions {
  const ca = readPem(settings, "sslrootcert");
  const cert = readPem(settings, "sslcert");
  const key = cert === undefined ? undefined : readPem(settings, "sslkey");
  if (ca === undefined && !settings.mode.startsWith("verify"))
    return { cert, key, rejectUnauthorized: false };
  // Anyone can get a certificate from a public authority, so there the name is always checked.
  const skipsName = ca !== undefined && settings.mode !== "verify-full";
  return {
    secureContext: secureContextOf({ ca, cert, key }),
    rejectUnauthorized: true,
    ...(skipsName && { checkServerIdentity: () => undefined }),
  };
}

/** What to tell an operator whose mode sounds safer than it is. */
export function tlsWarningOf(url: string): string | undefined {
  const { mode, isNamed } = readTlsSettings(url);
  return isNamed && mode !== "disable" && !mode.startsWith("verify")
    ? `sslmode=${mode} does not check that the database is the one named: sslmode=verify-full does`
    : undefined;
}
