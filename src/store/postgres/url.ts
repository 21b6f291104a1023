import { existsSync } from "node:fs";
import pg from "pg";

type Query = Record<string, string | undefined>;

const loopback = /^(localhost|127(\.\d+){3}|::1)$/i;
const modes = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];

/** pg's own values of `ssl` and `sslmode`, which its libpq mode does not know. */
const aliases = new Map([
  ["true", "verify-full"],
  ["1", "verify-full"],
  ["false", "disable"],
  ["0", "disable"],
  ["no-verify", "require"],
]);

/** Each file's parameter, and its usual name in `~/.postgresql`. pg looks only in the URL. */
const files = { sslrootcert: "root.crt", sslcert: "postgresql.crt", sslkey: "postgresql.key" };

const invalidUrl = "its URL is not valid. In a password, write / ? # % as %2F %3F %23 %25";

function hostOf(base: string, { host }: Query): string {
  try {
    return host || new pg.Client({ connectionString: base, ssl: true }).host;
  } catch {
    throw new Error(invalidUrl);
  }
}

function fileOf(given: Query, name: keyof typeof files): string {
  const usual = `${process.env.HOME ?? "/nonexistent"}/.postgresql/${files[name]}`;
  return given[name] || process.env[`PG${name.toUpperCase()}`] || (existsSync(usual) ? usual : "");
}

/** The one way to connect. No mode tries a second, so only `disable` sends plain text to another machine. */
function modeOf(given: Query, host: string, root: string): string {
  const namesFiles = root === "system" || Object.keys(given).some((name) => name.startsWith("ssl"));
  const text =
    given.sslmode || given.ssl || process.env.PGSSLMODE || (namesFiles ? "verify-full" : "prefer");
  const mode = aliases.get(text) ?? text;
  if (!modes.includes(mode)) throw new Error(`sslmode must be one of ${modes.join(", ")}`);
  if (root === "system" && mode !== "verify-full")
    throw new Error("sslrootcert=system needs sslmode=verify-full");
  if (host.startsWith("/")) return "disable";
  if (mode === "allow" || mode === "prefer") return loopback.test(host) ? "disable" : "require";
  // Anyone can get a certificate from a public authority, so there the name is checked too.
  return mode === "verify-ca" && !root ? "verify-full" : mode;
}

/** What psql would take from the URL, its variables and its home, as parameters of pg's libpq mode. */
export function tlsParametersOf(url: string): Record<"sslmode" | keyof typeof files, string> {
  // pg would take all that follows for a fragment, and connect in plain text.
  if (url.includes("#")) throw new Error(invalidUrl);
  const [base = "", query] = url.split(/\?(.*)/s);
  const given = Object.fromEntries(new URLSearchParams(query));
  const [root, cert] = [fileOf(given, "sslrootcert"), fileOf(given, "sslcert")];
  const sslmode = modeOf(given, hostOf(base, given), root);
  if (sslmode === "disable") return { sslmode, sslrootcert: "", sslcert: "", sslkey: "" };
  const sslkey = cert && fileOf(given, "sslkey");
  return { sslmode, sslrootcert: root === "system" ? "" : root, sslcert: cert, sslkey };
}

/** The URL that pg gets. Of a repeated parameter it takes the last. */
export function connectionStringOf(url: string): string {
  const added = new URLSearchParams({ ...tlsParametersOf(url), uselibpqcompat: "true" });
  // In a URL that has a space, pg escapes %2F a second time.
  return `${url}${url.includes("?") ? "&" : "?"}${added.toString().replaceAll("%2F", "/")}`;
}
