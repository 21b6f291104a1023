import { type Command, InvalidArgumentError, Option } from "commander";
import type * as z from "zod";
import { reasonSchema } from "../../api/audit-view.ts";
import { accessForService, ServiceClient } from "../../api/client.ts";
import { UsageError } from "../exit.ts";
import { readFlagFile } from "../flags/access.ts";
import { keyVariable } from "../flags/arguments.ts";
import type { JsonFlag } from "../output.ts";

/** The flags of every command that talks to the service with a key. */
export interface ServiceFlags extends JsonFlag {
  key?: string | undefined;
  cacert?: string | undefined;
  reason?: string | undefined;
}

/** What help says of the service's URL. */
export const serviceHelp = "the service's URL (default: DISC_HOST, or http://localhost:8087)";

/** Reads the service's URL. */
export function serviceArgument(text: string): string {
  const url = (text.includes("://") ? text : `http://${text}`).trim().replace(/\/+$/, "");
  if (/^https?:/i.test(url) && URL.canParse(url)) return url;
  throw new InvalidArgumentError("Give the service's URL, such as http://HOST:8087.");
}

/** Reads an argument by the rule that the service has for it. */
export function checkedBy<Value>(schema: z.ZodType<Value>): (text: string) => Value {
  return (text) => {
    const { data, error } = schema.safeParse(text);
    if (error)
      throw new InvalidArgumentError(`${error.issues[0]?.message.replace(/^must/, "It must")}.`);
    return data;
  };
}

/** `--key`, with its variable. */
export function keyOption(help = "the token's key, its team's or the admin's"): Option {
  return new Option("--key <key>", help).env(keyVariable);
}

/** `--reason` */
export function reasonOption(): Option {
  return new Option("--reason <text>", "why, for the audit log").argParser(checkedBy(reasonSchema));
}

/** Adds the flags of `ServiceFlags` but the reason. */
export function addServiceOptions(command: Command, keyHelp?: string): Command {
  return command
    .addOption(keyOption(keyHelp))
    .option("--cacert <file>", "an authority that signed the service's certificate")
    .option("--json", "print JSON");
}

/** A key as it was typed or read from a file. */
export function readKey(text: string | undefined): string | undefined {
  const key = text?.trim();
  if (key && !/^[!-~]+$/.test(key))
    throw new UsageError("the key holds a space or a character that no key has");
  return key || undefined;
}

/** A client of the service at a URL, or of the default one. */
export function connect(baseUrl: string | undefined, flags: ServiceFlags): ServiceClient {
  const access = accessForService({ ca: readFlagFile("--cacert", flags.cacert), timeout: 10_000 });
  return new ServiceClient(
    baseUrl ?? serviceArgument(process.env.DISC_HOST || "http://localhost:8087"),
    access,
    readKey(flags.key),
  );
}

/** The query string of the parameters that are given. A list repeats its name. */
export function queryOf(
  parameters: Record<string, string | string[] | boolean | undefined>,
): string {
  const pairs = Object.entries(parameters).flatMap(([name, values]) =>
    [values].flat().flatMap((value) => (value ? [[name, String(value)] as [string, string]] : [])),
  );
  return pairs.length > 0 ? `?${new URLSearchParams(pairs)}` : "";
}
