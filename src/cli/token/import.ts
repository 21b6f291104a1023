import { readFileSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { type Command, InvalidArgumentError } from "commander";
import type { Access } from "../../etcd/live/access.ts";
import { type Found, type Progress, withoutRepeats } from "../../import/found.ts";
import { listedLines, type OldUrl, parseOldUrl } from "../../import/old-urls.ts";
import { prepareStored, readStore } from "../../import/read-store.ts";
import { readUrls } from "../../import/read-urls.ts";
import { postBatch, sendTokens } from "../../import/send.ts";
import { commaList } from "../../text/list.ts";
import { exitCodes, UsageError } from "../exit.ts";
import { type AccessFlags, credentialOptions, readAccess, readEndpoints } from "../flags/access.ts";
import { pathArgument, periodOption, repeated } from "../flags/arguments.ts";
import { keyOption, reasonOption, type ServiceFlags, serviceArgument } from "../flags/service.ts";
import { labelOption, ownerOption } from "../flags/tags.ts";
import { print, tell } from "../output.ts";
import { connect } from "../remote/service-client.ts";
import { countOutcomes, importLines } from "../text/import.ts";

type ImportFlags = ServiceFlags &
  AccessFlags & {
    to: string;
    fromEtcd?: string[];
    fromFile?: string;
    oldHost?: string[];
    dryRun?: boolean;
    pin?: boolean;
    owner?: string;
    label?: Record<string, string>;
  };

const progressInterval = 1000;
const urlExample = "a token's whole URL, such as https://discovery.example.com/TOKEN";

function oldUrlArgument(text: string, earlier: OldUrl[] = []): OldUrl[] {
  const url = parseOldUrl(text.trim());
  if (!url) throw new InvalidArgumentError(`Give ${urlExample}.`);
  earlier.push(url);
  return earlier;
}

function oldHostArgument(text: string): string {
  const url = text.trim().replace(/\/+$/, "");
  if (/^https?:\/\/[^\s?#]+$/i.test(url) && URL.canParse(url)) return url;
  throw new InvalidArgumentError(
    "Give what precedes the token in the nodes' URLs, such as https://discovery.example.com.",
  );
}

async function readList(path: string): Promise<OldUrl[]> {
  let bytes: Buffer;
  try {
    bytes = path === "-" ? await buffer(process.stdin) : readFileSync(path);
  } catch (error) {
    throw new UsageError(`--from-file: ${(error as Error).message}`);
  }
  const lines = listedLines(bytes);
  if (lines.length === 0) throw new UsageError("--from-file: it lists no URL");
  return lines.map(({ line, text }) => {
    const url = parseOldUrl(text);
    if (url) return url;
    throw new UsageError(`--from-file: line ${line} is not ${urlExample}`);
  });
}

/** Whole lines, which also suit a log. Work that takes under a second stays silent. */
function showProgress(): Progress {
  let shownAt = performance.now();
  return (what, done, total) => {
    if (performance.now() - shownAt < progressInterval) return;
    shownAt = performance.now();
    tell(`${done}${total === undefined ? "" : ` of ${total}`} ${what}`);
  };
}

async function findInStore(
  endpoints: readonly string[],
  oldHosts: readonly string[],
  access: Access,
  progress: Progress,
): Promise<Found[]> {
  const { tokens, denials } = await readStore(endpoints, access, progress);
  if (oldHosts.length === 0 && tokens.some(({ protocol }) => protocol === "v2")) {
    throw new UsageError(
      "this etcd holds v2 tokens, whose ids hash their URLs: give --old-host, such as https://discovery.example.com",
    );
  }
  tell(...denials.map((denial) => `warning: ${denial}`), `Tokens found: ${tokens.length}`);
  return tokens.map((token) => prepareStored(token, oldHosts));
}

async function runImport(given: OldUrl[], flags: ImportFlags): Promise<void> {
  const { to, fromEtcd, fromFile, oldHost = [], dryRun = false, pin = false } = flags;
  if ((given.length > 0 || fromFile !== undefined) === (fromEtcd !== undefined))
    throw new UsageError("give either the old URLs (or --from-file), or --from-etcd");
  if (fromEtcd?.length === 0) throw new UsageError("--from-etcd names no endpoint");
  const access = { ...readAccess(flags, "cert-key"), trustsSystem: true };
  const endpoints = readEndpoints(fromEtcd, flags, "--from-etcd");
  const urls = [...given, ...(fromFile === undefined ? [] : await readList(fromFile))];

  const client = connect(to, flags);
  const settings = { dryRun, pin, owner: flags.owner, labels: flags.label, reason: flags.reason };
  // A wrong key or setting fails now, and not after a long read.
  await postBatch(client, settings, []);
  const progress = showProgress();
  const found = fromEtcd
    ? await findInStore(endpoints, oldHost, access, progress)
    : await readUrls(urls, oldHost, access, progress);
  const results = await sendTokens(client, settings, withoutRepeats(found), progress);

  const counts = countOutcomes(results);
  print(flags, { dryRun, counts, tokens: results }, () =>
    importLines(results, { service: to, dryRun, pin, listsAll: !fromEtcd }),
  );
  if (flags.json && results.some(({ maySplit }) => maySplit))
    tell("DANGER: the tokens with maySplit can split a cluster. Do not send nodes to Muster yet.");
  if (counts.skipped > 0) process.exitCode = exitCodes.actionNeeded;
}

/** `muster token import` */
export function addImportCommand(token: Command): void {
  const command = token
    .command("import")
    .description("copy tokens from another discovery server, under the same names")
    .argument("[old-urls...]", "the tokens' URLs at the old server", oldUrlArgument)
    .requiredOption("--to <service>", "the URL of the Muster that takes them", serviceArgument)
    .option("--from-file <file>", "old URLs, one on a line; - for standard input", pathArgument)
    .option(
      "--from-etcd <endpoints>",
      "take every token from the etcd behind the old server, or from one used for v3 discovery",
      repeated(commaList),
    )
    .option(
      "--old-host <url>",
      "the old server as nodes spell it; repeat for each of its names",
      repeated(oldHostArgument),
    )
    .option("--dry-run", "report what would happen, and change nothing")
    .option("--pin", "keep the tokens from expiring, also those of an earlier run")
    .addOption(ownerOption("the team that the admin imports them for"))
    .addOption(labelOption())
    .addOption(reasonOption())
    .addOption(keyOption("a team's key or the admin's"))
    .option("--json", "print JSON")
    .addHelpText(
      "after",
      "\nIt overwrites nothing, and can be run again. It exits with 1 if it skipped a token.\n\nExamples:\n  muster token import https://old.example.com/TOKEN --to http://muster:8087\n  muster token import --from-etcd 10.0.0.5:2379 --old-host https://old.example.com --to http://muster:8087 --dry-run",
    )
    .action(runImport);
  const timeout = periodOption("--command-timeout", "for each request", "10s");
  for (const option of [...credentialOptions("cert-key"), timeout])
    command.addOption(option.helpGroup("Reaching the old server or its etcd:"));
}
