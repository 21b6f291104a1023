import type { Command } from "commander";
import { createdKeySchema, keyListSchema, teamKeySchema } from "../../api/audit-view.ts";
import { teamSchema } from "../../fleet/tag-schemas.ts";
import { table } from "../../text/layout.ts";
import { checkedBy } from "../flags/arguments.ts";
import {
  addServiceOptions,
  reasonOption,
  type ServiceFlags,
  serviceArgument,
  serviceHelp,
} from "../flags/service.ts";
import { print, tell } from "../output.ts";
import { connect, queryOf } from "../remote/service-client.ts";

async function create(
  name: string,
  service: string | undefined,
  flags: ServiceFlags,
): Promise<void> {
  const created = await connect(service, flags).call("POST", "/keys", createdKeySchema, {
    name,
    reason: flags.reason,
  });
  print(flags, { name: created.name, key: created.key }, () => created.key);
  if (!flags.json) tell(`This is the key of ${created.name}. It is shown only now.`);
}

async function revoke(
  name: string,
  service: string | undefined,
  flags: ServiceFlags,
): Promise<void> {
  const path = `/keys/${name}${queryOf({ reason: flags.reason })}`;
  const revoked = await connect(service, flags).call("DELETE", path, teamKeySchema);
  print(flags, revoked, () => [
    `The key of ${revoked.name} is revoked. \`muster key new ${revoked.name}\` makes one for the same tokens.`,
    "Each token's URL and its own key still work.",
  ]);
}

async function list(service: string | undefined, flags: ServiceFlags): Promise<void> {
  const answer = await connect(service, flags).call("GET", "/keys", keyListSchema);
  const rows = answer.keys.map(({ name, createdAt, revokedAt }) => [
    name,
    createdAt,
    revokedAt ?? "-",
  ]);
  print(flags, answer, () =>
    rows.length > 0 ? table([["NAME", "MADE", "REVOKED"], ...rows]) : "No team keys.",
  );
}

/** `muster key ...` */
export function defineKey(key: Command): void {
  key
    .description("make, list and revoke teams' keys")
    .addHelpText(
      "after",
      '\nExample:\n  TEAM_KEY=$(muster key new payments http://discovery:8087 --key "$ADMIN_KEY")',
    );
  const add = (name: string, description: string): Command =>
    addServiceOptions(key.command(name).description(description), "the admin key");
  const onTeam = (name: string, description: string): Command =>
    add(name, description)
      .argument("<name>", "the team", checkedBy(teamSchema))
      .argument("[service]", serviceHelp, serviceArgument)
      .addOption(reasonOption());
  onTeam("new", "make a key that mints and manages a team's own tokens, and print it").action(
    create,
  );
  onTeam("revoke", "end a team's key; its tokens stay").action(revoke);
  add("list", "list the teams' keys")
    .argument("[service]", serviceHelp, serviceArgument)
    .action(list);
}
