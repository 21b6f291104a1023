import { parseTokenUrl } from "../../api/token-url.ts";
import type { ShownToken } from "../../api/token-view.ts";
import { quote } from "../../text/shell.ts";
import {
  etcdCommands,
  etcdFiles,
  flatcarFiles,
  type HostFile,
  type Protocol,
  protocolOf,
} from "./units.ts";

/** The forms that every snippet comes in. */
export const formats = ["Shell", "cloud-init", "Butane", "Flags"] as const;
export type Format = (typeof formats)[number];

/** What the snippets of a token are made from. */
export type SnippetSource = Pick<ShownToken, "url" | "setup">;

/** Text to copy, and what it needs. */
export interface Snippet {
  note: string;
  text: string;
  /** Flags again, as lines for an environment file. */
  variables?: string;
}

/** What runs on the hosts. */
export interface Runner {
  title: string;
  note: string;
  snippets: Record<Format, Snippet>;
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
    ...files.map(({ path, text }) => `  - path: ${path}\n    content: |\n${indent(text, 6)}`),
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
      ({ path, text }) =>
        `    - path: ${path}\n      contents:\n        inline: |\n${indent(text, 10)}`,
    ),
    "systemd:",
    "  units:",
    indent(unit, 4),
  ].join("\n");
}

function agentRunner(service: string, url: string): Runner {
  const download = `curl -fsS ${quote(`${service}/install.sh`)}`;
  const line = `${download} | sh -s -- ${quote(url)}`;
  // In a file, the URL is spared systemd's quoting. Flatcar's /usr is read-only.
  const script = {
    path: "/opt/muster-install.sh",
    text: `#!/bin/bash
set -o pipefail
${download} | sh -s -- --prefix /opt ${quote(url)} --etcd /opt/bin/etcd`,
  };
  const unit = `- name: muster-install.service
  enabled: true
  contents: |
    [Unit]
    Wants=network-online.target
    After=network-online.target
    ConditionPathExists=!/etc/systemd/system/muster-node.service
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
        note: "Run it as root, on a host with systemd, curl and etcd. As user-data it needs a first line of #!/bin/sh.",
        text: line,
      },
      "cloud-init": {
        note: "For an image with systemd, curl and etcd.",
        text: cloudConfig([], [line]),
      },
      Butane: {
        note: "For Flatcar, and untried there. Flatcar has no etcd on the host: add a file that puts one at /opt/bin/etcd.",
        text: butane([script], unit),
      },
      Flags: {
        note: "For a unit of your own, on a host that has `muster` and etcd.",
        text: `muster run ${quote(url)}`,
      },
    },
  };
}

function plainSnippets(
  service: string,
  protocol: Protocol,
  { flags, env }: SnippetSource["setup"]["v2"],
): Runner["snippets"] {
  const files = etcdFiles(service, protocol);
  const flatcar = flatcarFiles(service, protocol);
  const effect =
    "with systemd, curl and etcd. It replaces etcd's unit, and starts a member without TLS in a new data dir.";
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
      note: "For Flatcar, and untried there. Its etcd-member.service runs etcd in Docker, so the host must reach quay.io.",
      text: butane(flatcar.files, unit),
    },
    Flags: {
      note: "For a unit of your own, as flags or as variables. Each node also needs its own name and URLs, and a restart after exit code 1.",
      text: flags,
      variables: env,
    },
  };
}

/** Every snippet of a token, the agent's first. */
export function runnersOf({ url, setup: { v2, v3 } }: SnippetSource): Runner[] {
  const service = parseTokenUrl(url)?.baseUrl ?? url;
  const runners = [
    agentRunner(service, url),
    {
      title: "etcd v2",
      note: "Plain etcd up to 3.6. Given this token, 3.7 would start a cluster of one.",
      snippets: plainSnippets(service, protocolOf({ url }), v2),
    },
  ];
  // YAML cannot hold such a character as it is, and takes some for the end of a line.
  if (!v3 || /[\p{C}\p{Zl}\p{Zp}]/u.test(v3.token)) return runners;
  return [
    ...runners,
    {
      title: "etcd v3",
      note: "Plain etcd 3.6 and later. Given this token, 3.5 would start a cluster of one.",
      snippets: plainSnippets(service, protocolOf(v3), v3),
    },
  ];
}

function isLoopback(url: string): boolean {
  const host = URL.canParse(url) ? new URL(url).hostname : "";
  return /^((.*\.)?localhost\.?|127(\.\d+){3}|0\.0\.0\.0|\[::(1|ffff:7f..:\w+)?\])$/.test(host);
}

/** Why other hosts could not use this token's snippets, if they could not. */
export function loopbackWarning({ url, setup: { v3 } }: SnippetSource): string | undefined {
  const problem = "points at this machine only, so other hosts cannot use it. Start `muster serve`";
  if (isLoopback(url)) return `The URL ${problem} with \`--host\` and a URL that they reach.`;
  if (v3 && isLoopback(v3.endpoint.replace(/^(https:\/\/)?/, "https://")))
    return `The v3 endpoint ${problem} with \`--grpc-host\` and an address that they reach.`;
  return undefined;
}
