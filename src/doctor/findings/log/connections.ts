import type { NetworkFault, TlsFault } from "../../../etcd/connection-faults.ts";
import type { LogDetails, LogReport } from "../../../etcd/log/report.ts";
import { isAtLeast } from "../../../etcd/version.ts";
import { sh } from "../../../text/shell.ts";
import { explainDiscovery } from "../discovery/meanings.ts";
import { type Meaning, part } from "../meaning.ts";

// The signs of connections that failed.

const networkFaults: Record<NetworkFault, Meaning> = {
  dns: [
    "its name does not resolve in DNS",
    "Correct the DNS record or /etc/hosts, or the member's peer URL",
  ],
  refused: [
    "the connection is refused",
    "Start etcd there, and check that its --listen-peer-urls has that address and port",
  ],
  "no-route": [
    "there is no route to it",
    "Check that the machine is up and still has that address, and that no firewall rejects the peer port",
  ],
  timeout: [
    "the connection times out",
    "Check that the machine is up, and that routing and firewalls let the peer port through",
  ],
  silent: [
    "it does not answer in time",
    "Check that its name resolves, that the machine is up, and that firewalls let the peer port through",
  ],
  closed: [
    "the connection breaks off",
    "Read that node's log. If its etcd runs, check that both sides use the same of http and https, and that it accepts this node's certificate",
  ],
};

const tlsFaults: Record<TlsFault, Meaning> = {
  "no-san": [
    "its certificate has no SAN for that address",
    "Issue that certificate again, with the address among its subject alternative names",
  ],
  "unknown-authority": [
    "its certificate is signed by an unknown authority",
    "Sign all certificates with one CA, or add that one to this node's trusted CA file",
  ],
  expired: [
    "its certificate has expired or is not valid yet",
    "Renew the certificate, and check the clocks of both machines",
  ],
  "key-usage": [
    "its certificate has the wrong key usage",
    "Issue it again with both serverAuth and clientAuth: etcd uses its certificates in both roles",
  ],
  "no-certificate": [
    "it shows no TLS certificate",
    "Give it a certificate and key from the CA that this node trusts",
  ],
  scheme: [
    "one side speaks plain http, and the other https (TLS)",
    "Use one scheme in the listen URLs, the advertised URLs and the member list",
  ],
  distrusted: [
    "it refuses this node's TLS certificate",
    "Its own log says why. Check this node's certificate for its CA, dates, SANs and key usage",
  ],
  handshake: ["the TLS handshake fails", "Compare the certificates and TLS flags of both sides"],
};

const faults = { ...networkFaults, ...tlsFaults };

export function peerFault({ address, peerId, fault = "closed" }: LogDetails): Meaning {
  const [why, fix] = faults[fault];
  const peer =
    peerId || address ? `the peer${part(" ", peerId)}${part(" at ", address)}` : "a peer";
  const ifGone =
    fault in networkFaults
      ? ". If it is gone for good, remove that member. If most are, see `muster recover`, or without agents `muster plan restore`"
      : "";
  return [`This node cannot reach ${peer}: ${why}`, fix + ifGone];
}

function skipFlagOf(version: string | null): string {
  const flag = "peer-skip-client-san-verification";
  if (version === null) return `--experimental-${flag} (from etcd 3.6, --${flag})`;
  return isAtLeast(version, 6) ? `--${flag}` : `--experimental-${flag}`;
}

/** etcd wants a peer's certificate to name the address that its connection comes from. */
function sourceFault(
  { address = "", source, listed }: LogDetails,
  version: string | null,
): Meaning {
  const rejected = `A peer connection${part(" from ", address)} was rejected`;
  const reissue = "issue that peer's certificate again, with the address among its SANs";
  const skip = `set ${skipFlagOf(version)} on every member, which still checks the CA`;
  if (source === "copied")
    return [
      `${rejected}: its certificate is that of the member at ${listed}, as when certificates are copied between nodes`,
      "Issue each node its own peer and server certificates, with its own name and address among the SANs",
    ];
  if (source === "member")
    return [
      `${rejected}: that is a member's address, and its certificate has no SAN for it`,
      `The certificate is outdated or another node's: ${reissue}`,
    ];
  if (source === "elsewhere")
    return [
      `${rejected}: that source address is no member's and not in the certificate, as when NAT or a proxy lies between the peers`,
      `Let the peers reach each other directly, or ${skip}. If a member has moved to that address instead, update its peer URL and its certificate`,
    ];
  if (source === "unresolved")
    return [
      `${rejected}: no DNS name in the peer's certificate resolves to that source address`,
      `If it is the peer's own address, correct DNS (a wildcard name needs a reverse record), or ${reissue}. If it is that of NAT or a proxy, ${skip}`,
    ];
  return [
    `${rejected}: that source address is not in the peer's certificate${part(", which is for ", listed)}, so it was copied from another node, NAT or a proxy lies between them, or the certificate is outdated`,
    `If ${address || "that"} is the peer's own address, ${reissue}. If not, ${skip}`,
  ];
}

export function rejectionFault(details: LogDetails, _line: string, log: LogReport): Meaning {
  const { address, port, fault = "handshake" } = details;
  if (fault === "no-san") return sourceFault(details, log.version);
  const [why, fix] = faults[fault];
  return [`A${part(" ", port)} connection${part(" from ", address)} was rejected: ${why}`, fix];
}

export function discoveryFault(details: LogDetails, _line: string, log: LogReport): Meaning {
  const { discoveryFault: fault, protocol, reason } = details;
  const address = details.address ?? log.discovery ?? undefined;
  const [cause, fix] = explainDiscovery({ fault, address, isV3: protocol === "v3", reason });
  // The doctor sees the answer itself, which etcd does not log. A URL whose password is hidden would fail.
  const url = log.discovery?.includes("***") ? null : log.discovery;
  const isUnclear = fault === undefined || fault === "not-v2" || fault === "redirect";
  return [cause, fix, url && isUnclear ? sh`muster doctor ${url}` : undefined];
}
