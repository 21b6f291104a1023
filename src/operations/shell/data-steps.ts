import { deriveMemberId } from "../../etcd/ids.ts";
import { type EtcdNode, labelOf } from "../../etcd/member.ts";
import { formatPeers } from "../../etcd/peer.ts";
import { bumpFlags } from "../../etcd/snapshot-tool.ts";
import { type Code, sh, variable, type Word } from "../../text/shell.ts";
import { type DataOperation, Unplannable } from "../operation.ts";
import { allServe, endpointsOf, etcdctl, snapshotTool, statusField } from "./etcdctl.ts";
import { platformOf } from "./platforms/index.ts";
import { clusterReset } from "./platforms/rancher.ts";
import { rebuildStep } from "./rebuild-step.ts";
import {
  dataDirOf,
  type Host,
  holdsMember,
  hostOf,
  peerUrlsOf,
  retried,
  type ShellStep,
  type Site,
  stepOn,
} from "./site.ts";
import { isRancher } from "./supervisor.ts";

/** Moves the WAL of a dir that was just filled to where etcd looks for it, and hands both over. */
function settleDir(host: Host): Code {
  const [wal, { walDir }] = [sh`${dataDirOf(host)}/member/wal`, host];
  const move = walDir ? sh` && mkdir -p ${walDir} && mv ${wal}/* ${walDir} && rmdir ${wal}` : [];
  return sh`${move}${platformOf(host).giveToOwner}`;
}

/** The db alone lags the WAL, so the whole dir is the backup. */
function backUpStep({ nonce }: Site, host: Host, node: EtcdNode): ShellStep {
  const paths = host.dataDir
    ? [host.dataDir, host.walDir ?? []]
    : [dataDirOf(host), { code: `\${WAL_DIR:+"$WAL_DIR"}` }];
  const start = sh`"$HOME"/${`etcd-${nonce}`}`;
  return stepOn(
    node,
    "Back up the whole data dir and any WAL dir, and copy the archive off the machine.",
    sh`(umask 077 && f=${start}-$(uname -n)-$(date +%Y%m%dT%H%M%S).tar.gz && tar -czhf "$f.part" ${paths} && mv "$f.part" "$f")`,
    sh`list=$(cat ${start}-*.tar.gz | tar -itzf -) && echo "$list" | grep '[.]wal$'`,
  );
}

/** Succeeds if a snapshot that a step saved is whole. */
export function isIntact(path: string): Code {
  return sh`sha256sum < ${path} | cmp - ${path}.sha256`;
}

/** Prints a node's revision. */
export function revisionAt(site: Site, node: EtcdNode): Code {
  return sh`${statusField(etcdctl(site, [node]), "Revision")} | grep .`;
}

/** `muster token adopt`, or `verify`, which only checks. */
export function tokenCommand(
  site: Site,
  verb: "adopt" | "verify",
  url: string,
  via: readonly EtcdNode[],
): Code {
  const flags = site.etcdctlFlags.map((flag) => flag.replace(/^--key\b/, "--cert-key"));
  return sh`muster token ${[verb, url, "--endpoints", endpointsOf(site, via), flags]}`;
}

function refuseOnRancher({ supervisor }: Host): void {
  if (isRancher(supervisor))
    throw new Unplannable(
      `${supervisor.kind} restores its own snapshots, with its certificates: stop it on every server, and on one run \`${clusterReset(supervisor.kind).code} --cluster-reset-restore-path=FILE\``,
    );
}

function stepOnNode(site: Site, operation: Extract<DataOperation, { node: EtcdNode }>): ShellStep {
  const { node } = operation;
  const host = hostOf(site.hosts, node);
  const dataDir = dataDirOf(host);
  switch (operation.kind) {
    case "backUp":
      return backUpStep(site, host, node);
    case "rebuild":
      return rebuildStep(site, operation);
    case "copyDb":
      return stepOn(
        node,
        "Copy the db, from one stopped node for all. After a crash it lacks the last writes.",
        sh`cp ${dataDir}/member/snap/db ${operation.path}`,
        sh`test -s ${operation.path}`,
      );
    case "restoreSnapshot": {
      const { file, seed, peers, bump } = operation;
      refuseOnRancher(host);
      // By way of a subfolder, since etcd wants an empty dir and the data dir may be a mount point.
      const flags: Word = [
        ["--name", node.name || variable("NAME"), "--data-dir", sh`${dataDir}/restored`],
        ["--initial-cluster-token", seed || variable("URL")],
        ["--initial-cluster", formatPeers(peers) || variable("NEW_PEERS")],
        [
          "--initial-advertise-peer-urls",
          peerUrlsOf(node),
          file.hasHash ? [] : "--skip-hash-check",
        ],
        // The flags came with a patch, so the program is asked.
        bump
          ? sh`$(${snapshotTool(site)} snapshot restore --help 2>&1 | grep -q -e --bump-revision && echo ${bumpFlags(bump)})`
          : [],
      ];
      return stepOn(
        node,
        `Restore the snapshot${host.isSeen ? ". Every node needs that same file" : ""}.`,
        sh`${snapshotTool(site)} snapshot restore ${file.path} ${flags} && mv ${dataDir}/restored/member ${dataDir}/ && rmdir ${dataDir}/restored${settleDir(host)}`,
        holdsMember(host),
      );
    }
    case "defragment":
      return stepOn(
        null,
        `Defragment ${labelOf(node)}, which does not serve meanwhile.`,
        sh`${etcdctl(site, [node])} --command-timeout=10m defrag`,
        retried(allServe(site, [node])),
      );
    case "register": {
      const entry = `${operation.url.replace(/\/+$/, "")}/${deriveMemberId(node.peerUrls, operation.url)}`;
      return stepOn(
        null,
        `Register ${node.name} on the token. A restored node has a WAL, and so never does that by itself.`,
        sh`curl -fsS -X PUT ${entry} --data-urlencode ${`value=${formatPeers([node])}`}`,
        sh`curl -fsS ${entry}`,
      );
    }
  }
}

/** The step for an operation on data, alarms or the token. */
export function dataStep(site: Site, operation: DataOperation): ShellStep {
  if ("node" in operation) return stepOnNode(site, operation);
  if (operation.kind === "saveSnapshot") {
    const { from, path } = operation;
    return stepOn(
      null,
      "Stop every client that writes, then save one snapshot for all nodes.",
      sh`(umask 077 && ${revisionAt(site, from)} > ${path}.revision && ${etcdctl(site, [from])} snapshot save ${path} && sha256sum < ${path} > ${path}.sha256)`,
      sh`${isIntact(path)} && ${snapshotTool(site)} snapshot status ${path}`,
    );
  }
  const asked = etcdctl(site, operation.via);
  switch (operation.kind) {
    case "adopt":
      return stepOn(
        null,
        "Record the cluster's id and members on the token, whose key must be in DISC_KEY.",
        sh`${[operation.waits ? sh`${retried(allServe(site, operation.via))} &&` : [], tokenCommand(site, "adopt", operation.url, operation.via), operation.isForced ? "--force" : []]}`,
        tokenCommand(site, "verify", operation.url, operation.via),
      );
    case "compact":
      return stepOn(
        null,
        "Compact. That keeps every key and drops the old revisions, so watchers must read again. If the keys alone fill the quota, first delete some or raise --quota-backend-bytes.",
        sh`o=$(${asked} --command-timeout=10m compact --physical "$(${statusField(asked, "Revision")} | sort -n | head -n 1)" 2>&1) || echo "$o" | grep 'has been compacted' || { echo "$o" >&2; false; }`,
        allServe(site, operation.via),
      );
    case "disarm":
      return stepOn(
        null,
        "Disarm the alarms, so that the cluster takes writes again.",
        retried(sh`${asked} alarm disarm`),
        sh`l=$(${asked} alarm list) && ! echo "$l" | grep alarm:`,
      );
  }
}
