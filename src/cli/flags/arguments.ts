import { InvalidArgumentError, Option } from "commander";
import { parseTokenUrl, type TokenAddress } from "../../api/token-url.ts";
import { parseSize } from "../../discovery/size.ts";
import { parseLocation } from "../../snapshots/location.ts";
import { parseDuration } from "./duration.ts";

/** The variable of the key for the service, in every command. */
export const keyVariable = "DISC_KEY";

/** A token's URL as typed, and taken apart. */
export interface TokenArgument extends TokenAddress {
  url: string;
  /** A key for the service, which tells its audit log who gives an order. */
  key?: string | undefined;
}

/** Reads a token's URL. One kept in a file often ends in a line break. */
export function tokenArgument(text: string): TokenArgument {
  const url = text.trim();
  const address = parseTokenUrl(url);
  if (address) return { url, ...address };
  throw new InvalidArgumentError("Give the token's whole URL, such as http://HOST:8087/TOKEN.");
}

/** Reads a cluster size. */
export function sizeArgument(text: string): number {
  try {
    return parseSize(text);
  } catch (error) {
    throw new InvalidArgumentError(`${(error as Error).message}.`);
  }
}

/** Reads a time span into milliseconds. */
function periodArgument(text: string): number {
  const period = parseDuration(text);
  if (period && period < 2 ** 31) return period;
  throw new InvalidArgumentError(
    "Give a duration with a unit, such as 500ms or 5m, of up to 24 days.",
  );
}

/** A flag that takes a time span, with its default as a person would type it. */
export function periodOption(flag: string, help: string, usual?: string): Option {
  const option = new Option(`${flag} <duration>`, help).argParser(periodArgument);
  return usual ? option.default(periodArgument(usual), usual) : option;
}

/** Reads a path. An empty one comes from an unset variable, and would mean the working directory. */
export function pathArgument(text: string): string {
  if (text !== "") return text;
  throw new InvalidArgumentError("The path is empty.");
}

/** Reads where snapshots are kept. */
export function locationArgument(text: string): string {
  try {
    return parseLocation(text);
  } catch (error) {
    throw new InvalidArgumentError(`${(error as Error).message}.`);
  }
}

/** Collects a flag that may be repeated. */
export function repeated(
  read: (text: string) => string | string[],
): (text: string, earlier?: string[]) => string[] {
  return (text, earlier = []) => earlier.concat(read(text));
}
