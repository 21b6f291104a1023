import { holdsNewerSecret } from "../../api/secret-moves.ts";
import type { AgentView, TokenView } from "../../api/token-view.ts";
import { namesOf } from "../../etcd/member.ts";
import { sharesUrl } from "../../etcd/peer.ts";

// What `muster secure` reads from a token. The agents do the work.

/** A member or a standby, with the agent that last spoke for it. */
type Node = TokenView["health"]["members"][number] & { agent: AgentView | undefined };

function nodesOf({ health, agents }: TokenView): Node[] {
  const newestFirst = agents.toSorted((a, b) => b.seenAt.localeCompare(a.seenAt));
  return health.members.map((member) => ({
    ...member,
    agent: newestFirst.find((agent) =>
      member.id && agent.memberId ? agent.memberId === member.id : sharesUrl(agent, member),
    ),
  }));
}

const labelsOf = (nodes: readonly Node[]): string =>
  namesOf(nodes.map((node) => ({ ...node, id: node.id ?? "" })));

const howToGive =
  "Restart each in turn with the same MUSTER_SECRET, which is NEW,OLD where that replaces another";

/** The secret that the agents hold, where the operator names none. Of an old and a new one it is the new. */
export function heldSecretId(view: TokenView): string {
  const ids = nodesOf(view).flatMap(({ agent }) => agent?.newestSecretId ?? []);
  const secretId = ids.find((id) => id !== view.secretId) ?? view.secretId;
  if (secretId) return secretId;
  throw new Error(
    `nothing was changed: no agent of this token holds a secret. Make one with \`muster secret\`. ${howToGive}`,
  );
}

/** Why a cluster cannot move to a secret now, and which way in that would close. */
export function planSecuring(
  view: TokenView,
  secretId: string,
): { obstacle?: string | undefined; closes?: "plain-text" | "old-secret" | undefined } {
  const nodes = nodesOf(view);
  if (view.secretId === secretId) {
    const ahead = nodes.filter(({ agent }) => holdsNewerSecret(agent, secretId));
    const obstacle = `this is the old secret, and the agent holds a newer one on ${labelsOf(ahead)}. Give that one, or none`;
    return ahead.length > 0 ? { obstacle } : {};
  }
  const members = nodes.filter(({ role }) => role !== "standby");
  const lacking = nodes.filter(({ agent }) => agent?.newestSecretId !== secretId);
  const troubled = members.filter(({ state }) => state !== "up");
  const hasMoved = members.length > 0 && members.every(({ agent }) => agent?.secretId === secretId);
  const closes = hasMoved ? undefined : view.secretId ? "old-secret" : "plain-text";
  if (members.length === 0)
    return { closes, obstacle: `the token is ${view.state}, and so has no cluster` };
  if (troubled.length > 0)
    return {
      closes,
      obstacle: `no agent says that ${labelsOf(troubled)} serves: see \`muster status\``,
    };
  if (lacking.length > 0)
    return {
      closes,
      obstacle: `the secret is not the newest that the agent holds on ${labelsOf(lacking)}. ${howToGive}`,
    };
  return { closes };
}

/** Why the move that was ordered is not over. */
export function whyNotSecured(view: TokenView, secretId: string): string | undefined {
  if (view.secretId !== secretId) throw new Error("the token no longer stands for this secret");
  const members = nodesOf(view).filter(({ role }) => role !== "standby");
  const left = members.filter(
    ({ agent, state, peerUrls, clientUrls }) =>
      agent?.secretId !== secretId ||
      state !== "up" ||
      [...peerUrls, ...clientUrls].some((url) => url.startsWith("http:")),
  );
  if (left.length === 0) return view.drain ? `${view.drain.name} is not back yet` : undefined;
  const trouble = view.drain ? undefined : view.health.problems[0];
  return `${members.length - left.length} of ${members.length} members have moved, and not yet ${labelsOf(left)}${trouble ? `. ${trouble.message}` : ""}`;
}
