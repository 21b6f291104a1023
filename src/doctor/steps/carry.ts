import { deriveMemberId } from "../../etcd/ids.ts";
import { formatPeers, type Peer } from "../../etcd/peer.ts";
import { etcdctl } from "../etcdctl.ts";
import type { Step } from "../report.ts";
import { sh, variable } from "../shell.ts";
import { configuredPeerUrls, selfIn } from "../subjects.ts";
import { type Case, dataDirOf, separateWalOf, service, step } from "./case.ts";
import { restoreSnapshot } from "./commands.ts";
import { stopSteps, wipeStep } from "./wipe.ts";

/** A restored node has a WAL, and so never registers by itself. */
function enrolStep(url: string, peer: Peer): Step {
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
  const restoring = restoreSnapshot({
    version,
    file: "snapshot.db",
    hasHash: source !== undefined,
    name: subject.name ?? variable("NAME"),
    dataDir: dataDirOf(subject),
    walDir: separateWalOf(subject),
    seed,
    peers: self && !isMoved ? formatPeers(subject.members) : variable("NEW_PEERS"),
    peerUrls: peerUrls?.join(",") ?? variable("PEER_URL"),
  });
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
    step("On every node, as the user that owns the data dir, restore that same file.", restoring),
    step("Start etcd on every node.", service(subject, "start")),
    ...(token?.url && peerUrls && subject.name
      ? [enrolStep(token.url, { name: subject.name, peerUrls })]
      : []),
  ];
}
