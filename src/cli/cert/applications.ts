import { stringify } from "yaml";
import { serverName } from "../../secret/access.ts";
import { sh } from "../../text/shell.ts";
import type { CertificatePaths } from "./files.ts";

/** What an application needs to reach a cluster. */
export interface Connection extends CertificatePaths {
  /** `HOST:PORT` of each client port. */
  addresses: readonly string[];
  /** For an application that logs in by password. */
  login?: { user: string; password: string } | undefined;
}

/** A program that `muster cert --for` knows. */
export interface Application {
  /** Where its settings go. */
  place: string;
  /** With etcd's users on, the JSON gateway refuses a certificate that names one. */
  usesGateway?: true;
  settings(connection: Connection): string;
}

const urlsOf = (addresses: readonly string[]): string[] =>
  addresses.map((address) => `https://${address}`);

/** Every string is quoted, as YAML's versions disagree on what else is a number or a boolean. */
function yaml(value: unknown): string {
  return stringify(value, {
    ...{ defaultStringType: "QUOTE_DOUBLE", defaultKeyType: "PLAIN" },
    ...{ doubleQuotedAsJSON: true, lineWidth: 0 },
  });
}

const known = {
  etcdctl: {
    place: "Run these lines in the shell",
    settings: ({ addresses, ca, cert, key }) =>
      Object.entries({ ENDPOINTS: urlsOf(addresses).join(","), CACERT: ca, CERT: cert, KEY: key })
        .map(([name, value]) => sh`export ${`ETCDCTL_${name}`}=${value}`.code)
        .join("\n"),
  },
  "kube-apiserver": {
    place: "Add these flags to kube-apiserver's",
    settings: ({ addresses, ca, cert, key }) =>
      sh`--etcd-servers=${urlsOf(addresses).join(",")} --etcd-cafile=${ca} --etcd-certfile=${cert} --etcd-keyfile=${key}`
        .code,
  },
  k3s: {
    place: "Add this to /etc/rancher/k3s/config.yaml",
    settings: ({ addresses, ca, cert, key }) =>
      yaml({
        "datastore-endpoint": urlsOf(addresses).join(","),
        "datastore-cafile": ca,
        "datastore-certfile": cert,
        "datastore-keyfile": key,
      }),
  },
  patroni: {
    place: "Put this into Patroni's YAML file",
    usesGateway: true,
    settings: ({ addresses, ca, cert, key, login }) =>
      yaml({
        etcd3: {
          ...{ hosts: addresses, protocol: "https", cacert: ca, cert, key },
          // Otherwise it leaves that one address for those that the members advertise.
          ...(addresses.length === 1 && { use_proxies: true }),
          ...{ username: login?.user, password: login?.password },
        },
      }),
  },
  apisix: {
    place: "Merge this into APISIX's config.yaml",
    usesGateway: true,
    settings: ({ addresses, ca, cert, key, login }) =>
      yaml({
        apisix: { ssl: { ssl_trusted_certificate: ca } },
        deployment: {
          etcd: { host: urlsOf(addresses), ...login, tls: { cert, key, sni: serverName } },
        },
      }),
  },
  prometheus: {
    place: "Merge this into prometheus.yml",
    settings: ({ addresses, ca, cert, key }) =>
      yaml({
        scrape_configs: [
          {
            job_name: "etcd",
            scheme: "https",
            tls_config: { ca_file: ca, cert_file: cert, key_file: key },
            static_configs: [{ targets: addresses }],
          },
        ],
      }),
  },
} satisfies Record<string, Application>;

/** What `--for` takes. */
export type ApplicationName = keyof typeof known;

/** The applications, by name. */
export const applications: Record<ApplicationName, Application> = known;
