import type { ComponentChildren, JSX } from "preact";
import type { TokenView } from "../../api/token-view.ts";
import { quote } from "../../text/shell.ts";
import { actionsFor, type TokenAction } from "../dialogs/orders.ts";
import { Copyable } from "../parts/copyable.tsx";
import { Card, PageTitle } from "../parts/frames.tsx";
import { useTabTitle } from "../parts/hooks.ts";
import { Mono } from "../parts/text.tsx";
import { capitalised } from "../parts/words.ts";
import { type Standing, standingOf } from "./standing.ts";
import { TagList } from "./tag-list.tsx";

/** How a token stands, with its health for programs that read the page. */
export function StandingBadge({
  standing: { label, tone, health },
}: {
  standing: Standing;
}): JSX.Element {
  return (
    <span class={`badge ${tone}`} data-health={health}>
      {label}
    </span>
  );
}

/** Says how to learn what the service cannot know. */
export function UnknownHealthCard({ view }: { view: TokenView }): ComponentChildren {
  const { status, isStarting } = view.health;
  if (view.state !== "complete" || status !== "unknown" || isStarting) return null;
  return (
    <Card title="Health is unknown" kind="slim">
      <p class="muted">
        The service knows a member only by its agent, and has not heard one for each. The cluster
        may not be running. This asks the members themselves:
      </p>
      <Copyable text={`muster status ${quote(view.url)}`} label="the status command" />
    </Card>
  );
}

interface TokenHeadProps {
  view: TokenView;
  isCurrent: boolean;
  ask(action: TokenAction): void;
  /** What is so urgent that it goes before the URL. */
  children?: ComponentChildren;
}

/** The top of a token's page: how it stands, what can be done, and its URL, which a phone must show without scrolling. */
export function TokenHead({ view, isCurrent, ask, children }: TokenHeadProps): JSX.Element {
  const { name, owner, labels, url, endedAt } = view;
  const standing = standingOf(view, isCurrent);
  useTabTitle(name, `${capitalised(standing.label)}, ${standing.count}`);
  return (
    <>
      <header class="page-head">
        <div>
          <PageTitle>{name ?? standing.headline}</PageTitle>
          {name && <p class="headline">{standing.headline}</p>}
          <div class="count" role="status">
            <strong>{standing.count}</strong>
            <StandingBadge standing={standing} />
          </div>
          <TagList owner={owner} labels={labels} />
        </div>
        {/* biome-ignore lint/a11y/useSemanticElements: a fieldset is for a form. */}
        <div class="row tight" role="group" aria-label="Manage the token">
          {actionsFor(view).map((action) => (
            // Pin and Unpin are one button, which keeps the focus.
            <button
              key={action === "unpin" ? "pin" : action}
              type="button"
              onClick={() => ask(action)}
            >
              {action === "successor" ? "Open its successor" : capitalised(action)}
            </button>
          ))}
        </div>
      </header>
      {children}
      <Card title="Discovery URL" kind="slim">
        {endedAt ? (
          <p class="muted">
            No node can register at <Mono text={url} />
          </p>
        ) : (
          <Copyable text={url} label="the URL" />
        )}
      </Card>
    </>
  );
}
