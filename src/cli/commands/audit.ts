import type { Command } from "commander";
import { type AuditEventView, auditPageSchema } from "../../api/audit-view.ts";
import { parseTokenUrl } from "../../api/token-url.ts";
import { nameSchema } from "../../fleet/tag-schemas.ts";
import { table } from "../../text/layout.ts";
import { checkedBy } from "../flags/arguments.ts";
import { parseTokenName, type TokenName } from "../flags/named-token.ts";
import {
  addServiceOptions,
  type ServiceFlags,
  serviceArgument,
  serviceHelp,
} from "../flags/service.ts";
import { ownerOption } from "../flags/tags.ts";
import { print, tell } from "../output.ts";
import { connect, queryOf } from "../remote/service-client.ts";

interface AuditFlags extends ServiceFlags {
  token?: string;
  name?: TokenName;
  owner?: string;
  limit?: string;
  cursor?: string;
}

function nameArgument(text: string): TokenName {
  return parseTokenName(text) ?? { name: checkedBy(nameSchema)(text) };
}

function eventLines(events: readonly AuditEventView[]): string[] {
  if (events.length === 0) return ["No events."];
  const rows = events.map(({ at, kind, actor, source, token, name, detail, reason }) => [
    ...[at, kind, actor, source ?? "-", token ?? "-", name ?? "-"],
    [detail, reason && `reason: ${reason}`].filter(Boolean).join("; ").replace(/\s+/g, " "),
  ]);
  return table([["WHEN", "WHAT", "WHO", "FROM", "TOKEN", "NAME", ""], ...rows]);
}

async function runAudit(service: string | undefined, flags: AuditFlags): Promise<void> {
  const { limit, cursor } = flags;
  const given = flags.token?.trim();
  const address = parseTokenUrl(given ?? "");
  const token = address ? decodeURIComponent(address.apiPath.replace("/tokens/", "")) : given;
  const [name, owner] = [flags.name?.name, flags.name?.owner ?? flags.owner];
  const path = `/audit${queryOf({ token, name, owner, limit, cursor })}`;
  const page = await connect(service ?? address?.baseUrl, flags).call("GET", path, auditPageSchema);
  print(flags, page, () => eventLines(page.events));
  if (page.events.length === 0 && given && parseTokenName(given) && !flags.json)
    tell(`If ${given} is a token's name, give it as --name.`);
  if (page.next && !flags.json) tell(`For older events, add --cursor ${page.next}`);
}

/** `muster audit` */
export function defineAudit(command: Command): void {
  command
    .description("show who did what to tokens and keys, newest first")
    .argument("[service]", serviceHelp, serviceArgument)
    .option("--token <url>", "only this token, even if it is deleted; or its eight characters")
    .option("--name <name>", "only the tokens that had this NAME, or OWNER/NAME", nameArgument)
    .addOption(ownerOption("only this team's; admin for the tokens of none"))
    .option("--limit <count>", "events on a page, up to 200 (default: 50)")
    .option("--cursor <cursor>", "where the page before ended")
    .addHelpText(
      "after",
      '\nExample:\n  muster audit http://discovery:8087 --name prod --key "$KEY"',
    )
    .action(runAudit);
  addServiceOptions(command, "a team's key, which sees its own tokens, or the admin's");
}
