import { accessForService, ServiceClient } from "../../api/client.ts";
import { UsageError } from "../exit.ts";
import { readFlagFile } from "../flags/access.ts";
import { type ServiceFlags, serviceArgument } from "../flags/service.ts";

/** A key as it was typed or read from a file. */
export function readKey(text: string | undefined): string | undefined {
  const key = text?.trim();
  if (key && !/^[!-~]+$/.test(key))
    throw new UsageError("the key holds a space or a character that no key has");
  return key || undefined;
}

/** A client of the service at a URL, or of the default one. */
export function connect(baseUrl: string | undefined, flags: ServiceFlags): ServiceClient {
  const access = accessForService({ ca: readFlagFile("--cacert", flags.cacert), timeout: 10_000 });
  return new ServiceClient(
    baseUrl ?? serviceArgument(process.env.DISC_HOST || "http://localhost:8087"),
    access,
    readKey(flags.key),
  );
}

/** The query string of the parameters that are given. A list repeats its name. */
export function queryOf(
  parameters: Record<string, string | string[] | boolean | undefined>,
): string {
  const pairs = Object.entries(parameters).flatMap(([name, values]) =>
    [values].flat().flatMap((value) => (value ? [[name, String(value)] as [string, string]] : [])),
  );
  return pairs.length > 0 ? `?${new URLSearchParams(pairs)}` : "";
}
