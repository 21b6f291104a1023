import type { Command } from "commander";
import { type AuditEventView, auditPageSchema } from "../../api/audit-view.ts";
import { parseTokenUrl } from "../../api/token-url.ts";
import { logLabelsMeantBy } from "../../discovery/paths.ts";
import { tokenNameSchema } from "../../fleet/tag-schemas.ts";
import { parseTokenName } from "../../fleet/token-name.ts";
import { table } from "../../text/layout.ts";
import { checkedBy } from "../flags/arguments.ts";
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
  name?: string;
  owner?: string;
  limit?: string;
  cursor?: string;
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
  const { name, owner, limit, cursor } = flags;
  const given = flags.token?.trim();
  const address = parseTokenUrl(given ?? "");
  const id = address ? decodeURIComponent(address.apiPath.replace("/tokens/", "")) : given;
  // Proxies log queries, and the audit log knows a token only by its label.
  const token = id && (address || !parseTokenName(id)) ? logLabelsMeantBy(id).join() : id;
  const path = `/audit${queryOf({ token, name, owner, limit, cursor })}`;
  const page = await connect(service ?? address?.baseUrl, flags).call("GET", path, auditPageSchema);
  print(flags, page, () => eventLines(page.events));
  if (page.next && !flags.json) tell(`For older events, add --cursor ${page.next}`);
}

/** `muster audit` */
export function defineAudit(command: Command): void {
  command
    .description("show who did what to tokens and keys, newest first")
    .argument("[service]", serviceHelp, serviceArgument)
    .option(
      "--token <url>",
      "only this token's history, even if it is deleted; or its eight characters, or a name",
    )
    .option(
      "--name <name>",
      "only the history of the tokens that have had this NAME or OWNER/NAME",
      checkedBy(tokenNameSchema),
    )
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
