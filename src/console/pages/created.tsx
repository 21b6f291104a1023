import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { admissionTo } from "../../api/install-line.ts";
import type { ShownToken } from "../../api/token-view.ts";
import { KeyCard } from "../cards/unsaved.tsx";
import { Copyable } from "../parts/copyable.tsx";
import { Card, Loading, Notice, OutOfDate, PageTitle } from "../parts/frames.tsx";
import { createdPageOf, pageOf } from "../routes.ts";
import { useFollowed } from "../service/follow.ts";
import { type CreatedToken, moveUnsaved, unsavedToken } from "../service/keys.ts";
import { type Fate, readFate } from "../service/unsaved.ts";
import { SnippetCard } from "../snippets/picker.tsx";

function headOf(created: CreatedToken, fate: Fate | undefined): [title: string, text: string] {
  const name = fate?.view ? fate.view.name : created.name;
  const subject = name ?? "Your token";
  if (!fate)
    return [`${subject} cannot be checked yet`, "Its URL is shown once the service answers."];
  const { view, isKeyReplaced } = fate;
  if (!view)
    return [`${subject} is gone`, "The service no longer has it, so its URL does not work."];
  if (view.state === "rotated")
    return [
      `${subject} was rotated`,
      "Its URL no longer works, and its key leads to no successor.",
    ];
  if (view.state === "expired")
    return [`${subject} has expired`, "Its URL works again once you reset the token, on its page."];
  if (created.isRekeyed && !isKeyReplaced)
    return [
      `${name ?? "The token"} has a new key`,
      "Its old key no longer works. A new key does not change its URL.",
    ];
  const founders = view.size === 1 ? "node to use it founds" : `${view.size} nodes to use it found`;
  return [
    `${subject} is ready`,
    view.state === "complete"
      ? "All founders have registered."
      : `The first ${founders} the cluster.`,
  ];
}

function UrlCard({ view: { token, url, lineage } }: { view: ShownToken }): JSX.Element {
  return (
    <Card title="Discovery URL">
      {lineage.some((ancestor) => ancestor.token !== token) && (
        <Notice tone="info">
          The token was rotated. This is its new URL, and the one before no longer works.
        </Notice>
      )}
      <Copyable text={url} label="the URL" />
      <p class="muted">Give every node exactly this text. Whoever has it can register a node.</p>
    </Card>
  );
}

/** It offers only what the service has just said to work, as anyone with a key may change the token meanwhile. */
function Offer({ created }: { created: CreatedToken }): JSX.Element {
  const { token, secret, isRekeyed } = created;
  const { data: fate, error } = useFollowed({
    question: token,
    interval: 1000,
    read: (): Promise<Fate> =>
      readFate(fate?.isKeyReplaced ? { ...created, key: undefined } : created),
  });
  const view = fate?.view;
  const successor = view?.token === token ? undefined : view;
  useLayoutEffect(() => {
    if (!successor) return;
    moveUnsaved(token, successor);
    location.replace(createdPageOf(successor.token));
  }, [token, successor]);
  if (successor || !(fate || error)) return <Loading what="the token" />;

  const [title, text] = headOf(created, fate);
  const key = fate?.isKeyReplaced ? undefined : created.key;
  const offered = !error && !isRekeyed && view?.endedAt === null && view;
  const isGone = fate !== undefined && (!view || view.state === "rotated");
  return (
    <>
      <header>
        <PageTitle>{title}</PageTitle>
        <p class="muted">{text}</p>
      </header>
      <OutOfDate error={error} />
      {offered && <UrlCard view={offered} />}
      {view && !key && (
        <Notice tone="warn">
          Its key was replaced, and the one that this tab had no longer works. Whoever replaced it
          has the new one.
        </Notice>
      )}
      {(key || secret) && <KeyCard created={{ ...created, key }} isGone={isGone} />}
      {offered && secret && (
        <SnippetCard
          source={{ ...offered, admission: admissionTo(offered, secret) }}
          isComplete={offered.state === "complete"}
        />
      )}
      <div>
        {fate && !view ? (
          <a class="button primary" href="#/">
            Make a new token
          </a>
        ) : (
          <a class="button primary" href={pageOf(token)}>
            {offered ? "Watch it form" : "Back to the token"}
          </a>
        )}
      </div>
    </>
  );
}

/** A token's new key. Once that is saved, this address leads to the token's page. */
export function CreatedPage({ token }: { token: string }): ComponentChildren {
  const [created] = useState(unsavedToken(token));
  useLayoutEffect(() => {
    if (!created) location.replace(pageOf(token));
  }, [created, token]);
  return created && <Offer created={created} />;
}
