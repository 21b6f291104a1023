import { type Command, InvalidArgumentError, Option } from "commander";
import { issue } from "../../secret/issue.ts";
import { secretVariables } from "../../secret/secret.ts";
import { paragraph } from "../../text/layout.ts";
import { commaList } from "../../text/list.ts";
import { sh } from "../../text/shell.ts";
import { toMinute } from "../../text/time.ts";
import { type ApplicationName, applications } from "../cert/applications.ts";
import { type CertificatePaths, earlierUser, pathsOf, writeCertificate } from "../cert/files.ts";
import { UsageError } from "../exit.ts";
import { matching, pathArgument, repeated } from "../flags/arguments.ts";
import { parseDuration } from "../flags/duration.ts";
import { findSecrets } from "../flags/secret.ts";
import { printLines, tell } from "../output.ts";

interface CertFlags {
  out: string;
  for?: ApplicationName;
  user?: string;
  password?: string;
  valid: number;
  endpoints?: string[];
}

const day = 86_400_000;
const proxyAddress = "127.0.0.1:2379";
const somePassword = "PASSWORD";

function lifetimeArgument(text: string): number {
  const lifetime = parseDuration(text) ?? 0;
  if (lifetime >= 1000 && lifetime <= 36_500 * day) return lifetime;
  throw new InvalidArgumentError("Give a duration with a unit, such as 90d, of up to 36500d.");
}

/** The scheme is dropped: a cluster that is being secured still advertises `http://`. */
function addressesArgument(text: string): string[] {
  const addresses = commaList(text).map((url) => url.replace(/^https?:\/\/|\/$/gi, ""));
  const isAddress = (address: string): boolean =>
    /^([\w.-]+|\[[\da-f:.]+\]):\d+$/i.test(address) && URL.canParse(`https://${address}`);
  if (addresses.length > 0 && addresses.every(isAddress)) return addresses;
  throw new InvalidArgumentError("Give HOST:PORT or a URL with a port, or several with commas.");
}

function describeAccess(actsAs: string | undefined, { user }: CertFlags): string {
  const withUsers = actsAs
    ? `it acts as the user ${actsAs}`
    : user
      ? `the application logs in as ${user}`
      : "it needs a password too, or a --user here";
  return `Without etcd's users, this certificate has full access: it can read and change every key, and remove members. With them, ${withUsers}. Only a new secret for the cluster revokes it.`;
}

function describeReach(addresses: readonly string[], flags: CertFlags): string {
  if (flags.for === "prometheus")
    return "To follow replaced members, put http_sd_configs with READ_URL/prometheus in place of static_configs.";
  return addresses.length === 1
    ? `The application gets one address, ${addresses[0]}. \`muster proxy READ_URL\` on its host, or a load balancer, must answer there.`
    : "A list is read once, so the application loses each member that is replaced. Leave --endpoints out, and run `muster proxy READ_URL` on its host.";
}

function tellNotes({ ca, cert, key }: CertificatePaths, endsAt: Date, access: string): void {
  tell(
    `Wrote ${ca}, ${cert} and ${key}, valid until ${toMinute(endsAt.getTime())}.`,
    ...paragraph("", access),
    "The application's user must be able to enter the folder, and to read the key:",
    `  ${sh`chown USER ${key}`.code}`,
  );
}

async function runCert(name: string, flags: CertFlags): Promise<void> {
  const { user, password, endpoints } = flags;
  const application = flags.for && applications[flags.for];
  const logsIn = user !== undefined && !!application?.usesGateway;
  if (password !== undefined && !logsIn)
    throw new UsageError("--password goes with --user, and with --for patroni or --for apisix");
  if (endpoints && !application) throw new UsageError("--endpoints goes with --for");
  const secrets = await findSecrets();
  if (!secrets)
    throw new UsageError(
      `the cluster's secret is needed: set ${secretVariables.text} or ${secretVariables.file}, or run this as root on a node that has it`,
    );
  const paths = pathsOf(flags.out, name);
  // A renewal that lost the user would lock the application out.
  const actsAs = logsIn
    ? undefined
    : (user ?? (application?.usesGateway ? undefined : earlierUser(paths)));
  const endsAt = new Date(Date.now() + flags.valid);
  const issued = await issue(secrets, { side: "client", holder: name, user: actsAs, endsAt });
  writeCertificate(paths, issued);
  tellNotes(paths, endsAt, describeAccess(actsAs, flags));
  if (!application) return;
  const addresses = [...new Set(endpoints ?? [proxyAddress])];
  tell(...paragraph("", describeReach(addresses, flags)));
  const hasGap = logsIn && password === undefined;
  tell(`${application.place}${hasGap ? `, with that user's password for ${somePassword}` : ""}:`);
  const login = logsIn ? { user, password: password ?? somePassword } : undefined;
  printLines(application.settings({ ...paths, addresses, login }));
}

/** `muster cert` */
export function defineCert(command: Command): void {
  command
    .description("write an application's certificate, from the cluster's secret and offline")
    .argument(
      "<name>",
      "names the files: NAME.crt and NAME.key, beside ca.crt",
      matching(
        /^(?!ca$)\w[\w.@-]{0,63}$/i,
        'Give up to 64 letters, digits and "_.@-", other than "ca". The folder goes in --out.',
      ),
    )
    .requiredOption("--out <dir>", "the folder to write to", pathArgument)
    .addOption(
      new Option("--for <application>", "print its settings").choices(Object.keys(applications)),
    )
    .option(
      "--endpoints <urls>",
      `the address in those settings (default: the proxy's, ${proxyAddress})`,
      repeated(addressesArgument),
    )
    .option(
      "--user <name>",
      "the etcd user that it acts as. Patroni and APISIX log in as that by password",
      matching(/^[^:\p{Cc}]{1,64}$/u, "Give a name of up to 64 characters, without a password."),
    )
    .option(
      "--password <password>",
      "that password, for their settings",
      matching(/./s, "The password is empty."),
    )
    .addOption(
      new Option("--valid <duration>", "how long it lasts")
        .argParser(lifetimeArgument)
        .default(3650 * day, "3650d"),
    )
    .addHelpText(
      "after",
      `
The secret is in ${secretVariables.text} or ${secretVariables.file}. On a node, root needs neither.
Without etcd's users a certificate has full access. Only a new secret revokes one.

Example:
  muster cert patroni --out /etc/patroni/etcd --for patroni`,
    )
    .action(runCert);
}
