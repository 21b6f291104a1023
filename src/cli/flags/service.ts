import { type Command, InvalidArgumentError, Option } from "commander";
import { reasonSchema } from "../../api/audit-view.ts";
import { mask } from "../../text/mask.ts";
import type { JsonFlag } from "../output.ts";
import { checkedBy } from "./arguments.ts";

/** The variable of the key for the service, in every command. */
export const keyVariable = "DISC_KEY";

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

/** `--key`, with its variable. */
export function keyOption(help = "the token's key, its team's or the admin's"): Option {
  return new Option("--key <key>", help).env(keyVariable);
}

/** `--reason` */
export function reasonOption(): Option {
  return new Option("--reason <text>", "why, for the audit log").argParser((text) =>
    // People paste whole commands into it, and the service must get no secret.
    checkedBy(reasonSchema)(mask(text)),
  );
}

/** Adds the flags of `ServiceFlags` but the reason. */
export function addServiceOptions(command: Command, keyHelp?: string): Command {
  return command
    .addOption(keyOption(keyHelp))
    .option("--cacert <file>", "an authority that signed the service's certificate")
    .option("--json", "print JSON");
}
