import type { LiveCluster } from "../../etcd/live/survey.ts";
import { sameUrls } from "../../etcd/peer.ts";
import { type Code, sh } from "../shell.ts";
import { control, endpointsOf, statusField } from "./checks.ts";
import {
  type Context,
  type Node,
  type PlanStep,
  type PlanToken,
  stepOn,
  Unplannable,
} from "./model.ts";

/** Refuses a token that cannot record the outcome. A cluster that lives on must be the token's own. */
export function checkAdoptable({ url, view, setup }: PlanToken, clusterId?: string): void {
  if (!setup)
    throw new Unplannable(
      `${url} is not at a Muster service, so it cannot record a cluster: use a token from \`muster token new\``,
    );
  if (view.state !== "unused" && view.state !== "complete")
    throw new Unplannable(
      `the token is ${view.state}, so it cannot record a cluster: use one from \`muster token new\``,
    );
  if (clusterId && view.clusterId && view.clusterId !== clusterId)
    throw new Unplannable(
      `the token belongs to cluster ${view.clusterId}, and this is ${clusterId}: give this cluster's token, or none`,
    );
}

/** Whether a token lists exactly this cluster. */
export function knowsCluster({ view }: PlanToken, { clusterId, members }: LiveCluster): boolean {
  const entries = (list: readonly { id: string | null; peerUrls: string[] }[]): string[] =>
    list.map(({ id, peerUrls }) => `${id} ${peerUrls.toSorted()}`);
  return view.clusterId === clusterId && sameUrls(entries(view.members), entries(members));
}

function accessFlags({ etcdctlFlags }: Context): string[] {
  return etcdctlFlags.map((flag) => flag.replace(/^--key=/, "--cert-key="));
}

/** Succeeds if the token shows the id and the members of the cluster that these nodes are in. */
export function isRecorded(context: Context, { url }: PlanToken, nodes: readonly Node[]): Code {
  const asked = control(context, nodes.slice(0, 1));
  const trust = accessFlags(context).filter((flag) => flag.startsWith("--cacert"));
  const listed = sh`echo "$t" | sed -n '/^  "members"/,/^  ]/s/^ *"id": "\\(.*\\)",/\\1/p' | sort`;
  return sh`t=$(muster token show ${[url, trust]} --json) && echo "$t" | grep "^  .clusterId.: .$(printf %x "$(${statusField(asked, "ClusterID")})").," && [ "$(${listed})" = "$(${asked} member list | cut -d, -f1 | sed 's/^0*//' | sort)" ]`;
}

/** Wraps a plan's steps, so that the token, if there is one, ends up knowing the cluster. */
export function withAdoption(
  context: Context,
  nodes: readonly Node[],
  steps: readonly PlanStep[],
): PlanStep[] {
  const { token } = context;
  if (!token) return [...steps];
  return [
    stepOn(
      null,
      "Export the token's key as DISC_KEY. The last step needs it.",
      null,
      sh`printenv DISC_KEY | grep -q .`,
    ),
    ...steps,
    stepOn(
      null,
      "Record the cluster's id and members on the token.",
      sh`muster token adopt ${[token.url, "--endpoints", endpointsOf(context, nodes).join(","), accessFlags(context)]}`,
      isRecorded(context, token, nodes),
    ),
  ];
}
