import { InvalidArgumentError, Option } from "commander";
import type * as z from "zod";
import { parseTokenUrl, type TokenAddress } from "../../api/token-url.ts";
import { parseDuration } from "./duration.ts";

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

/** Reads an argument with a function that throws what is wrong with it. */
export function parsedBy<Value>(parse: (text: string) => Value): (text: string) => Value {
  return (text) => {
    try {
      return parse(text);
    } catch (error) {
      throw new InvalidArgumentError(`${(error as Error).message}.`);
    }
  };
}

/** Reads an argument by the rule that the service has for it. */
export function checkedBy<Value>(schema: z.ZodType<Value>): (text: string) => Value {
  return (text) => {
    const { data, error } = schema.safeParse(text);
    if (error)
      throw new InvalidArgumentError(`${error.issues[0]?.message.replace(/^must/, "It must")}.`);
    return data;
  };
}

/** Takes an argument only if it fits a pattern. */
export function matching(pattern: RegExp, hint: string): (text: string) => string {
  return (text) => {
    if (pattern.test(text)) return text;
    throw new InvalidArgumentError(hint);
  };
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
export const pathArgument: (text: string) => string = matching(/./s, "The path is empty.");

/** Collects a flag that may be repeated. */
export function repeated(
  read: (text: string) => string | string[],
): (text: string, earlier?: string[]) => string[] {
  return (text, earlier = []) => earlier.concat(read(text));
}
