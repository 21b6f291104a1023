import { addressesOf } from "../../api/addresses.ts";
import { accessForService, ServiceClient } from "../../api/client.ts";
import { type HealthView, healthSchema } from "../../api/health-view.ts";
import { readAnyToken } from "../../api/read-token.ts";
import { endpointsOf, viewHealth } from "../../api/show-health.ts";
import { parseReadUrl } from "../../api/token-url.ts";
import type { TokenView } from "../../api/token-view.ts";
import { assessProbes } from "../../cluster/health/probed.ts";
import { restoreCommand } from "../../etcd/cluster.ts";
import type { Access } from "../../etcd/live/access.ts";
import { asMember } from "../../etcd/member.ts";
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

/** Whether it is down only in that nothing is heard of a quorum. */
function isUnheard({ problems, members }: HealthView): boolean {
  return (
    problems.some(({ code }) => code === "no-quorum") &&
    members.every(({ state }) => state !== "no-leader")
  );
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
      members: view.roster?.members ?? view.members.map(asMember),
      targetSize: view.targetSize,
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
    const doubt = health.status === "unknown" ? explainUnknown(health) : null;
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
  if (health.status === "unknown") return probeHealth(view, endpoints, access);
  if (!isUnheard(health)) return reported;
  const { health: probed } = await probeHealth(view, endpoints, access);
  if (probed.votersUp === 0) return reported;
  return {
    ...reported,
    doubt: `From here ${probed.votersUp} of ${probed.voters} voters serve, so the cluster has a quorum. Its agents do not run, or cannot reach the service`,
    unheardEndpoints: endpointsOf(probed),
  };
}
