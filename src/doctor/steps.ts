import { relative } from "node:path";
import type { ConfigKind } from "../etcd/config/node-config.ts";
import { deriveMemberId } from "../etcd/ids.ts";
import type { LiveCluster } from "../etcd/live/survey.ts";
import { formatPeers, type Peer } from "../etcd/peer.ts";
import { etcdctl, etcdctlFor, idAt, isAtLeast, memberAdd, retried } from "./etcdctl.ts";
import type { Evidence, Subject } from "./evidence.ts";
import type { Step } from "./report.ts";
import { type Code, sh, variable, type Word } from "./shell.ts";
import { configuredPeerUrls, selfIn } from "./subjects.ts";

/** What the steps for one node are filled in from. */
export interface Case {
  subject: Subject;
  evidence: Evidence;
  cluster: LiveCluster | undefined;
}

/** A step, with its command if it has one. */
export function step(text: string, command?: Code): Step {
  return { text, command: command?.code ?? null };
}

function dataDirOf({ dir }: Subject): Word {
  return dir?.path ?? variable("DATA_DIR");
}

/** The WAL dir, if it is not in its usual place. */
function separateWalOf({ dir }: Subject): string | undefined {
  return dir && !["member/wal", "wal"].includes(relative(dir.path, dir.walDir))
    ? dir.walDir
    : undefined;
}

function unitOf({ config }: Subject): Word {
  return config?.unit ?? { code: `"\${UNIT:-etcd}"` };
}

function service(subject: Subject, verb: "stop" | "start" | "restart"): Code | undefined {
  const kind = subject.config?.discoverySource?.kind;
  return kind === "compose" || kind === "pod"
    ? undefined
    : sh`systemctl ${verb} ${unitOf(subject)}`;
}

/** A unit that requires etcd starts it again, so those go first. */
export function stopSteps(subject: Subject): Step[] {
  return [
    step(
      `Stop the services that depend on etcd, such as kube-apiserver, flanneld, fleet and locksmithd, or they will start it again. This lists them.${subject.config?.unit ? "" : " If etcd's unit has another name, such as etcd2 or etcd-member, set UNIT first."}`,
      service(subject, "stop") && sh`systemctl list-dependencies --reverse ${unitOf(subject)}`,
    ),
    step("Stop etcd.", service(subject, "stop")),
  ];
}

/** The db alone lags the WAL, so the whole dir is the backup. */
export function backupStep(subject: Subject): Step {
  const { dir } = subject;
  const paths = [
    dir?.exists === false ? [] : dataDirOf(subject),
    separateWalOf(subject) ?? (dir ? [] : { code: `\${WAL_DIR:+"$WAL_DIR"}` }),
  ];
  return step(
    "Back up the whole data dir and any WAL dir, and copy the archive off the machine.",
    sh`(umask 077 && tar -czhf "$HOME/etcd-${dir?.wal?.memberId ?? sh`$(uname -n)`}-$(date +%Y%m%dT%H%M%S).tar.gz" ${paths})`,
  );
}

/** Where only check.sh has looked, the machine has no Node, so plain commands do what `muster wipe` does. */
export function wipeStep(subject: Subject): Step {
  const text = "Move the data aside. Nothing is deleted.";
  if (subject.kind !== null && !subject.dir) {
    return step(
      text,
      sh`(d=${variable("DATA_DIR")} t=muster-wiped-$(date -u +%Y%m%dT%H%M%SZ); set -e; [ ! -e "$d/member/snap/db" ] || flock -n "$d/member/snap/db" true || { echo etcd is still running >&2; exit 1; }; mkdir -m 700 "$d/$t"; for p in member proxy; do [ ! -e "$d/$p" ] || mv "$d/$p" "$d/$t/"; done; [ -z "$WAL_DIR" ] || mv "$WAL_DIR" "$WAL_DIR.$t"; echo "To undo, move the contents of $d/$t back, and any WAL dir from its name with .$t")`,
    );
  }
  const wal = separateWalOf(subject);
  return step(
    subject.dir
      ? text
      : `${text} Set DATA_DIR to etcd's --data-dir, and WAL_DIR if it has a --wal-dir.`,
    sh`muster wipe ${["--data-dir", dataDirOf(subject), subject.dir ? (wal ? ["--wal-dir", wal] : []) : { code: `\${WAL_DIR:+--wal-dir "$WAL_DIR"}` }, "--yes"]}`,
  );
}

const storedIn: Partial<Record<ConfigKind, string>> = {
  butane: "Ignition runs at first boot only, so change the unit on the machine too.",
  ignition: "Ignition runs at first boot only, so change the unit on the machine too.",
  "container-linux-config":
    "Ignition runs at first boot only, so change the unit on the machine too.",
};

/** Has a wiped node register on the token. */
export function registerSteps({ subject, evidence: { token } }: Case): Step[] {
  const source = subject.config?.discoverySource;
  const where =
    (source && storedIn[source.kind]) ??
    "A generated drop-in does not survive a reboot: with cloud-init change the user-data, which on CoreOS is /var/lib/coreos-install/user_data.";
  const [seed = "the new token", v3Token] = token?.seeds ?? [];
  const spelling = v3Token ? `${seed} (in v3 discovery, ${v3Token})` : seed;
  // Messages from the old leader wait in a registered node's socket, and carry ids that it accepts.
  const wasReset = token?.view?.lineage.some(
    (life) => life.token === token.view?.token && life.completedAt,
  );
  return [
    ...(wasReset
      ? [
          step(
            "Go on only when etcd is stopped on every node of the old cluster. After a reset, one that still runs can crash or corrupt the new nodes.",
          ),
        ]
      : []),
    step(
      `Make sure that the node has exactly ${spelling}, where its token is stored${source ? ` (${source.path})` : ""}. ${where}`,
    ),
    step(
      "Start etcd. It waits until the token is full; then start the services that depend on it.",
      service(subject, "start") &&
        sh`systemctl daemon-reload && systemctl --no-block start ${unitOf(subject)}`,
    ),
  ];
}

/** Adds a node with an empty dir to a running cluster, in place of whatever member it was before. */
export function joinSteps({ subject, evidence, cluster }: Case): Step[] {
  const name = subject.config?.name ?? subject.name;
  const peerUrls =
    configuredPeerUrls(subject) ??
    selfIn(subject.members, subject)?.peerUrls ??
    cluster?.members.find((member) => member.name === name)?.peerUrls;
  const earlier = cluster?.members.find(
    (member) =>
      member.id === subject.memberId || member.peerUrls.some((url) => peerUrls?.includes(url)),
  );
  const control = etcdctlFor(cluster, evidence.etcdctlFlags, earlier?.id);
  const hasLearners = isAtLeast(cluster?.nodes[0]?.version, 4);
  const urls: Word = peerUrls?.join(",") ?? variable("PEER_URL");
  const others = cluster?.members.filter((member) => member !== earlier);
  const initialCluster =
    others && name && peerUrls
      ? formatPeers([...others, { name, peerUrls }])
      : "(as `member add` printed it)";
  const removal = earlier
    ? [
        step(
          "Remove its old membership: a member that lost its log must never come back under the same id.",
          retried(sh`${control} member remove ${earlier.id}`),
        ),
      ]
    : [];
  return [
    ...(cluster
      ? removal
      : [
          step(
            "Set ENDPOINTS to a running member's client URL. If this lists the node, remove it with `member remove ID`.",
            sh`${control} member list`,
          ),
        ]),
    step(
      "Add it as a new member.",
      retried(memberAdd(control, name ?? variable("NAME"), urls, hasLearners)),
    ),
    step(
      `In its settings, replace the discovery ones with --initial-cluster-state existing and --initial-cluster ${initialCluster}, then start etcd.`,
      service(subject, "start"),
    ),
    ...(hasLearners
      ? [
          step(
            "Promote it once it has caught up.",
            retried(sh`${control} member promote ${idAt(control, peerUrls?.[0] ?? urls)}`),
          ),
        ]
      : []),
  ];
}

/** Tells a cluster that has quorum of a member's new address. */
export function updateSteps(
  { subject, evidence, cluster }: Case,
  peerUrls: readonly string[] | undefined,
): Step[] {
  const control = etcdctlFor(cluster, evidence.etcdctlFlags);
  return [
    step(
      "Tell the cluster the new address. Do one member at a time.",
      sh`${control} member update ${subject.memberId ?? variable("MEMBER_ID")} --peer-urls=${peerUrls?.join(",") ?? variable("PEER_URL")}`,
    ),
    step(
      "Restart etcd with the new listen and advertise URLs, and wait until it is healthy.",
      service(subject, "restart"),
    ),
  ];
}

/**
 * Rebuilds a cluster without quorum around this node. The forced start can drop a log entry whose
 * effect stays in the db, so it also takes a snapshot: joiners then get the db, not the log.
 */
export function rebuildSteps(
  { subject, evidence }: Case,
  peerUrls: readonly string[] | undefined,
): Step[] {
  const urls = peerUrls?.join(",") ?? variable("PEER_URL");
  const wal = separateWalOf(subject);
  // On loopback, so that no client writes to the cluster before it is whole.
  const [client, peer] = ["http://127.0.0.1:23790", "http://127.0.0.1:23800"];
  const control = etcdctl([client], [], subject.dir?.clusterVersion);
  const flags: Word = [
    [
      "--name",
      subject.name ?? variable("NAME"),
      "--data-dir",
      dataDirOf(subject),
      wal ? ["--wal-dir", wal] : [],
    ],
    ["--listen-client-urls", client, "--advertise-client-urls", client, "--listen-peer-urls", peer],
  ];
  const position = subject.dir?.wal
    ? ` This one's log ends at term ${subject.dir.wal.lastTerm}, index ${subject.dir.wal.lastIndex}.`
    : "";
  const credentials = evidence.etcdctlFlags.filter((flag) => flag.startsWith("--user"));
  return [
    step(
      "If the old addresses can come back for a moment, do that and use `member update` instead: only that keeps every acknowledged write.",
    ),
    step(
      `Otherwise stop etcd on every member and keep it stopped. Do the rest on one voter only, the one with the highest term and then index.${position}`,
      service(subject, "stop"),
    ),
    backupStep(subject),
    step(
      "As the user that owns the data dir, make it a cluster of one and record its new address.",
      sh`(etcd ${flags} --force-new-cluster --snapshot-count 1 & p=$!; ${retried(sh`${[control, credentials]} member update ${subject.memberId ?? variable("MEMBER_ID")} --peer-urls=${urls}`)}; s=$?; sleep 1; kill $p; wait $p; exit $s)`,
    ),
    step("Start etcd as usual, without --force-new-cluster.", service(subject, "start")),
    step(
      "Run the doctor on each other node, with --endpoints set to this one. It prints how to wipe and add that node.",
    ),
  ];
}

/** A restored node has a WAL, and so never registers by itself. */
export function enrolStep(url: string, peer: Peer): Step {
  const entry = `${url.replace(/\/+$/, "")}/${deriveMemberId(peer.peerUrls, url)}`;
  return step(
    `Register ${peer.name} on the token, so that the token knows the restored cluster.`,
    sh`curl -fsS -X PUT ${entry} --data-urlencode ${`value=${formatPeers([peer])}`}`,
  );
}

/** Carries the v3 keys into a cluster whose ids derive from the new token. */
export function carrySteps({ subject, evidence: { token, etcdctlFlags }, cluster }: Case): Step[] {
  const seed = token?.seeds[0] ?? variable("URL");
  const self = selfIn(subject.members, subject);
  const version = subject.dir?.clusterVersion ?? cluster?.nodes[0]?.version;
  const source = cluster?.clusterId === subject.clusterId ? cluster.nodes[0] : undefined;
  const peerUrls = configuredPeerUrls(subject) ?? self?.peerUrls;
  const isMoved =
    configuredPeerUrls(subject)?.join() !== self?.peerUrls.join() &&
    configuredPeerUrls(subject) !== undefined;
  const flags: Word = [
    [
      "--name",
      subject.name ?? variable("NAME"),
      "--data-dir",
      sh`${dataDirOf(subject)}/restored`,
      "--initial-cluster-token",
      seed,
    ],
    ["--initial-cluster", self && !isMoved ? formatPeers(subject.members) : variable("NEW_PEERS")],
    ["--initial-advertise-peer-urls", peerUrls?.join(",") ?? variable("PEER_URL")],
  ];
  const tool = isAtLeast(version, 5) ? sh`etcdutl` : sh`ETCDCTL_API=3 etcdctl`;
  const wal = separateWalOf(subject);
  const placeWal = wal
    ? sh` && mkdir -p ${wal} && mv ${dataDirOf(subject)}/member/wal/* ${wal} && rmdir ${dataDirOf(subject)}/member/wal`
    : [];
  return [
    source
      ? step(
          "Stop the clients, take one snapshot, and copy it to every node.",
          sh`${etcdctl([source.url], etcdctlFlags, version)} snapshot save snapshot.db`,
        )
      : step(
          "From one cleanly stopped node, copy the db to every node. After a crash it lacks the last writes.",
          sh`cp ${dataDirOf(subject)}/member/snap/db snapshot.db`,
        ),
    ...stopSteps(subject),
    wipeStep(subject),
    step(
      "On every node, as the user that owns the data dir, restore that same file.",
      sh`${tool} snapshot restore snapshot.db ${[flags, source ? [] : "--skip-hash-check"]} && mv ${dataDirOf(subject)}/restored/member ${dataDirOf(subject)}/ && rmdir ${dataDirOf(subject)}/restored${placeWal}`,
    ),
    step("Start etcd on every node.", service(subject, "start")),
    ...(token?.url && peerUrls && subject.name
      ? [enrolStep(token.url, { name: subject.name, peerUrls })]
      : []),
  ];
}
