import { idToDecimal } from "../../etcd/ids.ts";
import { labelOf } from "../../etcd/member.ts";
import type { Peer } from "../../etcd/peer.ts";
import { isAtLeast } from "../../etcd/version.ts";
import { type Code, sh, variable } from "../../text/shell.ts";
import type { ClusterOperation } from "../operation.ts";
import { allServe, etcdctl, idOf, rowOf, statusField } from "./etcdctl.ts";
import { peerUrlsOf, retried, type ShellStep, type Site, stepOn } from "./site.ts";

/** A change that timed out may have been made all the same, so each try looks first. */
function changeStep(text: string, change: Code, isDone: Code): ShellStep {
  return stepOn(null, text, retried(sh`{ ${isDone}; } || { ${change}; }`), retried(isDone));
}

/** The step for a change of membership or leadership. etcd before 3.4 has no learners, and so nothing to promote. */
export function clusterStep(site: Site, operation: ClusterOperation): ShellStep | undefined {
  const asked = etcdctl(site, operation.via);
  const hasLearners = isAtLeast(site.version, 4);
  const label = (node: Peer): string => labelOf(node) || "it";
  switch (operation.kind) {
    case "addLearner": {
      const { node } = operation;
      return changeStep(
        `Add ${label(node)}${hasLearners ? " as a learner, which cannot cost the quorum" : ""}. etcd refuses for some seconds after the last change.`,
        sh`${asked} member add ${[hasLearners ? "--learner" : [], sh`--peer-urls=${peerUrlsOf(node)}`]} -- ${node.name || variable("NAME")}`,
        rowOf(asked, node),
      );
    }
    case "promote":
      if (!hasLearners) return undefined;
      return changeStep(
        `Promote ${label(operation.node)}. etcd refuses until it has caught up; with a large db, run this again.`,
        sh`${asked} member promote ${idOf(asked, operation.node)}`,
        sh`${rowOf(asked, operation.node)} | grep ', false$'`,
      );
    case "moveLeader": {
      const {
        from,
        via: [heir],
      } = operation;
      if (!heir || !isAtLeast(site.version, 3)) return undefined;
      const askedHeir = etcdctl(site, [heir]);
      return changeStep(
        `If ${label(from)} leads, move the leadership away.`,
        sh`${etcdctl(site, [from])} move-leader ${idOf(askedHeir, heir)}`,
        sh`${statusField(askedHeir, "Leader")} | grep -vx -e 0 -e ${idToDecimal(from.id)}`,
      );
    }
    case "remove": {
      const { id, name } = operation.member;
      return changeStep(
        `Remove ${name || "the member"} (${id}) from the cluster.`,
        sh`${allServe(site, operation.via)} && ${asked} member remove ${id}`,
        sh`l=$(${asked} member list) && ! echo "$l" | grep -q ${`^0*${id},`}`,
      );
    }
    case "updateUrls": {
      const { member, node } = operation;
      return changeStep(
        `Tell the cluster that ${label(node)} is at ${node.peerUrls.join(",") || "its new address"}.`,
        sh`${asked} member update ${member.id} --peer-urls=${peerUrlsOf(node)}`,
        sh`${rowOf(asked, node)} | grep ${`^0*${member.id},`}`,
      );
    }
  }
}
