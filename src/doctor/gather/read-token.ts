import * as z from "zod";
import { accessForService, hasCode, parseAnswer } from "../../api/client.ts";
import { type Finding, finding } from "../../api/diagnosis.ts";
import { findV3TokenUrl, readAnyToken, readV3Token } from "../../api/read-token.ts";
import { TokenClient } from "../../api/token-client.ts";
import { parseTokenUrl } from "../../api/token-url.ts";
import type { TokenView } from "../../api/token-view.ts";
import { accessFaultIn, answerFaultIn } from "../../etcd/discovery/faults.ts";
import type { Access } from "../../etcd/live/access.ts";
import { describeFailure } from "../../etcd/live/failure.ts";
import { request } from "../../etcd/live/request.ts";
import type { NodeConfig } from "../../node-config/node-config.ts";
import type { Evidence, TokenEvidence } from "../evidence.ts";
import { evidenceOfView } from "../evidence.ts";
import { explainDiscovery } from "../findings/discovery/meanings.ts";
import { explainFull, explainUnread, needsDiscovery } from "../findings/discovery/token-access.ts";
import { diagnoseToken, whoHasRegistered } from "../token/diagnose.ts";

/** A token's evidence, and what went wrong in getting it. */
export interface TokenReading {
  token: TokenEvidence;
  findings: Finding[];
}

/** Another server keeps no lineage or timeline, so only the count can be told. */
function evidenceOfOtherServer(unread: TokenEvidence, view: TokenView): TokenEvidence {
  const { nodes } = diagnoseToken({ view, timeline: [], watchers: 0 });
  const message = `${view.members.length} of ${view.size}; ${whoHasRegistered(view)}. A node whose data dir holds a WAL ignores its token and never registers. Restart no node that waits: this server would not let it register again`;
  const findings: Finding[] = view.completedAt ? [] : [finding("info", "token-forming", message)];
  // The steps for overflow ask for check.sh, which only Muster serves.
  return {
    ...unread,
    view,
    diagnosis: { nodes: nodes.map((node) => ({ ...node, steps: [] })), findings },
  };
}

async function readFromService(
  unread: TokenEvidence,
  url: string,
  access: Access,
): Promise<TokenEvidence> {
  const view = await readAnyToken(url, access);
  if (!("setup" in view)) return evidenceOfOtherServer(unread, view);
  const diagnosis = await new TokenClient(url, access).diagnose();
  return { ...evidenceOfView(view, url), isNamed: unread.isNamed, diagnosis };
}

function v3EndpointsOf({ discoveryEndpoints, settings }: NodeConfig): string[] {
  const isTls =
    settings["discovery-insecure-transport"] === "false" || settings["discovery-cacert"];
  return discoveryEndpoints.map((endpoint) =>
    endpoint.includes("://") ? endpoint : `${isTls ? "https" : "http"}://${endpoint}`,
  );
}

/** Only its URL gives a v3 token's lineage. Other servers have none, and a node may reach only the v3 port. */
function readByItsUrl(
  unread: TokenEvidence,
  endpoints: readonly string[],
  access: Access,
): Promise<TokenEvidence | undefined> {
  return Promise.any(endpoints.map((each) => findV3TokenUrl(unread.seeds[0] ?? "", each, access)))
    .then((url) => (url ? readFromService(unread, url, access) : undefined))
    .catch(() => undefined);
}

/** As for etcd, one endpoint that answers is enough. */
async function readFromEndpoints(
  unread: TokenEvidence,
  endpoints: readonly string[],
  access: Access,
): Promise<TokenEvidence> {
  if (endpoints.length === 0) return unread;
  const reads = endpoints.map((endpoint) => readV3Token(unread.seeds[0] ?? "", endpoint, access));
  const bare = Promise.any(reads).catch((failure: AggregateError) => failure);
  const [atMuster, view] = await Promise.all([readByItsUrl(unread, endpoints, access), bare]);
  if (atMuster) return atMuster;
  if (view instanceof AggregateError)
    throw view.errors.find((error) => answerFaultIn(describeFailure(error))) ?? view.errors[0];
  return evidenceOfOtherServer(unread, view);
}

/** The version of a server that is an etcd. */
async function askEtcdVersion(origin: string, access: Access): Promise<string | undefined> {
  const answer = await request(`${origin}/version`, accessForService(access)).catch(
    () => undefined,
  );
  const schema = z.object({ etcdserver: z.string().regex(/^\d+\.\d+[\w.-]*$/) });
  return answer && parseAnswer(answer, schema)?.etcdserver;
}

/** etcd's v2 discovery trusts only the system's authorities, where the doctor also trusts the cluster's. */
async function checkSystemTrust(local: Evidence, access: Access): Promise<Finding[]> {
  const url = local.config?.discovery;
  const isEtcdsOwn = needsDiscovery(local) && !local.config?.agentFlags && url === local.token?.url;
  if (!url?.startsWith("https:") || !isEtcdsOwn || !(access.ca || access.insecure)) return [];
  const fault = await request(url, { timeout: access.timeout }).then(
    () => undefined,
    (error: unknown) => accessFaultIn(describeFailure(error)),
  );
  if (fault !== "unknown-authority") return [];
  const [cause, fix] = explainDiscovery({ fault, address: new URL(url).origin, isV3: false });
  // etcd's own environment may name other authorities.
  return [finding("warning", "token-unreachable", `${cause}. ${fix}`)];
}

/** Asks a token's service, be it Muster or any other discovery server. A token without a URL is read at the node's v3 endpoints. It never throws. */
export async function readToken(
  unread: TokenEvidence,
  local: Evidence,
  access: Access,
): Promise<TokenReading> {
  const { url } = unread;
  const endpoints = local.config ? v3EndpointsOf(local.config) : [];
  try {
    const token = await (url === null
      ? readFromEndpoints(unread, endpoints, access)
      : readFromService(unread, url, access));
    return {
      token,
      findings: [...explainFull(token, local), ...(await checkSystemTrust(local, access))],
    };
  } catch (error) {
    const token = { ...unread, isMissing: hasCode(error, "token-not-found") };
    const reason = describeFailure(error);
    const origin = url !== null && parseTokenUrl(url) ? new URL(url).origin : undefined;
    const lacksV2 = origin !== undefined && answerFaultIn(reason) === "not-v2";
    const etcdVersion = lacksV2 ? await askEtcdVersion(origin, access) : undefined;
    const failure = { address: url === null ? endpoints.join() : origin, reason, etcdVersion };
    return { token, findings: [explainUnread(token, failure, local)] };
  }
}
