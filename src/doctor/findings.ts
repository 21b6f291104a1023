import { type Finding, finding } from "../api/diagnosis.ts";
import { isBookkeeping } from "../etcd/data-dir/move-aside.ts";
import type { DataDirReport } from "../etcd/data-dir/report.ts";
import type { LogSign } from "../etcd/log-report.ts";
import { explainAgentReports, explainSurvey } from "./cluster-findings.ts";
import type { Evidence, Subject } from "./evidence.ts";
import { findMovedUrls } from "./judge.ts";
import { traceCluster } from "./relation.ts";

const meanings: Record<LogSign["code"], [Finding["severity"], string]> = {
  "token-ignored": [
    "info",
    "etcd found a WAL in its data dir, and so ignored its discovery token. That is normal on every restart, and a fault only if the token is new",
  ],
  "cluster-id-mismatch": [
    "error",
    "This node and a peer belong to different clusters, and reject each other",
  ],
  "previously-registered": [
    "error",
    "This node's id is on the token already, but it has no data dir",
  ],
  "duplicate-name": [
    "error",
    "Two entries on the token have one name, or an entry was deleted while this node waited. Give each node its own --name, and use a new token",
  ],
  "cluster-full": ["error", "The token had no slot left. Add this node with `etcdctl member add`"],
  "proxy-fallback": [
    "error",
    "This node runs as a proxy, not as a member, although it reports healthy",
  ],
  "member-and-proxy": [
    "error",
    "Its data dir holds both `member` and `proxy`, so etcd refuses to start",
  ],
  "waiting-for-peers": ["info", "This node registered, and waited for the others"],
  "discovery-refused": ["error", "The discovery service refused this node"],
  "discovery-unreachable": ["warning", "This node could not reach the discovery service"],
  "discovery-flag-removed": [
    "error",
    "etcd 3.7 has no --discovery: use --discovery-token and --discovery-endpoints",
  ],
  "conflicting-flags": [
    "error",
    "Discovery is set together with --initial-cluster or the state `existing`: keep one",
  ],
  "already-bootstrapped": [
    "error",
    "The cluster already has this member, but its data dir is empty. Remove the member and add it again",
  ],
  "member-removed": ["error", "This member was removed from its cluster"],
  "member-count-unequal": [
    "error",
    "--initial-cluster must list exactly the current members and this node",
  ],
  "lost-log": ["error", "This member has lost log entries that it had acknowledged"],
  "missing-db": ["error", "This member has a snapshot but not the db that goes with it"],
};

function fromLog({ log, token }: Evidence): Finding[] {
  if (log?.signs.length === 0) {
    return [
      finding(
        "info",
        "log-inconclusive",
        "The log shows none of the known reasons why a node does not join",
      ),
    ];
  }
  return (log?.signs ?? []).map(({ code, line, isCurrent, clusterIds }) => {
    const [severity, meaning] = meanings[code];
    const ids = code === "token-ignored" && log?.clusterId ? [log.clusterId] : clusterIds;
    const traced =
      ids.length > 0
        ? ` It concerns ${ids.map((id) => traceCluster(id, token?.view)).join(" and ")}.`
        : "";
    const isPast = !isCurrent || (code === "discovery-unreachable" && log?.becameReady);
    return finding(
      isPast ? "info" : severity,
      `log-${code}`,
      `${isPast ? "Earlier: " : ""}${meaning}.${traced} The log says: ${line}`,
    );
  });
}

function fromDir(dir: DataDirReport): Finding[] {
  const { path, exists, hasMember, hasProxy, hasWal, otherNames, membership, faults } = dir;
  const strangers = otherNames.filter((name) => !isBookkeeping(name));
  if (
    faults.length === 0 &&
    !(hasMember || hasProxy || hasWal) &&
    (!exists || strangers.length > 0)
  ) {
    const why = exists
      ? `holds no etcd data, but does hold ${strangers.slice(0, 5).join(", ")}`
      : "does not exist";
    return [
      finding(
        strangers.some((name) => /^default$|\.etcd$/.test(name)) ? "error" : "warning",
        "data-dir-suspect",
        `${path} ${why}. Check that it is etcd's --data-dir, which by default is NAME.etcd`,
      ),
    ];
  }
  return (membership?.pending ?? []).map(({ action, id }) =>
    finding(
      "info",
      "pending-change",
      `${path} has logged "${action} ${id}" but not that it was committed, which is normal for the last change`,
    ),
  );
}

function fromConfig({ config, token, dirs }: Evidence, subjects: readonly Subject[]): Finding[] {
  if (!config) return [];
  const findings: Finding[] = [...config.faults];
  const configured = config.discovery ?? config.discoveryToken;
  if (token?.isNamed && configured !== null && !token.seeds.includes(configured)) {
    const message = `The node is configured with ${configured}, not with ${token.url}. Even a slash changes every id`;
    findings.push(finding("warning", "token-differs", message));
  }
  if (dirs.length === 0) {
    const message =
      "The node's data dir was not found on this machine. For a verdict, run this on the node, with --data-dir";
    findings.push(finding("info", "data-dir-not-examined", message));
  }
  if (token && subjects.some((subject) => findMovedUrls(subject, undefined))) {
    const message =
      "The node's address has changed. That alone needs no new token and no wipe: use `etcdctl member update` while quorum holds, and rebuild from one member if it is lost";
    findings.push(finding("info", "no-new-token-needed", message));
  }
  return findings;
}

/** Everything worth saying that is not one node's verdict. */
export function collectFindings(evidence: Evidence, subjects: readonly Subject[]): Finding[] {
  return [
    ...evidence.findings,
    ...fromConfig(evidence, subjects),
    ...(evidence.token?.diagnosis?.findings ?? []),
    ...explainAgentReports(evidence.token?.view),
    ...evidence.dirs.flatMap(fromDir),
    ...(evidence.survey ? explainSurvey(evidence.survey) : []),
    ...fromLog(evidence),
  ];
}
