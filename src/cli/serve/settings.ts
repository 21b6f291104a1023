import * as z from "zod";
import { parseBytes } from "../../text/bytes.ts";
import { UsageError } from "../exit.ts";
import { parseAddress } from "../flags/address.ts";
import { parseDuration } from "../flags/duration.ts";

/** A setting that a function reads, or else rejects with a hint. */
function parsed<Value>(
  parse: (text: string) => Value | undefined,
  hint: string,
): z.ZodType<Value, string> {
  return z.string().transform((text, context) => {
    const value = parse(text);
    if (value === undefined) context.addIssue(`${JSON.stringify(text)} is not ${hint}`);
    return value ?? z.NEVER;
  });
}

function orOff<Value>(schema: z.ZodType<Value, string>): z.ZodType<Value | undefined, string> {
  return z
    .string()
    .transform((text): string | undefined => (text.toLowerCase() === "off" ? undefined : text))
    .pipe(schema.optional());
}

function parseBaseUrl(text: string): string | undefined {
  const isPlain = /^https?:\/\/[\w.:[\]-]+(\/[\w.~/-]*)?$/.test(text) && URL.canParse(text);
  return isPlain ? text.replace(/\/+$/, "") : undefined;
}

const address = parsed(parseAddress, "an address such as :8087, 127.0.0.1:8087 or [::1]:8087");
const duration = parsed(parseDuration, "a duration with a unit, such as 500ms, 1h30m or 90d").pipe(
  z.number().max(36_500 * 86_400_000, "must be under 100 years"),
);
const period = duration.pipe(z.number().positive("must be longer than 0"));

const schema = z.object({
  addr: address,
  host: parsed(parseBaseUrl, "a URL such as https://discovery.example.com").optional(),
  minage: period,
  gcfreq: period,
  keepComplete: duration,
  keepAudit: duration,
  db: z
    .string()
    .regex(
      /^postgres(ql)?:\/\/|^(?!.*:\/\/|:memory:$|(.*\s)?(host|password|dbname)=)./i,
      "must be the path of a SQLite file, or a postgres:// URL",
    ),
  adminKey: z
    .string()
    .regex(/^[!-~]+$/, "must be printable ASCII with no spaces, as it is sent in a header")
    .optional(),
  grace: duration,
  grpcAddr: orOff(address),
  grpcHost: z
    .string()
    .regex(/^(https:\/\/)?[\w.:[\]-]+:\d+$/, "must be HOST:PORT, or https://HOST:PORT for TLS")
    .optional(),
  pollTimeout: period.pipe(z.number().max(86_400_000, "must be at most 24h")),
  mintRate: parsed((text) => (/^\d{1,9}$/.test(text) ? Number(text) : undefined), "a whole number"),
  strangerRoom: parsed(parseBytes, "a size with a unit, such as 256MiB or 2GB, or 0"),
  private: z.stringbool({ error: "must be true or false" }).default(false),
  trustProxy: orOff(
    parsed(
      (text) => (/^(?!true$|on$|yes$)[a-z][\w-]*$/i.test(text) ? text.toLowerCase() : undefined),
      "the name of a header, such as X-Forwarded-For or Fly-Client-IP",
    ),
  ).optional(),
  tlsCert: z.string().optional(),
  tlsKey: z.string().optional(),
  downloads: z.string().optional(),
  etcd: z.string().optional(),
});

/** The settings of `muster serve`, named after its flags. */
export type ServeSettings = z.infer<typeof schema>;

/** Each setting's flag, help text and default. */
export const serveFlags: Record<
  keyof ServeSettings,
  [flags: string, help: string, fallback?: string]
> = {
  addr: ["-a, --addr <address>", "HTTP listener", ":8087"],
  host: ["-h, --host <url>", "prefix of the URLs handed out (default: the request's own origin)"],
  minage: ["-m, --minage <duration>", "life of an unused or forming token", "168h"],
  gcfreq: ["-g, --gcfreq <duration>", "how often expired tokens are swept", "5m"],
  keepComplete: ["--keep-complete <duration>", "life of a complete token; 0 is forever", "90d"],
  keepAudit: ["--keep-audit <duration>", "life of an audit event; 0 is forever", "365d"],
  db: ["--db <location>", "a SQLite path, or a postgres:// URL", "./data/muster.db"],
  adminKey: ["--admin-key <key>", "may do anything to any token (default: made at first start)"],
  grace: ["--grace <duration>", "how long founders may take to boot once a token is full", "5m"],
  grpcAddr: ["--grpc-addr <address>", "v3 listener, or off", ":8088"],
  grpcHost: [
    "--grpc-host <endpoint>",
    "the v3 endpoint handed out (default: the host of --host, with the port of --grpc-addr)",
  ],
  pollTimeout: [
    "--poll-timeout <duration>",
    "when an idle v2 watch is ended, and a v3 one gets a progress response",
    "45s",
  ],
  mintRate: ["--mint-rate <count>", "new tokens a minute for each address; 0 is no limit", "600"],
  strangerRoom: [
    "--stranger-room <size>",
    "what tokens made without a key may store; 0 is no limit",
    "256MiB",
  ],
  private: ["--private", "making a token needs a team's key or the admin's"],
  trustProxy: ["--trust-proxy <header>", "the header that carries the client's address"],
  tlsCert: ["--tls-cert <file>", "certificate chain, for both listeners"],
  tlsKey: ["--tls-key <file>", "its private key"],
  downloads: ["--downloads <dir>", "holds executables for /install.sh, such as muster-linux-arm64"],
  etcd: ["-e, --etcd <url>", "ignored: Muster needs no backing etcd"],
};

function flagOf(name: string): string {
  return `--${name.replace(/[A-Z]/g, "-$&").toLowerCase()}`;
}

/** The variable that stands in for a setting's flag. */
export function variableOf(name: string): string {
  return `DISC_${name.replace(/[A-Z]/g, "_$&").toUpperCase()}`;
}

/** Flags outrank variables, and an empty variable is unset. */
export function readServeSettings(
  flags: Record<string, string | boolean | undefined>,
  env: Record<string, string | undefined>,
): ServeSettings {
  const given = Object.entries(serveFlags).map(([name, [, , fallback]]) => {
    // `docker run --env-file` passes a line's quotes and carriage return on as they are.
    const variable = env[variableOf(name)]?.trim().replace(/^(["'])(.*)\1$/, "$2");
    return [name, flags[name]?.toString() ?? (variable || fallback)];
  });
  const result = schema.safeParse(Object.fromEntries(given));
  if (!result.success) {
    const faults = result.error.issues.map(({ path, message }) => {
      const name = String(path[0]);
      return `${flags[name] === undefined ? variableOf(name) : flagOf(name)}: ${message}`;
    });
    throw new UsageError(faults.join("\n"));
  }
  if ((result.data.tlsCert === undefined) !== (result.data.tlsKey === undefined)) {
    throw new UsageError("--tls-cert and --tls-key go together: give both or neither");
  }
  return result.data;
}

/** `--db` alone, for the commands that share it. */
export function readDatabaseSetting(flag: string | undefined): string {
  return readServeSettings({ db: flag }, { DISC_DB: process.env.DISC_DB }).db;
}
