import type { ConfigKind } from "../../etcd/config/node-config.ts";
import { formatPeers } from "../../etcd/peer.ts";
import { etcdctlFor, idAt, isAtLeast, memberAdd, retried } from "../etcdctl.ts";
import type { Step } from "../report.ts";
import { sh, variable, type Word } from "../shell.ts";
import { configuredPeerUrls, selfIn } from "../subjects.ts";
import { type Case, service, step, unitOf } from "./case.ts";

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
