import type { Step } from "../../api/diagnosis.ts";
import { isRotatedAway, presentMembers, startedBy } from "../../api/present-members.ts";
import type { TokenView } from "../../api/token-view.ts";
import { removalCommand } from "../../discovery/entries/removal-command.ts";
import { isLocalOnly, isLocalWebUrl } from "../../etcd/urls.ts";
import { sh, variable } from "../../text/shell.ts";
import { step } from "../advise/site.ts";
import type { KnownNode } from "./known-nodes.ts";

/** The service cannot see a cluster without agents, so its steps check first, and end by telling it. */
function aroundRejoin(steps: readonly Step[], view: TokenView, check: string): Step[] {
  if (view.roster) return [...steps];
  return [
    step(`${check} Otherwise do only the last step.`),
    ...steps,
    step(
      "Record the cluster's present members in the token, with its key in DISC_KEY. Until then the service goes by the old list.",
      sh`muster token adopt ${view.url} --endpoints ${variable("ENDPOINTS")}`,
    ),
  ];
}

/** What the service cannot put into the steps that set its token's URL. */
export function withUrlAdvice(
  steps: readonly Step[],
  { member, clusterId }: KnownNode,
  view: TokenView,
): Step[] {
  if (!steps.some(({ command }) => command?.includes("muster configure"))) return [...steps];
  // Without `--host` it names itself as it was asked, which may be through a tunnel.
  const isOutOfReach = isLocalWebUrl(view.url) && !member.peerUrls.every(isLocalOnly);
  const otherName = `These steps have the token as ${view.url}, which works only on the service's own machine. For any other, ask for them again by the name at which the nodes reach the service.`;
  const hadStandbys = isRotatedAway(view, clusterId) && startedBy(view, member.name) === "agent";
  const standbys =
    "Run that last command on each standby too. Standbys are not listed here, and their agents exited at the rotation.";
  return [
    ...(isOutOfReach ? [step(otherName)] : []),
    ...steps,
    ...(hadStandbys ? [step(standbys)] : []),
  ];
}

/** A node's steps in the service's diagnosis. The service cannot look at the node, so they check first and report back. */
export function stepsFromRecord(
  { member, reason }: KnownNode,
  steps: readonly Step[],
  view: TokenView,
): Step[] {
  if (reason === "token-rotated") {
    const query = view.lifeId ? `?lifeId=${view.lifeId}` : "";
    return [
      step(
        "Look at the token that replaced this one. With the token's key, this prints its URL and changes nothing.",
        sh`curl -fsS -X POST -H "Authorization: Bearer \${DISC_KEY:?}" ${`${view.url}/rotate${query}`}`,
      ),
    ];
  }
  if (view.state !== "complete") return [...steps];
  if (reason === "lost-disk") {
    const check = `Go on only if the cluster still lists the member ${member.id}, and no etcd runs as that member.`;
    return aroundRejoin(steps, view, check);
  }
  if (reason === "not-back") {
    const check = `The token lists ${presentMembers(view).length} of ${view.targetSize} members. Go on only while the cluster has fewer than ${view.targetSize}.`;
    return aroundRejoin(steps, view, check);
  }
  const key = view.overflow.find((other) => other === member)?.key;
  if (key === undefined) return [...steps];
  const text = "Once it has been seen to, or is gone, remove its entry. No member is affected.";
  return [...steps, step(text, removalCommand(view.url, key))];
}
