import { existsSync } from "node:fs";
import { type Command, InvalidArgumentError, Option } from "commander";
import { parseTokenUrl } from "../../api/token-url.ts";
import { tokenPageSchema } from "../../api/token-view.ts";
import { isSameName, nameSchema } from "../../fleet/tags.ts";
import { UsageError } from "../exit.ts";
import {
  connect,
  queryOf,
  readKey,
  type ServiceFlags,
  serviceArgument,
  serviceHelp,
} from "../remote/service-client.ts";
import { type TokenArgument, tokenArgument } from "./arguments.ts";

/** A token's name as typed: `NAME`, or `OWNER/NAME`. */
export interface TokenName {
  name: string;
  owner?: string | undefined;
}

/** The flags that a name is looked up with. */
export interface NameFlags extends ServiceFlags {
  service?: string | undefined;
}

const hint = "Give the token's whole URL, such as http://HOST:8087/TOKEN, or its name";

/** Reads a name; nothing if the text is none. */
export function parseTokenName(text: string): TokenName | undefined {
  const parts = text.trim().split("/");
  const [name, owner] = parts.toReversed();
  const isName = parts.length <= 2 && parts.every((part) => nameSchema.safeParse(part).success);
  return isName && name ? { name, owner } : undefined;
}

/** Reads a token's URL, or else its name. */
export function tokenOrName(text: string): TokenArgument | TokenName {
  if (parseTokenUrl(text.trim())) return tokenArgument(text);
  const name = parseTokenName(text);
  if (name) return name;
  throw new InvalidArgumentError(`${hint}.`);
}

/** The token that has a name now. Where owners share the name, none is guessed. */
export async function findNamed(
  { name, owner }: TokenName,
  flags: NameFlags,
): Promise<TokenArgument> {
  if (!readKey(flags.key))
    throw new UsageError(
      `${name} is no URL. ${hint} with a team's key or the admin's in --key or DISC_KEY`,
    );
  const client = connect(flags.service, flags);
  const page = await client.call(
    "GET",
    `/tokens${queryOf({ name, limit: "200" })}`,
    tokenPageSchema,
  );
  // An older service ignores the filter.
  const found = page.tokens.filter(
    (token) =>
      isSameName(token.name ?? "", name) && (!owner || isSameName(token.owner ?? "admin", owner)),
  );
  const [first] = found;
  if (!first)
    throw new Error(
      `no token that this key can see at ${client.baseUrl} is named ${owner ? `${owner}/` : ""}${name}`,
    );
  if (found.length > 1) {
    const choices = found.map((token) => `${token.owner ?? "admin"}/${token.name}`);
    throw new UsageError(`more than one token is named ${name}: give one of ${choices.join(", ")}`);
  }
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

/** Where `--key` is etcdctl's private key, one that is no path and has no `--cert` beside it is the service's. */
function takeServiceKey(command: Command): string | undefined {
  const { key, cert } = command.opts<{ key?: string; cert?: string }>();
  const isTyped = (flag: string): boolean => command.getOptionValueSource(flag) === "cli";
  const isForEtcd = command.options.some(
    ({ long, envVar }) => long === "--key" && envVar !== "DISC_KEY",
  );
  if (!isForEtcd) return key ?? process.env.DISC_KEY;
  if (
    !key ||
    !isTyped("key") ||
    (cert && isTyped("cert")) ||
    existsSync(key) ||
    /^[./~]|\.(pem|key)$/.test(key)
  )
    return process.env.DISC_KEY;
  command.setOptionValueWithSource("key", process.env.ETCDCTL_KEY, "env");
  return key;
}

/** Lets a command's first argument be a token's name. Its action gets the token, with the key that was given. */
function takeTokenName(command: Command): Command {
  return command.addOption(serviceOption()).hook("preAction", async () => {
    const [given] = command.processedArgs as [TokenArgument | TokenName | undefined];
    if (given === undefined) return;
    if (!("url" in given) && command.opts().offline)
      throw new UsageError("a name cannot be looked up with --offline: give the token's URL");
    const key = takeServiceKey(command);
    const token = "url" in given ? given : await findNamed(given, { ...command.opts(), key });
    command.processedArgs[0] = { ...token, key: key?.trim() };
  });
}

/** Adds the argument of a token, by its URL or its name. */
export function addTokenArgument(
  command: Command,
  argument: "<url>" | "[url]",
  help: string,
): Command {
  return takeTokenName(command.argument(argument, `${help}; or with a key, its name`, tokenOrName));
}

/** The token that a word stands for, where the command reads its own words. */
export function readToken(text: string, command: Command): Promise<TokenArgument> | TokenArgument {
  const name = parseTokenName(text);
  return name
    ? findNamed(name, { ...command.opts(), key: takeServiceKey(command) })
    : tokenArgument(text);
}
