import type { LogDetails, LogReport, LogSign } from "../../../etcd/log/report.ts";
import { stepsBefore36 } from "../../../etcd/version-rules.ts";
import { openClusterFix } from "../../../node-config/open-cluster.ts";
import { fullToken } from "../discovery/meanings.ts";
import { explainSrv } from "../discovery/srv.ts";
import { type Meaning, part, withoutStop } from "../meaning.ts";
import { discoveryFault, peerFault, rejectionFault } from "./connections.ts";
import {
  entryPointFault,
  fileFault,
  flagConflict,
  flagFault,
  listenFault,
  unitFault,
  unknownFault,
} from "./details.ts";
import { membersOnlyInDb, returnedMembers, versionFault } from "./versions.ts";

type Explain = (details: LogDetails, line: string, log: LogReport) => Meaning;

const findOddMember =
  "Compare the members with `etcdctl endpoint hashkv --cluster`. Copy the data dir of the one that differs, and replace that member";
const replaceMember =
  "Stop etcd and copy the data dir. If the other members have a quorum, remove this member and add it again on an empty dir. If they have none, keep the dir, which may be the last copy, and restore a snapshot into a new one";

const findStopper =
  "In Kubernetes, look in the kubelet's log for a failed probe, and check that it and the container runtime use the same cgroup driver. Elsewhere, look in the journal for a time-out of systemd's, a script or an operator. Wipe nothing";

/** For each sign: what it means, and what to do. */
export const meanings: Record<LogSign["code"], Explain> = {
  "token-ignored": (_details, _line, { isAlone }) => [
    `etcd found a WAL in its data dir, and so ignored its discovery token${isAlone ? ", and runs as a cluster of one" : ""}`,
    "If the token is new, that is the likely cause: the node stays in its old cluster. On a restart with the same token it is normal",
  ],
  "cluster-id-mismatch": ({ peerId }) => [
    `This node and ${peerId ? `the peer ${peerId}` : "a peer"} belong to different clusters, and reject each other`,
    "Run the doctor on each node's data dir, to see which holds the data, before you wipe any",
  ],
  "previously-registered": () => [
    "This node's id is on the token already, but it has no data dir",
    "Check --data-dir. If the data is lost, remove the member and add it again; if the cluster never formed, use a new token",
  ],
  "duplicate-name": ({ name }) => [
    name
      ? `Two entries on the token have the name "${name}"`
      : "Two entries on the token have one name, or an entry was deleted while this node waited",
    "Give each node its own --name, and use a new token",
  ],
  "cluster-full": () => fullToken,
  "proxy-fallback": () => [
    "This node runs as a proxy, not as a member, although it reports healthy",
    "Move `proxy` out of its data dir, and add it with `etcdctl member add`",
  ],
  "member-and-proxy": () => [
    "Its data dir holds both `member` and `proxy`, so etcd refuses to start",
    "Run the doctor with --data-dir, to see which to move aside",
  ],
  "waiting-for-peers": ({ missing }) => [
    `This node has registered on its token, and waits for ${missing ? `${missing} more` : "the others"}`,
    "",
  ],
  "discovery-refused": discoveryFault,
  "discovery-unreachable": discoveryFault,
  "srv-failed": explainSrv,
  "discovery-flag-removed": () => [
    "etcd 3.7 has no --discovery",
    "Use --discovery-token and --discovery-endpoints",
  ],
  "conflicting-flags": flagConflict,
  "already-bootstrapped": ({ name }) => [
    `The cluster already has this member${part(" ", name)}, but its data dir is empty`,
    "Check that --data-dir is right and mounted. If the data is lost, remove the member and add it again, with --initial-cluster-state existing",
  ],
  "member-removed": () => [
    "This member was removed from its cluster",
    "To bring it back, move its data dir aside and add it again, once the cluster is seen to be healthy",
  ],
  "member-count-unequal": () => [
    "--initial-cluster does not list exactly the current members and this node",
    "Run `etcdctl member add` for this node first, and use the list that it prints",
  ],
  "members-differ": ({ listed }) => [
    `The peer URLs in --initial-cluster are not those of the running cluster${part(", which has ", listed)}`,
    "Use the list that `etcdctl member add` printed, or copy it from `etcdctl member list`",
  ],
  "lost-log": () => ["This member has lost log entries that it had acknowledged", replaceMember],
  "missing-db": () => [
    "This member has a snapshot but not the db that goes with it, which is missing or older",
    replaceMember,
  ],
  "wal-damaged": () => ["This member's WAL is damaged or incomplete", replaceMember],
  "db-damaged": ({ path }) => [`This member's db file${part(" ", path)} is damaged`, replaceMember],
  "address-changed": ({ name, address, listed }) => [
    `The address of ${name} has changed to ${address}, but its etcd cluster still lists ${listed}`,
    "Give the machine its old address again, and pin it with node-ip. Or copy server/db, and then: if this is the only server, run `k3s server --cluster-reset --server=` (or rke2), which keeps the data; if the others have a quorum, delete this node and join it again",
  ],
  "not-a-member": ({ name = "This server", address, listed }) => [
    `${name}${part(" at ", address)} is not a member of its etcd cluster${part(", which has ", listed)}`,
    listed
      ? "If it was renamed or restored from another server, undo that. Otherwise move server/db aside and join it again, but only while the other servers have a quorum"
      : "Most likely its node IP has changed: give it the old address again, and pin that with node-ip. This line is cut off before the addresses, so keep server/db, and give the doctor the output of `journalctl --no-pager`",
  ],
  "name-not-in-cluster": ({ name }) => [
    `This node's name, "${name}", is not in --initial-cluster`,
    "Make --name and this node's entry in --initial-cluster the same",
  ],
  "url-not-in-cluster": ({ name, address, listed }) =>
    name
      ? [
          `--initial-cluster has the name "${name}" more than once, so etcd takes several hosts for one member`,
          "Give each machine a name of its own, in its --name and in every node's --initial-cluster. If they are one machine, put all its URLs in --initial-advertise-peer-urls",
        ]
      : [
          address
            ? `--initial-advertise-peer-urls has ${address}, but this node's entry in --initial-cluster ${listed ? `is ${listed}` : "does not"}`
            : "--initial-advertise-peer-urls differs from this node's entry in --initial-cluster",
          "Give both the same URLs, with the same scheme and port",
        ],
  "url-unresolved": ({ address }) => [
    `The name in the peer URL${part(" ", address)} does not resolve in DNS`,
    "Correct the record or the URL, and check that --initial-advertise-peer-urls is spelt as in --initial-cluster. In Kubernetes, the headless service needs publishNotReadyAddresses",
  ],
  "duplicate-url": ({ listed }) => [
    `Two members have the same peer URL in ${listed}`,
    "Give each node a URL of its own, which the others can reach",
  ],
  "join-failed": () => [
    "This node is to join a running cluster, but none of its peers gave a usable answer",
    "Start the other members, and check their URLs in --initial-cluster. Only a cluster that has never run takes --initial-cluster-state new",
  ],
  "too-many-learners": () => [
    "A node cannot be added, because the cluster has too many learners",
    "Find the learner with `etcdctl member list`. Promote it, or remove it if it never started, and add nodes one at a time",
  ],
  "learners-in-db": () => [
    "etcd finds more learners than it allows. After an upgrade to 3.6 these are members that were promoted under a 3.5 before 3.5.20, which did not store that in its db",
    `Upgrade no other member, and put 3.5 back on this one, whose data is unharmed. ${stepsBefore36}. If \`etcdctl member list\` does show several learners, raise --max-learners instead`,
  ],
  "members-returned": returnedMembers,
  "members-only-in-db": membersOnlyInDb,
  "version-mismatch": versionFault,
  "v2-content": () => [
    "The data dir holds v2 keys, which etcd refuses from 3.6 on, or with --v2-deprecation=write-only",
    "Copy the data dir, and go back to 3.5 with --enable-v2. Save the v2 keys that you need, delete them, and upgrade once `etcdutl check v2store` passes",
  ],
  "unknown-flag": flagFault,
  "bad-setting": ({ flag, reason }) =>
    flag
      ? [
          `etcd refuses its config file, where YAML reads the value of ${flag} as a number or a boolean`,
          "Put that value in quotes",
        ]
      : [
          `etcd refuses its settings: ${withoutStop(reason)}`,
          "Correct that setting. `muster doctor --config FILE` checks the others",
        ],
  "unsupported-architecture": () => [
    "This etcd refuses to run on this machine's architecture",
    "Use a version that supports it (arm64 takes 3.5 or later), or set ETCD_UNSUPPORTED_ARCH to Go's name for it, such as arm64",
  ],
  "cannot-listen": listenFault,
  "file-access": fileFault,
  "disk-full": ({ path }) => [
    `The disk${part(" under ", path)} has no space left`,
    "Free some or enlarge it, and start etcd again. Delete nothing inside the data dir",
  ],
  "slow-disk": () => [
    "The disk took more than a second to sync the WAL, which stalls writes and can cost a leader its place",
    "Give the data dir a faster disk, or one that nothing else writes to",
  ],
  "dir-in-use": ({ path }) => [
    `Another process holds the lock on ${path ?? "the data dir"}`,
    "Stop the other etcd, or give each its own --data-dir",
  ],
  "wal-dir-is-mount": ({ path }) => [
    `The WAL dir${part(" ", path)} is a mount point, and etcd must replace that folder when it makes its WAL`,
    "Set --wal-dir to a folder inside the mount, or mount the volume one level up",
  ],
  "corrupt-alarm": ({ name }) => [
    `A CORRUPT alarm${part(" for the member ", name === "0" ? undefined : name)} says that the members' data differs, so the cluster refuses requests`,
    `${findOddMember}. Only then run \`etcdctl alarm disarm\``,
  ],
  "data-differs": () => [
    "This member's keys differ from a peer's, so etcd's check at the start stops it",
    `Keep its data dir. If the other members agree in \`etcdctl endpoint hashkv --cluster\` and have a quorum, replace this one`,
  ],
  "quota-exceeded": () => [
    "The db has reached its quota, so a NOSPACE alarm makes the cluster refuse writes",
    "Compact and defragment it, or raise --quota-backend-bytes, and then run `muster upkeep disarm --only-nospace`. Agents do that by themselves if the live keys fit. `etcdctl alarm list` shows whether it is still on",
  ],
  "peer-unreachable": peerFault,
  "peer-certificate": peerFault,
  "connection-rejected": rejectionFault,
  "no-leader": () => [
    "This node has found no leader, so it cannot serve",
    "Most members must run and reach each other's peer ports: start them, and wipe nothing",
  ],
  "unit-failed": unitFault,
  "entry-point-failed": entryPointFault,
  stopped: () => [
    "The log ends with etcd being stopped from outside, by a signal",
    `If nobody meant to stop it, find the sender. ${findStopper}`,
  ],
  "stopped-repeatedly": () => [
    "etcd does not crash: something outside stops it by a signal, again and again, soon after it starts",
    findStopper,
  ],
  fatal: unknownFault,
  "agent-status": ({ decision, reason }) => [
    `The agent's last decision is \`${decision}\`: ${withoutStop(reason)}`,
    "",
  ],
  "agent-refused": ({ reason }) => [
    `The agent refuses to start etcd: ${withoutStop(reason)}`,
    /\bsecret\b/.test(reason ?? "")
      ? reason?.includes("would found")
        ? `Before it starts again: ${openClusterFix}`
        : "Correct its MUSTER_SECRET, and start it again. Wipe nothing"
      : "`muster run --dry-run`, with the same flags, prints its verdict and steps",
  ],
  "agent-no-quorum": ({ decision, reason }) => [
    `The agent's etcd is not in touch with a quorum (\`${decision}\`): ${withoutStop(reason)}`,
    reason?.includes("no data and no snapshot")
      ? "`muster status` tells what the other nodes have, and what to do"
      : "Bring the other members back, and check the peer ports. If they are gone for good, see `muster recover`",
  ],
  "agent-unfit": ({ reason }) => [
    `The agent stands by, because ${withoutStop(reason)}`,
    "It joins by itself once that is put right",
  ],
  "agent-crash-loop": ({ reason }) => [
    `The agent's etcd keeps crashing: ${withoutStop(reason?.replace("etcd keeps crashing: ", ""))}`,
    "The agent goes on trying, so it is enough to remove the cause",
  ],
  "agent-change-failing": ({ decision, reason }) => [
    `The agent has not been able to carry out \`${decision}\`: ${withoutStop(reason)}`,
    "It goes on trying. If this lasts, check the cluster with `muster doctor URL`",
  ],
  "agent-old-copy": ({ decision, reason }) => [
    `The agent does not trust this node's data (\`${decision}\`): ${withoutStop(reason)}`,
    "Run the doctor with the token and --data-dir for a verdict",
  ],
  "agent-failed": ({ reason }) => [
    `The agent ended with an error: ${withoutStop(reason)}`,
    "Remove the cause, and start it again",
  ],
};
