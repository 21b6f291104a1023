import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Report } from "../../api/diagnosis.ts";
import { admissionTo } from "../../api/install-line.ts";
import type { EventView, ShownToken } from "../../api/token-view.ts";
import { AttentionCard, NoticesCard } from "../cards/attention.tsx";
import { DetailsCard } from "../cards/details.tsx";
import { LineageCard, TimelineCard } from "../cards/history.tsx";
import { MembersCards } from "../cards/members.tsx";
import { SlotsCard } from "../cards/slots.tsx";
import { TokenHead, UnknownHealthCard } from "../cards/token-head.tsx";
import { UpkeepCard } from "../cards/upkeep.tsx";
import { OrderDialog, type Question } from "../dialogs/order-dialog.tsx";
import type { OrderAnswer, TokenAction } from "../dialogs/orders.ts";
import { Alert, Loading, OutOfDate, PageTitle } from "../parts/frames.tsx";
import { Mono } from "../parts/text.tsx";
import { auditReferenceOf } from "../pasted.ts";
import { auditPageOf, createdPageOf, listPageOf, pageOf } from "../routes.ts";
import { call, hasCode, pathOf } from "../service/call.ts";
import { useFollowed } from "../service/follow.ts";
import { keepUnsaved, moveUnsaved, noteDeletion } from "../service/keys.ts";
import { SnippetCard } from "../snippets/picker.tsx";
import { leaveNote, takeNote } from "./note.ts";

interface Reading {
  view: ShownToken;
  report: Report;
  events: EventView[];
}

async function readToken(token: string): Promise<Reading> {
  const path = pathOf(token);
  const [view, { events }, report] = await Promise.all([
    call<ShownToken>(path),
    call<{ events: EventView[] }>(`${path}/timeline`),
    call<Report>(`${path}/diagnosis`),
  ]);
  return { view, events, report };
}

/** Why there is no token to show. */
type Absence = "deleted" | "unknown";

function NotFound({ token, absence }: { token: string; absence: Absence }): JSX.Element {
  return (
    <div class="card empty">
      <PageTitle>{absence === "deleted" ? "The token is deleted" : "No such token"}</PageTitle>
      {absence === "unknown" && (
        <>
          <p>
            This service has no token <Mono text={token} />. It may have been deleted, or be from
            another service. A read URL does not open a token.
          </p>
          <a href={listPageOf({ search: token })}>Search names, nodes and paths for it</a>
          <a href={auditPageOf({ token: auditReferenceOf(token) })}>
            See whether someone deleted it
          </a>
        </>
      )}
      <a class="button" href="#/">
        Make a new token
      </a>
    </div>
  );
}

interface LiveTokenProps {
  token: string;
  /** It is read again at once when this changes. */
  ordersGiven: number;
  onAsk(question: Question): void;
  onGone(absence: Absence): void;
}

function LiveToken({ token, ordersGiven, onAsk, onGone }: LiveTokenProps): JSX.Element {
  const { data, error, refresh } = useFollowed({
    question: token,
    interval: 1000,
    read: () => readToken(token),
    onError: (failure) =>
      hasCode(failure, "token-not-found", "invalid-request", "no-such-route") && onGone("unknown"),
  });
  useEffect(() => {
    if (ordersGiven > 0) refresh();
  }, [ordersGiven]);
  if (!data)
    return error ? (
      <>
        <h1>The token cannot be shown yet</h1>
        <Alert message={error.message} />
      </>
    ) : (
      <Loading what="the token" />
    );
  const { view, report, events } = data;
  const ask = (action: TokenAction): void => onAsk({ action, view });
  const remove = (entryKey: string): void => onAsk({ action: "remove-entry", view, entryKey });
  const isDown = view.health.status === "down";
  const attention = <AttentionCard view={view} report={report} remove={remove} />;
  return (
    <>
      <OutOfDate error={error} />
      <TokenHead view={view} isCurrent={!error} ask={ask}>
        {isDown && attention}
      </TokenHead>
      {!isDown && attention}
      <NoticesCard view={view} />
      <UnknownHealthCard view={view} />
      <MembersCards view={view} isCurrent={!error} />
      <UpkeepCard view={view} events={events} />
      <SlotsCard view={view} remove={remove} />
      <DetailsCard view={view} ask={ask} />
      {view.endedAt === null && (
        <SnippetCard
          source={{ ...view, admission: admissionTo(view) }}
          isComplete={view.state === "complete"}
        />
      )}
      <TimelineCard events={events} />
      <LineageCard view={view} />
    </>
  );
}

/** A token's page, which keeps itself current. */
export function TokenPage({ token }: { token: string }): JSX.Element {
  const [absence, setAbsence] = useState<Absence>();
  const [note, setNote] = useState(() => takeNote(token));
  const [question, setQuestion] = useState<Question>();
  const [ordersGiven, setOrdersGiven] = useState(0);
  const noteLine = useRef<HTMLParagraphElement>(null);
  const [removals, setRemovals] = useState(0);
  // The button that the focus would return to goes with its entry.
  useEffect(() => {
    if (removals > 0) noteLine.current?.focus();
  }, [removals]);

  function onClose(outcome: string | undefined): void {
    setQuestion(undefined);
    if (!outcome) return;
    // The time tells it from the outcome of a later dialog.
    setNote(`${new Date().toLocaleTimeString()}: ${outcome}`);
    setOrdersGiven((count) => count + 1);
  }

  function onDone(
    { view, entryKey }: Question,
    next: OrderAnswer | undefined,
    outcome: string,
  ): void {
    const id = view.token;
    if (entryKey) setRemovals(removals + 1);
    if (next?.key) {
      keepUnsaved({ ...next, key: next.key, isRekeyed: true });
      location.assign(createdPageOf(id));
      return;
    }
    if (next) moveUnsaved(id, next);
    else {
      noteDeletion(view);
      setAbsence("deleted");
    }
    if (!next || next.token === id) {
      onClose(outcome);
      return;
    }
    leaveNote(next.token, outcome);
    location.assign(pageOf(next.token));
  }

  return (
    <>
      {note && absence !== "deleted" && (
        <div class="notice info outcome row spread">
          <p role="status" tabIndex={-1} ref={noteLine}>
            {note}
          </p>
          <button type="button" onClick={() => setNote(undefined)}>
            Dismiss
          </button>
        </div>
      )}
      {absence ? (
        <NotFound token={token} absence={absence} />
      ) : (
        <LiveToken
          token={token}
          ordersGiven={ordersGiven}
          onAsk={setQuestion}
          onGone={setAbsence}
        />
      )}
      {question && (
        <OrderDialog
          {...question}
          onDone={(next, outcome) => onDone(question, next, outcome)}
          onClose={onClose}
        />
      )}
    </>
  );
}
