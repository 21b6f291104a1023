import { type Finding, finding } from "../../api/diagnosis.ts";
import { isDenied } from "../../etcd/live/failure.ts";
import { whoseSecretLacks } from "../../secret/fit.ts";
import { type Evidence, isClosedBySecret } from "../evidence.ts";

const elsewhere = "An installed node has it in /etc/default/muster-node";
const copy = "Copy MUSTER_SECRET from another node, and restart the agent. Wipe nothing";

/** Whose secret these are not. A dir from another cluster than the token's is a question of its own. */
function findOwner(ids: readonly string[], { dirs: [dir], token }: Evidence): string | undefined {
  const isOwnToken = !dir?.wal || dir.wal.clusterId === token?.view?.clusterId;
  const owner = whoseSecretLacks(
    ids,
    dir?.hasWal ? dir.record : null,
    isOwnToken ? token?.view : null,
  );
  return owner && { token: "the token's cluster", member: `the member in ${dir?.path}` }[owner];
}

/** What is wrong with the secret of an agent's next start. */
function explainSettings(evidence: Evidence): Finding[] {
  const { secret } = evidence;
  if (!secret || secret.state === "unknown") return [];
  if (secret.state === "invalid") {
    // A cluster that has a secret needs that one, and no new one.
    const fix = findOwner([], evidence)
      ? copy
      : "Correct it, or for a new cluster make one with `muster secret`";
    const message = `${secret.path}: the agent cannot use its ${secret.fault.split(". ")[0]}. ${fix}`;
    return [finding("error", "secret-invalid", message)];
  }
  const ids = secret.state === "known" ? secret.ids : [];
  const owner = findOwner(ids, evidence);
  if (!owner) return [];
  return [
    secret.state === "none"
      ? finding(
          "error",
          "secret-missing",
          `${secret.path}: the agent is given no secret, and ${owner} has one. ${copy}`,
        )
      : finding(
          "error",
          "secret-differs",
          `${secret.path}: the agent is given another secret than ${owner} has. ${copy}. To replace a secret, give NEW,OLD`,
        ),
  ];
}

/** Why the doctor cannot see into a cluster with a secret, if its ports turn it away. */
export function whyShutOut(evidence: Evidence): string | undefined {
  const { survey, holdsSecret } = evidence;
  const shut = survey?.probes.find(
    ({ state, failure }) => state === "rejected" && !isDenied(new Error(failure ?? "")),
  );
  // A port that has answered over TLS shows that the credentials are right.
  const isLetIn = survey?.probes.some(({ url, status }) => status && url.startsWith("https:"));
  if (!shut || isLetIn || survey?.isCertificateAtFault || !isClosedBySecret(evidence))
    return undefined;
  return `${shut.url} runs, but cannot be asked without its cluster's secret, ${holdsSecret ? "which is not the one at hand" : "which is not at hand"}`;
}

/** etcdctl alone has no certificate for such a cluster. */
function withOwnEtcdctl(found: Finding): Finding {
  return { ...found, message: found.message.replaceAll("`etcdctl ", "`muster etcdctl ") };
}

/** The findings with those on secrets. If the doctor is shut out, that takes the place of all that follows from it. */
export function withSecretFindings(findings: readonly Finding[], evidence: Evidence): Finding[] {
  const own = explainSettings(evidence);
  const why = whyShutOut(evidence);
  const isEcho = ({ code }: Finding): boolean =>
    why !== undefined && (code === "no-leader" || code === "endpoint-silent");
  const severity = findings.some((each) => isEcho(each) && each.severity === "error")
    ? "error"
    : "warning";
  const message = `${why}. Run this as root on a node, or with the secret in MUSTER_SECRET. ${elsewhere}. This shows no fault of the cluster, and nothing of its quorum`;
  return [
    ...own,
    ...(why ? [finding(severity, "secret-needed", message)] : []),
    ...findings
      .filter((each) => !isEcho(each))
      .map(isClosedBySecret(evidence) ? withOwnEtcdctl : (each) => each),
  ];
}
