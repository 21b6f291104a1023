import { nodeSettings, parseFlags, toFlags } from "../../etcd/command-line.ts";
import { listenSettings } from "../../etcd/listen.ts";
import type { EtcdNode } from "../../etcd/member.ts";
import { splitUrl } from "../../etcd/urls.ts";
import { sh } from "../../text/shell.ts";
import type { ForcibleDir } from "../operation.ts";
import { etcdctl } from "./etcdctl.ts";
import { platformOf } from "./platforms/index.ts";
import { execEtcd } from "./platforms/own-command.ts";
import { clusterReset } from "./platforms/rancher.ts";
import {
  hostOf,
  isUnlocked,
  peerUrlsOf,
  retried,
  type ShellStep,
  type Site,
  stepOn,
} from "./site.ts";
import { isRancher } from "./supervisor.ts";

/**
 * Runs etcd once as a cluster of one, by hand, so that the flag can never stay behind in a unit.
 *
 * The forced start cuts the log back to its commit index, while the db may be further on. etcd
 * would skip new writes up to the db's index, so the update is repeated until the log is past it.
 * A joiner that replayed the log would lack what was cut, so etcd is made to take a snapshot:
 * joiners then get the db. Learners outlive a forced start on many patches, so they are removed.
 */
export function forceStep(site: Site, node: EtcdNode, { wal, db }: ForcibleDir): ShellStep {
  const host = hostOf(site.hosts, node);
  const mark = `${host.dataDir}/muster-forced-${site.nonce}`;
  if (isRancher(host.supervisor))
    return stepOn(
      node,
      "Make it a cluster of one, at its present address. Add the server's own flags, if they are not in its config file.",
      sh`test ! -e ${mark} && ${isUnlocked(host)} && ${clusterReset(host.supervisor.kind)} && touch ${mark}`,
      sh`test -e ${mark}`,
    );
  const [peer, client] = [splitUrl(node.peerUrls[0] ?? ""), splitUrl(node.clientUrls[0] ?? "")];
  // Its own two ports are sure to be free. Swapped, they keep clients out until it is ready.
  const isTls = client.scheme === "https" && parseFlags(host.flags).has("cert-file");
  const url = isTls
    ? `https://${client.host}:${peer.port}`
    : `http://127.0.0.1:${peer.port || 2380}`;
  const hidden = {
    ...node,
    peerUrls: [`http://127.0.0.1:${client.port || 2379}`],
    clientUrls: [url],
  };
  const etcd = execEtcd(host, [
    ...toFlags({ ...nodeSettings(hidden, host), ...listenSettings(hidden, new Map()) }),
    ...host.flags.filter((flag) => !/^--(listen-|snapshot-count\b)/.test(flag)),
    ...["--force-new-cluster", "--snapshot-count=1"],
  ]);
  const etcdctlFlags = site.etcdctlFlags.filter((flag) => isTls || flag.startsWith("--user"));
  const asked = etcdctl({ ...site, etcdctlFlags }, [{ ...hidden, endpoint: url }]);
  const update = sh`${asked} member update ${wal.memberId} --peer-urls=${peerUrlsOf(node)}`;
  const removeOthers = sh`l=$(${asked} member list) && ! { m=$(echo "$l" | cut -d, -f1 | grep -vxm1 ${`0*${wal.memberId}`}) && { ${asked} member remove "$m"; true; }; }`;
  const repeats = Math.max(db?.consistentIndex ?? 0, wal.lastIndex, wal.commit) - wal.commit + 3;
  const once = sh`( (${etcd}) & p=$!; s=0; for i in $(seq ${String(repeats)}); do ${retried(update)} || { s=1; break; }; done; [ $s = 1 ] || ${retried(removeOthers)} || s=1; sleep 1; kill $p; wait $p; exit $s)`;
  return stepOn(
    node,
    `Run etcd once with --force-new-cluster, to make it a cluster of one at its right address. It takes a snapshot, so that the others get its db and cannot diverge from it.${["pod", "compose", "container"].includes(host.supervisor.kind) ? " This needs etcd of the same version on the machine itself." : ""}`,
    sh`test ! -e ${mark} && ${isUnlocked(host)} && ${once} && touch ${mark}${platformOf(host).giveToOwner}`,
    sh`test -e ${mark} && ls ${host.dataDir}/member/snap/*.snap && ${isUnlocked(host)}`,
  );
}
