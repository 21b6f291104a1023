import { type Command, InvalidArgumentError, Option } from "commander";
import { parseTokenUrl } from "../../api/token-url.ts";
import { type TokenPage, tokenPageSchema } from "../../api/token-view.ts";
import { isNamed, parseTokenName, type TokenName } from "../../fleet/token-name.ts";
import { urlVariable } from "../../node-config/launch/programs.ts";
import { UsageError } from "../exit.ts";
import { connect, queryOf, readKey } from "../remote/service-client.ts";
import { type TokenArgument, tokenArgument } from "./arguments.ts";
import { takeOwnCredentials } from "./credentials.ts";
import { findOwnConfigs, hasToken } from "./own-secret.ts";
import { keyVariable, serviceArgument, serviceHelp } from "./service.ts";

const hint = "Give the token's whole URL, such as http://HOST:8087/TOKEN, or its name";

/** Reads a token's URL, or else its name. */
function tokenOrName(text: string): TokenArgument | TokenName {
  if (parseTokenUrl(text.trim())) return tokenArgument(text);
  const name = parseTokenName(text);
  if (name) return name;
  throw new InvalidArgumentError(`${hint}.`);
}

/** The token that has a name now. Where owners share the name, none is guessed. */
async function findNamed({ name, owner }: TokenName, command: Command): Promise<TokenArgument> {
  const { service, cacert, offline } = command.opts();
  if (offline)
    throw new UsageError("a name cannot be looked up with --offline: give the token's URL");
  const { flag, key } = serviceKeyOf(command);
  if (!readKey(key))
    throw new UsageError(
      `${name} is no URL. ${hint} with a team's key or the admin's in ${flag} or ${keyVariable}`,
    );
  const client = connect(service, { cacert, key });
  const named: TokenPage["tokens"] = [];
  let cursor: string | undefined;
  do {
    const query = queryOf({ name, limit: "200", cursor });
    const page = await client.call("GET", `/tokens${query}`, tokenPageSchema);
    named.push(...page.tokens);
    cursor = page.next ?? undefined;
  } while (cursor);
  const found = named.filter((token) => isNamed(token, { name, owner }));
  const [first] = found;
  if (!first)
    throw new Error(
      `no token that this key can see at ${client.baseUrl} is named ${owner ? `${owner}/` : ""}${name}`,
    );
  if (found.length > 1) {
    const choices = found.map((token) => `${token.owner ?? "admin"}/${token.name}`).sort();
    throw new UsageError(`more than one token is named ${name}: give one of ${choices.join(", ")}`);
  }
  await takeOwnCredentials(command, first.url);
  return {
    url: first.url,
    baseUrl: client.baseUrl,
    apiPath: `/tokens/${encodeURIComponent(first.token)}`,
  };
}

/** `--service` */
export function serviceOption(): Option {
  return new Option("--service <url>", `for a token's name: ${serviceHelp}`).argParser(
    serviceArgument,
  );
}

/** The key for the service, and its flag: `--key`, or `--service-key` where `--key` is etcdctl's. */
function serviceKeyOf(command: Command): { flag: string; key: string | undefined } {
  const option = command.options.find(({ envVar }) => envVar === keyVariable);
  if (!option) throw new Error(`${command.name()} has no flag for a key`);
  return { flag: `--${option.name()}`, key: command.getOptionValue(option.attributeName()) };
}

/** The token in `MUSTER_URL`, with the key that was given. */
async function tokenInVariable(command: Command): Promise<TokenArgument | undefined> {
  const url = process.env[urlVariable]?.trim();
  if (!url) return undefined;
  if (!parseTokenUrl(url))
    throw new UsageError(`${urlVariable} is no token's URL, such as http://HOST:8087/TOKEN`);
  await takeOwnCredentials(command, url);
  return { ...tokenArgument(url), key: serviceKeyOf(command).key?.trim() };
}

/**
 * Adds the argument of a token, by its URL or its name. The action gets the token, with the key that was given.
 * `MUSTER_URL` stands in for it, unless `argument` makes it required, or leaves its lack to the action.
 */
export function addTokenArgument(
  command: Command,
  help = "the cluster's token",
  argument?: "<url>" | "[url]",
): Command {
  const usual = argument ? "" : ` (default: ${urlVariable})`;
  return command
    .argument(argument ?? "[url]", `${help}; or with a key, its name${usual}`, tokenOrName)
    .addOption(serviceOption())
    .hook("preAction", async () => {
      const [given] = command.processedArgs as [TokenArgument | TokenName | undefined];
      if (given === undefined && argument) return;
      const token = given && !("url" in given) ? await findNamed(given, command) : given;
      const found = token ?? (await tokenInVariable(command));
      if (!found)
        throw new UsageError(`give the token's URL, as the first argument or in ${urlVariable}`);
      command.processedArgs[0] = { ...found, key: serviceKeyOf(command).key?.trim() };
    });
}

/** The token in `MUSTER_URL`, for a command about one node. Clusters share names, and a node that is no member counts as drained. */
export async function nodesTokenInVariable(command: Command): Promise<TokenArgument | undefined> {
  const token = await tokenInVariable(command);
  if (!token) return undefined;
  const agents = (await findOwnConfigs()).filter(({ agentFlags }) => agentFlags);
  if (agents.length === 0 || agents.some((agent) => hasToken(agent, token.url))) return token;
  throw new UsageError(
    `${urlVariable} is not the URL of this machine's agent: unset it, or give the URL that you mean`,
  );
}

/** The token in `MUSTER_URL`, or else that of this machine's agent. */
export async function findOwnToken(command: Command): Promise<TokenArgument> {
  const given = await tokenInVariable(command);
  if (given) return given;
  const agents = (await findOwnConfigs()).filter(({ agentFlags }) => agentFlags);
  const [url, other] = new Set(agents.flatMap(({ discovery }) => discovery ?? []));
  if (!url || other || !parseTokenUrl(url))
    throw new UsageError("give the token's URL, or run this as root (sudo) on one of its nodes");
  await takeOwnCredentials(command, url);
  return tokenArgument(url);
}

/** The token that a word stands for, where the command reads its own words. */
export function readToken(text: string, command: Command): Promise<TokenArgument> | TokenArgument {
  const name = parseTokenName(text);
  return name ? findNamed(name, command) : tokenArgument(text);
}
