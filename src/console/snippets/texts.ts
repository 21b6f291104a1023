import { type Admission, etcdVersionFlag, installLine } from "../../api/install-line.ts";
import { parseTokenUrl } from "../../api/token-url.ts";
import type { ShownToken } from "../../api/token-view.ts";
import { usualAgentUnit } from "../../etcd/agent-unit.ts";
import { isLocalWebUrl } from "../../etcd/urls.ts";
import { secretVariables } from "../../secret/secret.ts";
import { quote, sh } from "../../text/shell.ts";
import {
  type Certificates,
  environmentLines,
  etcdCommands,
  etcdFiles,
  flatcarFiles,
  type HostFile,
  type Ports,
  type Protocol,
  protocolOf,
  tlsSettings,
  variablesOf,
} from "./units.ts";

/** The forms that every snippet comes in. */
export const formats = ["Shell", "cloud-init", "Butane", "Flags"] as const;
export type Format = (typeof formats)[number];

/** What the snippets of a token are made from. */
export type SnippetSource = Pick<ShownToken, "url" | "setup"> & { admission: Admission };

/** Text to copy, and what it needs. */
export interface Snippet {
  note: string;
  text: string;
  /** Lines for an environment file. */
  variables?: string;
}

/** What runs on the hosts. */
export interface Runner {
  title: string;
  note: string;
  /** Plain etcd has none until its ports are chosen. */
  snippets: Record<Format, Snippet> | undefined;
}

// YAML cannot hold such a character as it is, and takes some for the end of a line.
const unfitForYaml = /[\p{C}\p{Zl}\p{Zp}]/u;

/** Whether a snippet can name these files. With an empty path, etcd would leave a check out. */
export function arePathsUsable(paths: Certificates): boolean {
  return Object.values(paths).every((path) => /^\/.*[^/]$/.test(path) && !unfitForYaml.test(path));
}

function indent(text: string, spaces: number): string {
  return text.replace(/^/gm, " ".repeat(spaces));
}

function shellScript(files: HostFile[], commands: string[]): string {
  const folders = new Set(files.map(({ path }) => path.replace(/\/[^/]*$/, "")));
  return [
    "#!/bin/sh",
    "set -e",
    `mkdir -p ${[...folders].join(" ")}`,
    ...files.map(({ path, text }) => `cat > ${path} <<'EOF'\n${text}\nEOF`),
    ...commands,
  ].join("\n");
}

function cloudConfig(files: HostFile[], commands: string[]): string {
  return [
    "#cloud-config",
    ...(files.length > 0 ? ["write_files:"] : []),
    ...files.map(
      ({ path, text, isPrivate }) =>
        `  - path: ${path}\n${isPrivate ? '    permissions: "0600"\n' : ""}    content: |\n${indent(text, 6)}`,
    ),
    "runcmd:",
    "  - |",
    indent(commands.join("\n"), 4),
  ].join("\n");
}

/** `unit` is the YAML of one entry of `systemd.units`. */
function butane(files: HostFile[], unit: string): string {
  return [
    "variant: flatcar",
    "version: 1.0.0",
    "storage:",
    "  files:",
    ...files.map(
      ({ path, text, isPrivate }) =>
        `    - path: ${path}\n${isPrivate ? "      mode: 0600\n" : ""}      contents:\n        inline: |\n${indent(text, 10)}`,
    ),
    "systemd:",
    "  units:",
    indent(unit, 4),
  ].join("\n");
}

/** Stands in a file for a secret that is not at hand. It is no secret, so `muster` refuses it. */
const placeholder = "PUT-THE-SECRET-HERE";

// cloud-init makes a file before it sets the mode, and only root enters this folder.
const secretPath = "/root/muster-secret";

function agentRunner(service: string, url: string, admission: Admission): Runner {
  const { secret, flags = [] } = admission;
  const etcdFlag = etcdVersionFlag(admission.etcdRelease);
  const withoutEtcd = `If it has no etcd, add ${etcdFlag} after the URL, which installs that release.`;
  const isMissing = typeof secret === "object";
  const secretText = isMissing ? placeholder : secret;
  const secretFiles = secretText ? [{ path: secretPath, text: secretText, isPrivate: true }] : [];
  // Given the file itself, the unit would have to run as root to read it.
  const fromFile = secret && sh`"$(cat ${secretPath})"`;
  const fillIn = isMissing ? `Replace ${placeholder} first. ` : "";
  const exposure = secret ? " Whoever can read the user-data has the secret." : "";
  const shell = fromFile ? sh`${secretVariables.text}=${fromFile} sh` : sh`sh`;
  const onFlatcar = sh`curl -fsS ${`${service}/install.sh`} | ${shell} -s -- --prefix /opt ${[url, flags]} --etcd /opt/bin/etcd`;
  // In a file, the URL is spared systemd's quoting. Flatcar's /usr is read-only.
  const script = {
    path: "/opt/muster-install.sh",
    text: ["#!/bin/bash", "set -o pipefail", onFlatcar.code].join("\n"),
  };
  const unit = `- name: muster-install.service
  enabled: true
  contents: |
    [Unit]
    Wants=network-online.target
    After=network-online.target
    ConditionPathExists=!/etc/systemd/system/${usualAgentUnit}.service
    [Service]
    Type=oneshot
    ExecStart=/bin/bash ${script.path}
    Restart=on-failure
    RestartSec=5
    [Install]
    WantedBy=multi-user.target`;
  return {
    title: "Agent",
    note: "The same on every host, for the cluster's whole life: it founds, joins, stands by and heals. For etcd 3.4 to 3.7.",
    snippets: {
      Shell: {
        note: `${isMissing ? `Set ${secretVariables.text} first. ` : ""}Run it as root, on a host with systemd and curl. ${withoutEtcd} As user-data it needs a first line of #!/bin/sh.`,
        text: installLine(url, secret, flags),
      },
      "cloud-init": {
        note: `${fillIn}For an image with systemd and curl. ${withoutEtcd}${exposure}`,
        // All of runcmd is one script, in which an earlier entry may have begun to log commands.
        text: cloudConfig(secretFiles, ["set +x", installLine(url, fromFile, flags)]),
      },
      Butane: {
        note: `${fillIn}For Flatcar, and untried there. Flatcar has no etcd on the host: put ${etcdFlag} in place of --etcd /opt/bin/etcd, or add a file that puts one there.${exposure}`,
        text: butane([...secretFiles, script], unit),
      },
      Flags: {
        note: `${fillIn}For a unit of your own, on a host that has \`muster\` and etcd.${secret ? " Put the variable into an EnvironmentFile of mode 0600, as anyone can read a unit." : ""}`,
        text: sh`muster run ${[url, flags]}`.code,
        ...(secretText && { variables: `${secretVariables.text}=${secretText}` }),
      },
    },
  };
}

function plainSnippets(
  service: string,
  protocol: Protocol,
  { flags, env }: SnippetSource["setup"]["v2"],
  ports: Ports,
): Runner["snippets"] {
  const files = etcdFiles(service, protocol, ports);
  const flatcar = flatcarFiles(service, protocol, ports);
  const tls = tlsSettings(ports);
  const isOpen = ports === "open";
  const effect = `with systemd, curl and etcd. It replaces etcd's unit, and starts a member ${isOpen ? "without" : "with mutual"} TLS in a new data dir.`;
  const unit = `- name: etcd-member.service
  enabled: true
  dropins:
    - name: 20-discovery.conf
      contents: |
${indent(flatcar.dropIn, 8)}`;
  return {
    Shell: {
      note: `Run it as root, on each new host ${effect}`,
      text: shellScript(files, etcdCommands),
    },
    "cloud-init": { note: `For an image ${effect}`, text: cloudConfig(files, etcdCommands) },
    Butane: {
      note: `For Flatcar, and untried there. Its etcd-member.service runs etcd in Docker, so the host must reach quay.io.${isOpen ? "" : " The three files must be in /etc/ssl/certs, which the container sees."}`,
      text: butane(flatcar.files, unit),
    },
    Flags: {
      note: `For a unit of your own, as flags or as variables. Each node also needs its own name and URLs, and a restart after exit code 1.${isOpen ? "" : " Every URL must be https://, as etcd serves an http:// one to anyone."}`,
      text: [
        flags,
        ...Object.entries(tls).map(([flag, value]) => `--${flag}=${quote(value)}`),
      ].join(" "),
      variables: [env, ...environmentLines(variablesOf(tls))].join("\n"),
    },
  };
}

/** Every snippet of a token, the agent's first. `ports` are plain etcd's. */
export function runnersOf(
  { url, setup: { v2, v3 }, admission }: SnippetSource,
  ports: Ports | undefined,
): Runner[] {
  const service = parseTokenUrl(url)?.baseUrl ?? url;
  const runners = [
    agentRunner(service, url, admission),
    {
      title: "etcd v2",
      note: "Plain etcd up to 3.6. Given this token, 3.7 would start a cluster of one.",
      snippets: ports && plainSnippets(service, protocolOf({ url }), v2, ports),
    },
  ];
  if (!v3 || unfitForYaml.test(v3.token)) return runners;
  return [
    ...runners,
    {
      title: "etcd v3",
      note: "Plain etcd 3.6 and later. Given this token, 3.5 would start a cluster of one.",
      snippets: ports && plainSnippets(service, protocolOf(v3), v3, ports),
    },
  ];
}

/** Why other hosts could not use this token's snippets, if they could not. */
export function loopbackWarning({ url, setup: { v3 } }: SnippetSource): string | undefined {
  const problem = "points at this machine only, so other hosts cannot use it. Start `muster serve`";
  if (isLocalWebUrl(url)) return `The URL ${problem} with \`--host\` and a URL that they reach.`;
  if (v3 && isLocalWebUrl(v3.endpoint.replace(/^(https:\/\/)?/, "https://")))
    return `The v3 endpoint ${problem} with \`--grpc-host\` and an address that they reach.`;
  return undefined;
}
