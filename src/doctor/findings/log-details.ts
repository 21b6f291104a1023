import { flagOfVariable } from "../../etcd/command-line.ts";
import type { LogDetails, NetworkFault, TlsFault } from "../../etcd/log/report.ts";

// The signs whose cause and fix depend on the details of their line.

/** The cause, in one sentence, and the fix. Neither ends in a full stop. */
export type Meaning = [cause: string, fix: string];

/** A detail with its lead-in, or nothing if the line did not name it. */
export const part = (lead: string, detail: string | undefined): string =>
  detail ? lead + detail : "";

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
  const ifGone = fault in networkFaults ? ". If it is gone for good, remove that member" : "";
  return [`This node cannot reach ${peer}: ${why}`, fix + ifGone];
}

export function rejectionFault({ address, port, fault = "handshake" }: LogDetails): Meaning {
  const [why, fix] = faults[fault];
  return [`A${part(" ", port)} connection${part(" from ", address)} was rejected: ${why}`, fix];
}

export function listenFault({ address, reason = "" }: LogDetails): Meaning {
  const cannot = `etcd cannot listen on ${address}`;
  if (reason.includes("in use"))
    return [
      `${cannot}, which is already in use`,
      "Find the process with `ss -ltnp`: it is often another etcd, such as the one that a package started. Also check that no two listen URLs overlap",
    ];
  if (reason.includes("cannot assign"))
    return [
      `${cannot}, because this machine does not have that address`,
      "Put an address of its own, or 0.0.0.0, in --listen-peer-urls and --listen-client-urls. If this happens only at boot, start etcd after network-online.target",
    ];
  return [`${cannot}: ${reason}`, "Correct --listen-peer-urls or --listen-client-urls"];
}

export function fileFault({
  path = "its files",
  reason = "it cannot be listed, as when permission is denied",
}: LogDetails): Meaning {
  const cannot = `etcd cannot use ${path}`;
  if (reason.startsWith("desired"))
    return [`${cannot}, whose permissions are not 700`, "Run `chmod 700` on it"];
  if (reason.startsWith("read-only"))
    return [`${cannot}: ${reason}`, "Mount it writable, and look in `dmesg` for disk errors"];
  if (reason.startsWith("input"))
    return [
      `${cannot}: ${reason}`,
      "Look in `dmesg` for disk errors, and copy the data dir to a sound disk",
    ];
  if (/directory$/.test(reason))
    return [
      `${cannot}: ${reason}`,
      "Correct the path, or put the file there. In a container, check the mount",
    ];
  return [
    `${cannot}: ${reason}`,
    "Check the path, and give the user that etcd runs as permission for it and its parents, with `chown -R` for a data dir. In a container or under SELinux, check the volume's owner and label",
  ];
}

export function flagFault({ flag = "" }: LogDetails): Meaning {
  const cause = `This version of etcd has no flag --${flag}`;
  if (/^(?:enable-v2|experimental-enable-v2v3|proxy(?:-.+)?)$/.test(flag))
    return [
      `${cause}, which went with the v2 API in 3.6`,
      "Remove the flag. If clients still use v2, stay on 3.5 until they have moved",
    ];
  if (flag.startsWith("experimental-"))
    return [
      cause,
      "etcd 3.7 dropped the experimental flags: look in `etcd --help` for the name without `experimental-`, or for its feature gate",
    ];
  return [cause, "Remove it, or correct its spelling by `etcd --help`"];
}

export function flagConflict({ variable, reason }: LogDetails): Meaning {
  if (!variable && !reason)
    return [
      "Discovery is set together with --initial-cluster, another kind of discovery or the state `existing`",
      "Keep one",
    ];
  const flag = variable && flagOfVariable(variable);
  return [
    `One setting is given both as the variable${part(" ", variable)} and as the flag${part(" --", flag)}, which etcd refuses`,
    "Remove one of them, and keep the value that the node has run with",
  ];
}

export function unitFault({ name = "The unit", ending, step, path, reason }: LogDetails): Meaning {
  switch (ending) {
    case "step":
      return [
        `${name} failed before etcd ran, because systemd could not ${step === "EXEC" ? `execute ${path ?? "its program"} (203/EXEC)` : `set it up${part(" at the step ", step)}`}${part(": ", reason)}`,
        step === "EXEC"
          ? "Check that the path in ExecStart exists, is executable and fits this machine"
          : "Check that its User, Group, WorkingDirectory and EnvironmentFile exist",
      ];
    case "oom":
      return [
        `${name} ran out of memory, and the kernel's OOM killer ended it`,
        "Give the machine more memory, or raise the unit's MemoryMax",
      ];
    case "timeout":
      return [
        `${name} timed out while starting, and systemd stopped it`,
        "etcd is ready only once it has a quorum: start the other members too, or set TimeoutStartSec=0",
      ];
    case "signal":
      return [
        `${name} was killed by SIG${reason}`,
        "Look in `journalctl -k` for an OOM kill, and start it again",
      ];
    default:
      return [
        `${name} failed${part(" with exit code ", reason)}, and this log does not hold etcd's reason`,
        "Give the doctor the whole log of the unit, oldest line first",
      ];
  }
}

export const withoutStop = (text = ""): string => text.replace(/\.$/, "");

export function unknownFault({ ending, reason }: LogDetails, line: string): Meaning {
  // From 3.5 etcd says "discovery failed" of any failed start.
  const words = withoutStop(line.replace(/^discovery failed: /, ""));
  const caution = "Copy the data dir before you change anything in it";
  if (!ending)
    return [
      `The last start ended with: ${words}`,
      `The doctor does not know this failure. ${caution}`,
    ];
  return [
    `etcd exited${part(" with code ", reason)}, and its last line was: ${words}`,
    `If that is not the reason, look in the whole journal for a panic, which can be filed apart from the unit. ${caution}`,
  ];
}
