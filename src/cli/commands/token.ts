import { type Command, Option } from "commander";
import { healthStatuses } from "../../cluster/health/status.ts";
import { parseSize } from "../../discovery/size.ts";
import { tokenStates } from "../../discovery/states.ts";
import { labelKeySchema, nameSchema } from "../../fleet/tag-schemas.ts";
import { addAccessOptions, endpointsOption } from "../flags/access.ts";
import { checkedBy, parsedBy, periodOption, repeated } from "../flags/arguments.ts";
import { addTokenArgument } from "../flags/named-token.ts";
import {
  addServiceOptions,
  keyOption,
  reasonOption,
  serviceArgument,
  serviceHelp,
} from "../flags/service.ts";
import { labelOption, ownerOption } from "../flags/tags.ts";
import * as actions from "../token/actions.ts";
import { addImportCommand } from "../token/import.ts";
import { addStrangerCommands } from "../token/strangers.ts";

const sizeArgument = parsedBy(parseSize);

/** `muster token ...` */
export function defineToken(token: Command): void {
  token
    .description("make, show, reset and rotate tokens")
    .addHelpText(
      "after",
      '\nExamples:\n  URL=$(muster token new http://discovery:8087 --size 3)\n  NEW_URL=$(muster token rotate "$URL" --key "$KEY")\n  URL=$(muster token new --name prod --label env=prod --key "$TEAM_KEY")\n  muster token show prod --key "$TEAM_KEY"',
    );
  const add = (name: string, description: string): Command =>
    addServiceOptions(token.command(name).description(description));
  const onService = (name: string, description: string): Command =>
    add(name, description).argument("[service]", serviceHelp, serviceArgument);
  const onToken = (name: string, description: string): Command =>
    addTokenArgument(add(name, description), "the token's URL");
  // Never from MUSTER_URL: these ask nothing, so `token delete $UNSET` would hit that token.
  const order = (name: string, description: string): Command =>
    addTokenArgument(add(name, description), "the token's URL", "<url>").addOption(reasonOption());

  onService("new", "make a token and a secret, and print the URL and the line for its nodes")
    .option("--size <count>", "founding members (default: 3)", sizeArgument)
    .option(
      "--name <name>",
      "needs a key; asking again gives the same token",
      checkedBy(nameSchema),
    )
    .addOption(labelOption())
    .addOption(ownerOption("the team that the admin makes it for"))
    .option("--pin", "keep it from expiring; needs a key")
    .addOption(reasonOption())
    .action(actions.create);
  onService("list", "list tokens, the longest stuck first; needs a team's key or the admin's")
    .addOption(new Option("--state <state>", "only this state").choices(tokenStates))
    .addOption(
      new Option("--health <status>", "only clusters of this health").choices(healthStatuses),
    )
    .option("--stuck", "only tokens that have waited five minutes for a node")
    .option(
      "--search <text>",
      "the start of a token, of a part of its path, of its name, or of a node's name or address; or OWNER/NAME",
    )
    .option(
      "--label <key[=value]>",
      "only tokens with this label; repeat for more",
      repeated(String),
    )
    .addOption(ownerOption("only this team's tokens"))
    .option("--limit <count>", "tokens on a page, up to 200 (default: 50)")
    .option("--cursor <cursor>", "where the page before ended")
    .action(actions.list);
  onToken("show", "show a token and its members").action(actions.show);
  onToken("timeline", "show what happened to a token").action(actions.timeline);
  order("rotate", "retire a token, and print its successor's URL; the advised way to start over")
    .option("--size <count>", "the successor's size", sizeArgument)
    .option("--force", "even while agents are running on it")
    .option("--replace-read-url", "end its read URL too, as after a leak")
    .action(actions.restart("rotate"));
  order("reset", "empty a token and keep its URL")
    .option(
      "--force",
      "even if it has formed a cluster, whose old data dirs can then corrupt the new one",
    )
    .action(actions.restart("reset"));
  order("resize", "set the size of an unused token, or the target size of a complete one")
    .argument("<size>", "members", sizeArgument)
    .action(actions.resize);
  const onCluster = (name: string, description: string): Command =>
    addAccessOptions(
      addTokenArgument(token.command(name).description(description), "the token's URL", "<url>")
        .addOption(keyOption())
        .addOption(endpointsOption("client or peer URLs of the cluster").makeOptionMandatory())
        .option("--json", "print JSON"),
      "cert-key",
    );
  onCluster("adopt", "make a token stand for a running cluster, such as a restored one")
    .addOption(reasonOption())
    .option("--force", "even while agents of another cluster are running on it")
    .addOption(periodOption("--wait", "how long the cluster may take to serve"))
    .action(actions.adopt);
  onCluster(
    "verify",
    "exit with 0 only if a token shows a running cluster's id and members",
  ).action(actions.verify);
  order(
    "rollback",
    "let a member start on an old copy of its data, and lose the later writes",
  ).action(actions.rollback);
  order("pin", "keep a token from expiring").action(actions.plainOrder("pin"));
  order("unpin", "let a token expire").action(actions.plainOrder("unpin"));
  order("replace-read-url", "give a token a new read URL; the old one stops working").action(
    actions.plainOrder("read-url"),
  );
  order("edit", "change a token's name, labels or owner")
    .option("--name <name>", "its new name", checkedBy(nameSchema))
    .option("--no-name", "take its name away")
    .addOption(labelOption())
    .option(
      "--unlabel <key>",
      "a label to take away; repeat for more",
      repeated(checkedBy(labelKeySchema)),
    )
    .addOption(ownerOption("the team to give it to, or admin; this claims a stranger's token"))
    .option("--token-key <key>", "the token's own key, for a team that claims it")
    .action(actions.edit);
  order("rekey", "replace a token's lost or leaked key, and print the new one").action(
    actions.rekey,
  );
  order("delete", "delete a token; a formed cluster runs on").action(actions.remove);
  addStrangerCommands(onService);
  addImportCommand(token);
}
