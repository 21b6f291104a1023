import { isAllButFull } from "../alarms.ts";
import {
  allowsUsage,
  describeFault,
  findCertificateFaults,
  isSignedBy,
  parseCertificates,
} from "../certificates.ts";
import { bareHost, isWildcard } from "../urls.ts";
import { isAtLeast } from "../version.ts";
import type { Access } from "./access.ts";
import { EtcdClient } from "./client.ts";
import type { Gateway, LiveCluster, LiveNode, Survey } from "./clusters.ts";
import { identify, type Probe } from "./probe.ts";
import { request } from "./request.ts";
import { readServedChain } from "./served-certificate.ts";

// What clients run into although a cluster has a leader.

/** Why Go turns down the certificate at a port. Node takes some that Go does not, so an answer proves nothing. */
async function whyRejected(
  { url, state }: Probe,
  access: Access,
  isCaProven: boolean,
): Promise<string | undefined> {
  const chain = access.insecure ? [] : await readServedChain(url, access).catch(() => []);
  const [leaf] = chain;
  const given = access.ca ? parseCertificates(access.ca) : [];
  // As with auto-tls, whose users verify nothing.
  if (!leaf || (isSignedBy(leaf, leaf) && !given.some(({ raw }) => raw.equals(leaf.raw))))
    return undefined;
  const hosts = [bareHost(new URL(url).hostname)];
  const authorities = state === "rejected" && given.length > 0 ? given : undefined;
  const faults = findCertificateFaults(
    chain,
    { usage: "serverAuth", hosts, authorities },
    Date.now(),
  )
    .filter(({ kind }) => kind !== "wrong-issuer" || (isCaProven && !access.trustsSystem))
    .map((fault) => describeFault(fault, leaf));
  return faults.join(", and ") || undefined;
}

/** Judges the ports that members advertise, and those that were named and turned us away. */
async function findCertificateFaultsIn(
  { probes, named = [] }: Survey,
  access: Access,
): Promise<Record<string, string>> {
  const members = probes.flatMap((seen) => seen.members);
  const peerUrls = probes
    .flatMap((seen) => (seen.members.length > 1 ? seen.members : []))
    .flatMap(({ peerUrls }) => peerUrls);
  const clientUrls = members.flatMap((member) => member.clientUrls);
  const secure = probes.filter(({ url }) => /^https:/i.test(url) && !isWildcard(url));
  const isCaProven = secure.some(({ status }) => status !== null);
  const judged = secure.map(async (seen) => {
    const { url, state } = seen;
    const isPeer = peerUrls.includes(url);
    const matters =
      isPeer || clientUrls.includes(url) || (named.includes(url) && state === "rejected");
    if (!matters || (state !== "answered" && state !== "rejected")) return [];
    // Peers may have a CA of their own.
    // So may a member that has not been given a new secret yet.
    const isOneCa = isCaProven && !isPeer && !access.service;
    const why = await whyRejected(seen, (isPeer && access.peer) || access, isOneCa);
    return why ? [[url, why]] : [];
  });
  return Object.fromEntries((await Promise.all(judged)).flat());
}

function findClientCertificateFault({ probes }: Survey, { cert }: Access): string | undefined {
  const chain =
    cert && probes.some(({ state }) => state === "rejected") ? parseCertificates(cert) : [];
  const [fault] = findCertificateFaults(chain, { usage: "clientAuth" }, Date.now());
  return fault && chain[0] && describeFault(fault, chain[0]);
}

/** The gateway is a client of its own etcd, and passes on gRPC's code 14 if it gets no connection. */
async function askGateway(
  { url, version }: LiveNode,
  access: Access,
): Promise<Gateway | undefined> {
  if (!isAtLeast(version, 4)) return undefined;
  const asked = request(`${new URL(url).origin}/v3/maintenance/status`, access, {
    method: "POST",
    body: "{}",
  });
  const answer = await asked.catch(() => undefined);
  if (answer?.status === 404) return { state: "off" };
  if (answer?.status === 200) return { state: "works" };
  if (
    answer?.status !== 503 ||
    !/"code": ?14\b/.test(answer.text) ||
    answer.text.includes("etcdserver:")
  )
    return undefined;
  const [leaf] = url.startsWith("https:") ? await readServedChain(url, access).catch(() => []) : [];
  return {
    state: "fails",
    error:
      /"message": ?"((?:[^"\\]|\\.){0,300})/.exec(answer.text)?.[1]?.replace(/\\+"/g, '"') ?? "",
    lacksClientAuth: leaf !== undefined && !allowsUsage(leaf, "clientAuth"),
  };
}

/** Before 3.6 only the metrics tell the quota. */
export async function withQuota(node: LiveNode, access: Access): Promise<LiveNode> {
  if (node.dbQuota > 0 || !isAtLeast(node.version, 4)) return node;
  const answer = await request(`${new URL(node.url).origin}/metrics`, access).catch(
    () => undefined,
  );
  const told = /^etcd_server_quota_backend_bytes (\S+)/m.exec(answer?.text ?? "")?.[1];
  return { ...node, dbQuota: Math.max(Number(told) || 0, 0) };
}

async function withSpace(cluster: LiveCluster, access: Access): Promise<LiveCluster> {
  const nodes = await Promise.all(cluster.nodes.map((node) => withQuota(node, access)));
  const voter = nodes.find(({ isLearner }) => !isLearner);
  if (!voter || !nodes.some(({ dbSize, dbQuota }) => isAllButFull(dbSize, dbQuota)))
    return { ...cluster, nodes };
  const asked = EtcdClient.use(voter.url, access, (client) => client.hasNoHistory());
  return { ...cluster, nodes, hasNoHistory: await asked.catch(() => false) };
}

/** Who answers at the peer port of a member that no client port spoke for. It may be another, under a second entry. */
function withIdentities({ probes, clusters }: Survey, access: Access): Promise<Probe[]> {
  const unheard = clusters.flatMap(({ members, nodes }) =>
    members.filter(({ id }) => !nodes.some(({ memberId }) => memberId === id)),
  );
  const urls = unheard.flatMap(({ peerUrls }) => peerUrls);
  return Promise.all(
    probes.map((seen) => (urls.includes(seen.url) ? identify(seen, access) : seen)),
  );
}

/** A survey, with what its certificates, gateways and quotas mean for clients. */
export async function withClientView(survey: Survey, access: Access): Promise<Survey> {
  const asked = survey.clusters
    .flatMap(({ nodes }) => nodes)
    .map(async (node) => {
      const gateway = await askGateway(node, access);
      return gateway ? [[node.url, gateway]] : [];
    });
  const [probes, certificateFaults, gateways, clusters] = await Promise.all([
    withIdentities(survey, access),
    findCertificateFaultsIn(survey, access),
    Promise.all(asked),
    Promise.all(survey.clusters.map((cluster) => withSpace(cluster, access))),
  ]);
  const isCertificateAtFault = Object.keys(certificateFaults).length > 0;
  return {
    ...survey,
    probes,
    clusters,
    certificateFaults,
    isCertificateAtFault,
    clientCertificateFault: findClientCertificateFault(survey, access),
    gateways: Object.fromEntries(gateways.flat()),
  };
}
