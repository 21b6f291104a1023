import { stringify } from "yaml";
import type { Setup, Snippets, TokenView } from "../../api/token-view.ts";
import { v3TokenOf } from "../../discovery/paths.ts";
import { discoverySettings, variableOf } from "../../etcd/command-line.ts";
import { quote } from "../../text/shell.ts";
import type { Settings } from "../service.ts";

function snippets(settings: Record<string, string>, file: object): Snippets {
  const pairs = Object.entries(settings);
  return {
    flags: pairs.map(([flag, value]) => `--${flag}=${quote(value)}`).join(" "),
    env: pairs.map(([flag, value]) => `${variableOf(flag)}=${quote(value)}`).join("\n"),
    // Quoted, since a token of digits would otherwise be read as a number.
    yaml: stringify(file, {
      defaultStringType: "QUOTE_DOUBLE",
      defaultKeyType: "PLAIN",
      lineWidth: 0,
    }).trimEnd(),
  };
}

/** Where nodes reach the v3 listener, if it runs. */
export function grpcEndpointOf(
  { grpcHost, grpcAddress, tls }: Settings,
  baseUrl: string,
): string | undefined {
  if (!grpcAddress) return undefined;
  return grpcHost ?? `${tls ? "https://" : ""}${new URL(baseUrl).hostname}:${grpcAddress.port}`;
}

/** What to give etcd for a token, in each protocol and each form. */
export function setupOf({ url, token: name }: TokenView, endpoint: string | undefined): Setup {
  const token = v3TokenOf(name);
  const v2 = snippets(discoverySettings({ url }), { discovery: url });
  if (token === undefined || endpoint === undefined) return { v2, v3: null };
  const isTls = endpoint.startsWith("https://");
  const settings = discoverySettings({ token, endpoint });
  const client = { endpoints: [endpoint], secure: { "insecure-transport": !isTls } };
  return {
    v2,
    v3: { token, endpoint, ...snippets(settings, { "discovery-config": { token, client } }) },
  };
}
