import { knownEtcdRelease } from "../../api/install-line.ts";
import { type Discovery, discoverySettings, variableOf } from "../../etcd/command-line.ts";
import { environmentLine, quote } from "../../text/shell.ts";

/** A file that a snippet puts on the host. */
export interface HostFile {
  path: string;
  text: string;
  /** Only root may read it. */
  isPrivate?: boolean;
}

/** The paths of a host's certificate files. */
export interface Certificates {
  ca: string;
  cert: string;
  key: string;
}

/** Who may use plain etcd's ports: holders of a certificate, or anyone. */
export type Ports = Certificates | "open";

/** etcd's settings for mutual TLS on both ports. */
export function tlsSettings(ports: Ports): Record<string, string> {
  if (ports === "open") return {};
  const sideOf = (prefix: string): Record<string, string> => ({
    [`${prefix}cert-file`]: ports.cert,
    [`${prefix}key-file`]: ports.key,
    [`${prefix}trusted-ca-file`]: ports.ca,
    [`${prefix}client-cert-auth`]: "true",
  });
  return { ...sideOf(""), ...sideOf("peer-") };
}

/** Settings by the names of their variables. */
export function variablesOf(settings: Record<string, string>): Record<string, string> {
  return Object.fromEntries(
    Object.entries(settings).map(([flag, value]) => [variableOf(flag), value]),
  );
}

/** The variables of one discovery protocol, and the etcd versions that would ignore them. */
export interface Protocol {
  variables: Record<string, string>;
  /** A pattern of the shell's `case`. */
  wrongVersions: string;
  rightForm: string;
}

const folder = "/etc/etcd-cluster";

/** The protocol by which a node reaches this service. */
export function protocolOf(discovery: Discovery): Protocol {
  const variables = variablesOf(discoverySettings(discovery));
  return "url" in discovery
    ? { variables, wrongVersions: "3.[7-9].* | 3.[1-9][0-9].* | [4-9].*", rightForm: "etcd v3" }
    : { variables, wrongVersions: "2.* | 3.[0-5].*", rightForm: "etcd v2" };
}

/** The lines of an environment file. */
export function environmentLines(variables: Record<string, string>): string[] {
  return Object.entries(variables).map(([name, value]) => environmentLine(name, value));
}

function settingsFile(variables: Record<string, string>, ports: Ports): HostFile {
  const lines = environmentLines({ ...variables, ...variablesOf(tlsSettings(ports)) });
  return { path: `${folder}/cluster.env`, text: lines.join("\n") };
}

/** Runs before each start. `version` is shell code that gives etcd's version. */
function prepareScript(
  service: string,
  protocol: Protocol,
  ports: Ports,
  version: string,
): HostFile {
  const scheme = ports === "open" ? "http" : "https";
  const [tokenVariable] = Object.keys(protocol.variables);
  return {
    path: `${folder}/prepare.sh`,
    text: `#!/bin/sh
set -e
fail() { echo "$1" >&2; exit 1; }
if [ -n "$${tokenVariable}" ] && [ ! -d "\${ETCD_WAL_DIR:-$ETCD_DATA_DIR/member/wal}" ]; then
  version=${version}
  case $version in ${protocol.wrongVersions})
    fail "etcd $version would ignore this token and start alone: use the '${protocol.rightForm}' snippet" ;;
  esac
fi
# The address is the one on the route to the service. It stays while the host has it.
if [ -n "$HOST_ADDRESS" ] && ip -o address show to "$HOST_ADDRESS" | grep -q .; then exit; fi
address=$(curl -gsS -m 10 -o /dev/null -w '%{local_ip}' ${quote(`${service}/health`)}) ||
  { [ -n "$HOST_ADDRESS" ] && exit; fail "cannot learn this host's address without the service"; }
case $address in
  127.* | ::1) fail "the service is reached over loopback, which gives no address for other hosts" ;;
  *:*) host="[$address]" ;;
  *) host=$address ;;
esac
cat > ${folder}/host.new <<END
HOST_ADDRESS=$address
ETCD_NAME=$(uname -n)
ETCD_INITIAL_ADVERTISE_PEER_URLS=${scheme}://$host:2380
ETCD_LISTEN_PEER_URLS=${scheme}://$host:2380
ETCD_ADVERTISE_CLIENT_URLS=${scheme}://$host:2379
ETCD_LISTEN_CLIENT_URLS=${scheme}://$host:2379,${scheme}://127.0.0.1:2379
END
mv ${folder}/host.new ${folder}/host.env`,
  };
}

// Later files win, so cluster.env can replace what the host has learnt.
const serviceLines = `EnvironmentFile=-${folder}/host.env
EnvironmentFile=${folder}/cluster.env
ExecStartPre=+/bin/sh ${folder}/prepare.sh
Restart=always
RestartSec=5
TimeoutStartSec=0`;

/** A whole unit, as etcd's own releases come with none. It takes the place of a packaged one. */
export function etcdFiles(service: string, protocol: Protocol, ports: Ports): HostFile[] {
  return [
    // Debian's package has already started a cluster of one in /var/lib/etcd/default.
    settingsFile({ ...protocol.variables, ETCD_DATA_DIR: "/var/lib/etcd/cluster.etcd" }, ports),
    prepareScript(service, protocol, ports, "$(etcd --version | sed -n 's/^etcd Version: //p')"),
    {
      path: "/etc/systemd/system/etcd.service",
      text: `[Unit]
Description=etcd
Wants=network-online.target
After=network-online.target
[Service]
Type=notify
User=etcd
StateDirectory=etcd
StateDirectoryMode=0700
LimitNOFILE=65536
EnvironmentFile=-/etc/default/etcd
${serviceLines}
ExecStart=/usr/bin/env etcd
[Install]
WantedBy=multi-user.target`,
    },
  ];
}

/** What starts the unit of `etcdFiles`. It does not wait, as the other hosts may come later. */
export const etcdCommands: string[] = [
  "id etcd > /dev/null 2>&1 || useradd --system --home-dir /var/lib/etcd etcd",
  // An earlier snippet's http:// URLs would keep the ports open, whatever certificates etcd has.
  `rm -f ${folder}/host.env`,
  "systemctl daemon-reload",
  "systemctl enable etcd",
  "systemctl restart --no-block etcd",
];

/** The files and the drop-in for Flatcar's `etcd-member.service`, which runs etcd in a container. */
export function flatcarFiles(
  service: string,
  protocol: Protocol,
  ports: Ports,
): { files: HostFile[]; dropIn: string } {
  // Flatcar's own choice of image is 3.5, which has no v3 discovery.
  const image = "ETCD_DISCOVERY_TOKEN" in protocol.variables && {
    ETCD_IMAGE_TAG: `v${knownEtcdRelease}`,
  };
  return {
    files: [
      settingsFile({ ...protocol.variables, ...image }, ports),
      prepareScript(service, protocol, ports, `\${ETCD_IMAGE_TAG#v}`),
    ],
    dropIn: `[Service]\n${serviceLines}`,
  };
}
