import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { isAway } from "../../api/client.ts";
import { outwardUrlsOf } from "../../api/show-health.ts";
import { TokenClient } from "../../api/token-client.ts";
import type { TokenView } from "../../api/token-view.ts";
import { tlsUrlBeside } from "../../etcd/listen.ts";
import { withScheme } from "../../etcd/urls.ts";
import { heldSecretId, planSecuring, whyNotSecured } from "../../operations/maintenance/secure.ts";
import { paragraph } from "../../text/layout.ts";
import { UsageError } from "../exit.ts";
import { readFlagFile } from "../flags/access.ts";
import { periodOption, type TokenArgument } from "../flags/arguments.ts";
import { addCredentials, type SecretFlags } from "../flags/credentials.ts";
import { addTokenArgument } from "../flags/named-token.ts";
import { addServiceOptions, reasonOption, type ServiceFlags } from "../flags/service.ts";
import { isConfirmed, print, tell } from "../output.ts";
import { readKey } from "../remote/service-client.ts";

interface SecureFlags extends ServiceFlags, SecretFlags {
  yes?: boolean;
  force?: boolean;
  wait: number;
}

const pollInterval = 500;

/** What a person must know before the old way in is closed. */
function consequenceLines(view: TokenView, closes: "plain-text" | "old-secret"): string[] {
  const endpoints = view.health.members
    .filter(({ role }) => role !== "standby")
    .flatMap((member) =>
      outwardUrlsOf(member).flatMap((url) => [
        tlsUrlBeside(url, member.version),
        withScheme(url, "https"),
      ]),
    );
  const restarts =
    view.targetSize < 3
      ? `The members then restart, which a cluster of ${view.targetSize} cannot do without a short outage.`
      : "The members then restart, one at a time.";
  return paragraph(
    "",
    closes === "plain-text"
      ? `The members now take clients both in plain text and over TLS. Give each application a certificate from \`muster cert\`, and the endpoints ${[...new Set(endpoints)].join()}. Such a list is read once, so afterwards put \`muster proxy\` in its place. Any that still uses plain text will be cut off. ${restarts}`
      : `The members now accept certificates from both secrets. Give each application new files from \`muster cert\`. Any that still has the old ones will be cut off. ${restarts}`,
  );
}

/** Follows the agents until every member has moved. A service that is away may come back. */
async function follow(token: TokenClient, secretId: string, wait: number): Promise<void> {
  const deadline = performance.now() + wait;
  for (let told = ""; ; await sleep(pollInterval)) {
    const reason = await token.show().then(
      (view) => whyNotSecured(view, secretId),
      (error: Error) => (isAway(error) ? error.message : Promise.reject(error)),
    );
    if (reason === undefined) return;
    if (performance.now() >= deadline)
      throw new Error(
        `it is not done yet: ${reason}. The agents carry on, and this command follows them when it is run again`,
      );
    if (reason !== told) tell(`Waiting: ${reason}`);
    told = reason;
  }
}

async function runSecure({ url }: TokenArgument, flags: SecureFlags): Promise<void> {
  const key = readKey(flags.key);
  if (!key)
    throw new UsageError(
      "this needs the token's key, its team's or the admin's, in --key or DISC_KEY",
    );
  const [givenId] = flags.credentials?.secretIds ?? [];
  if (flags.force && !givenId)
    throw new UsageError("--force needs the new secret, in MUSTER_SECRET");
  const access = { ca: readFlagFile("--cacert", flags.cacert), timeout: 10_000 };
  const token = new TokenClient(url, access, { key, reason: flags.reason });
  const view = await token.show();
  const secretId = givenId ?? heldSecretId(view);
  const { obstacle, closes } = planSecuring(view, secretId);
  if (obstacle && !flags.force) throw new Error(`nothing was changed: ${obstacle}`);
  if (closes && !flags.yes) {
    tell(...(obstacle ? [`Forced, although ${obstacle}.`] : consequenceLines(view, closes)));
    if (!(await isConfirmed("Have all applications moved?")))
      throw new Error("nothing was changed. Run this again once they have, or with --yes");
  }
  if (view.secretId === secretId && whyNotSecured(view, secretId) === undefined)
    return print(
      flags,
      { secretId, isChanged: false },
      () =>
        "Nothing was changed: the cluster already has this secret. To replace it, give its agents MUSTER_SECRET=NEW,OLD, with the new one first.",
    );
  await token.secure(secretId, view.lifeId);
  await follow(token, secretId, flags.wait);
  print(flags, { secretId, isChanged: true }, () => [
    "Every member now takes only certificates from this secret.",
    ...(closes === "old-secret"
      ? [
          "Applications trust the old one until they get files from `muster cert` with the new secret alone.",
        ]
      : []),
  ]);
}

/** `muster secure` */
export function defineSecure(command: Command): void {
  command
    .description("move a running cluster to the secret that its agents now hold")
    .option("--yes", "do not ask whether the applications have moved")
    .option("--force", "for a lost secret: take MUSTER_SECRET, whatever the agents hold")
    .addOption(periodOption("--wait", "how long to follow the agents", "10m"))
    .addOption(reasonOption())
    .addHelpText(
      "after",
      `
First restart each agent in turn with the secret in MUSTER_SECRET, or to replace one with NEW,OLD.
The members then serve both ways, and the applications can move. This closes the old way.
It can be stopped at any point, and run again.

Example:
  muster secure "$URL" --key "$KEY"`,
    )
    .action(runSecure);
  addTokenArgument(addCredentials(addServiceOptions(command)));
}
