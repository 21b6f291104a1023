import { addressesOf } from "../../api/addresses.ts";
import { accessForService, ServiceClient } from "../../api/client.ts";
import { type HealthView, healthSchema } from "../../api/health-view.ts";
import { clusterMembersOf, isJustFounded } from "../../api/present-members.ts";
import { readAnyToken } from "../../api/read-token.ts";
import { endpointsOf, startingIdsOf, viewHealth } from "../../api/show-health.ts";
import { parseReadUrl } from "../../api/token-url.ts";
import type { TokenView } from "../../api/token-view.ts";
import { assessProbes } from "../../cluster/health/probed.ts";
import { askDoctor } from "../../cluster/health/problems.ts";
import { restoreCommand } from "../../etcd/cluster.ts";
import type { Access } from "../../etcd/live/access.ts";
import { type ClusterFlags, readReach } from "../flags/access.ts";
import type { TokenArgument } from "../flags/arguments.ts";

/** A cluster's health, and whose word it is. */
export interface HealthReading {
  health: HealthView;
  source: "agents" | "probes";
  /** Null for a read URL. */
  view: TokenView | null;
  /** Why it is not known in full. */
  doubt: string | null;
  /** Voters that serve by probes from here, although the service knows of none. */
  unheardEndpoints?: string[];
}

/** Whether it is down only in that nothing is heard of a quorum. A minority without a leader may just be cut off. */
function isUnheard({ problems, members, voters }: HealthView): boolean {
  const leaderless = members.filter(
    ({ role, state }) => role !== "learner" && state === "no-leader",
  );
  return problems.some(({ code }) => code === "no-quorum") && 2 * leaderless.length < voters;
}

/** The service's word on a cluster that it has as down, once probes have found a quorum. Only an alarm leaves it down. */
export function correctByProbes(reported: HealthView, probed: HealthView): HealthView {
  const alarmsIn = ({ problems }: HealthView): HealthView["problems"] =>
    problems.filter(({ code }) => code === "alarm");
  // A cluster that serves needs no recovery.
  const message = "The service hears of no member that serves, but some do. Recover nothing";
  const problems = reported.problems.map((problem) =>
    problem.code === "no-quorum" ? { code: problem.code, message, next: askDoctor } : problem,
  );
  if (alarmsIn(reported).length === 0) problems.push(...alarmsIn(probed));
  return {
    ...reported,
    status: problems.some(({ code }) => code === "alarm") ? "down" : "degraded",
    voters: probed.voters,
    votersUp: probed.votersUp,
    problems,
    members: reported.members.map((member) => {
      const seen = probed.members.find(({ id, state }) => id === member.id && state === "up");
      return seen ? { ...member, role: seen.role, state: seen.state } : member;
    }),
  };
}

/** Asks the members themselves. */
async function probeHealth(
  view: TokenView,
  endpoints: readonly string[],
  access: Access,
): Promise<HealthReading> {
  // Loading gRPC takes longer than asking the service.
  const { surveyHealth } = await import("../../etcd/live/survey.ts");
  const { health, doubt = null } = assessProbes(
    await surveyHealth(addressesOf(view, [], endpoints), access),
    {
      clusterId: view.clusterId,
      members: clusterMembersOf(view),
      targetSize: view.targetSize,
      isNew: isJustFounded(view),
      startingIds: startingIdsOf(view.health),
      remedy: restoreCommand(view.agents.length > 0),
    },
  );
  return { health: viewHealth(health), source: "probes", view, doubt };
}

function explainUnknown({ members }: HealthView): string {
  return members.length === 0
    ? "No cluster stands behind this URL: its token is not complete"
    : "No agent speaks for some member. With the token's URL, the members are asked";
}

/** Asks the service, and where that cannot know, the members themselves. */
export async function readHealth(
  { url }: TokenArgument,
  flags: ClusterFlags,
): Promise<HealthReading> {
  const { endpoints, access } = readReach(flags);
  const read = parseReadUrl(url);
  if (read) {
    const service = new ServiceClient(read.baseUrl, accessForService(access));
    const health = await service.call("GET", `${read.apiPath}/health`, healthSchema);
    const doubt = health.status === "unknown" && !health.isStarting ? explainUnknown(health) : null;
    return { health, source: "agents", view: null, doubt };
  }
  const view = await readAnyToken(url, access);
  const { health, state, members, size } = view;
  const reported: HealthReading = { health, source: "agents", view, doubt: null };
  if (state !== "complete") {
    const count = view.endedAt ? "" : `, with ${members.length} of ${size} registered`;
    const doubt = `The token is ${state}${count}, and so stands for no cluster`;
    return { ...reported, doubt };
  }
  if (health.isStarting) return reported;
  if (health.status === "unknown") return probeHealth(view, endpoints, access);
  if (!isUnheard(health)) return reported;
  const { health: probed } = await probeHealth(view, endpoints, access);
  if (probed.votersUp === 0) return reported;
  return {
    health: correctByProbes(health, probed),
    source: "probes",
    view,
    doubt: `From here ${probed.votersUp} of ${probed.voters} voters serve, so the cluster has a quorum. Its agents do not run, or cannot reach the service`,
    unheardEndpoints: endpointsOf(probed),
  };
}
