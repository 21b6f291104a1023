import type { ComponentChildren, JSX } from "preact";
import { holdsNewerSecret } from "../../api/secret-moves.ts";
import type { AgentView, TokenView } from "../../api/token-view.ts";
import type { TokenAction } from "../dialogs/orders.ts";
import { Copyable } from "../parts/copyable.tsx";
import { Facts } from "../parts/facts.tsx";
import { Card } from "../parts/frames.tsx";
import { Mono, SmallLine } from "../parts/text.tsx";
import { ago, ahead, listOf } from "../parts/words.ts";
import { auditReferenceOf } from "../pasted.ts";
import { auditPageOf } from "../routes.ts";
import { tokenAt } from "../token-address.ts";

function expiryOf({ expiresAt, pinned }: TokenView): string {
  if (expiresAt) return `${ahead(expiresAt)}, unless used`;
  return pinned ? "Never: pinned" : "Never";
}

/** Whether the cluster has a secret, and how far a move to one has come. */
function secretOf({ secretId, agents }: TokenView): [standing: string, move?: string] {
  const nodes = agents.filter(({ isLive }) => isLive);
  const count = (some: readonly AgentView[]): string => `${some.length} of ${nodes.length} nodes`;
  if (!secretId) {
    const holders = nodes.filter(({ newestSecretId }) => newestSecretId);
    return holders.length > 0 ? ["Not in force yet", `Held by ${count(holders)}`] : ["None known"];
  }
  const given = nodes.filter((agent) => holdsNewerSecret(agent, secretId));
  const behind = nodes.filter((agent) => agent.memberId && agent.secretId !== secretId);
  const standing = "Yes: only its nodes have it";
  if (given.length > 0)
    return [standing, `A new one is held by ${count(given)}, and not in force yet`];
  return behind.length > 0 ? [standing, `Still to move to it: ${listOf(behind)}`] : [standing];
}

function factsOf(view: TokenView): Record<string, ComponentChildren> {
  const { clusterId, size, targetSize, life, endedAt } = view;
  const [secret, secretMove] = secretOf(view);
  return {
    "Cluster id": clusterId ? <Mono text={clusterId} /> : endedAt ? "None" : "Not known yet",
    Size: targetSize === size ? String(size) : `${size}, target ${targetSize}`,
    Life: String(life),
    Secret: (
      <>
        {secret}
        {secretMove && <SmallLine>{secretMove}</SmallLine>}
      </>
    ),
    ...(endedAt ? { Ended: ago(endedAt) } : { Expires: expiryOf(view) }),
  };
}

/** The facts of a token, its rarer orders, and the URL that only reads it. */
export function DetailsCard({
  view,
  ask,
}: {
  view: TokenView;
  ask(action: TokenAction): void;
}): JSX.Element {
  const button = (action: TokenAction, label: string): JSX.Element => (
    <button type="button" class="small" onClick={() => ask(action)}>
      {label}
    </button>
  );
  return (
    <Card title="Details">
      <Facts facts={factsOf(view)} />
      <div class="row tight">
        {view.state !== "rotated" && (
          <>
            {button("edit", "Edit name and labels")}
            {button("rekey", "Replace the key")}
          </>
        )}
        <a href={auditPageOf({ token: auditReferenceOf(tokenAt(view.url) ?? view.token) })}>
          Who did what
        </a>
      </div>
      {view.readUrl && !view.endedAt && (
        <>
          <h3>Read URL</h3>
          <Copyable text={view.readUrl} label="the read URL" />
          <div class="row tight spread">
            <p class="muted">
              Give it to muster proxy, on an application’s host, and to Prometheus. It tells where
              the members are, and can change nothing.
            </p>
            {button("read-url", "Replace the read URL")}
          </div>
        </>
      )}
    </Card>
  );
}
