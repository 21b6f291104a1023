import { etcdctl, etcdctlFor } from "../etcdctl.ts";
import type { Step } from "../report.ts";
import { sh, variable, type Word } from "../shell.ts";
import { type Case, dataDirOf, separateWalOf, service, step } from "./case.ts";
import { forceNewCluster } from "./commands.ts";
import { backupStep } from "./wipe.ts";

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

/** Rebuilds a cluster without quorum around this node. */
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
      forceNewCluster(
        sh`etcd ${flags}`,
        sh`${[control, credentials]} member update ${subject.memberId ?? variable("MEMBER_ID")} --peer-urls=${urls}`,
        subject.dir,
      ),
    ),
    step("Start etcd as usual, without --force-new-cluster.", service(subject, "start")),
    step(
      "Run the doctor on each other node, with --endpoints set to this one. It prints how to wipe and add that node.",
    ),
  ];
}
