import type { ComponentChildren, JSX } from "preact";
import type { TokenPage } from "../../api/token-view.ts";
import { Card, Loading, OutOfDate } from "../parts/frames.tsx";
import { isKeyRefused } from "../service/call.ts";
import { fleetInterval, readFleet, troubles } from "../service/fleet.ts";
import { useFollowed } from "../service/follow.ts";
import { CountLink, hasTrouble, TokenTable, TroubleLinks } from "./token-table.tsx";

const rowsOfEachKind = 5;

function Summary({
  pages,
  isCurrent,
}: {
  pages: readonly TokenPage[];
  isCurrent: boolean;
}): ComponentChildren {
  const [page] = pages;
  // An all-clear must not outlast the news that it rests on.
  if (!page || (!isCurrent && !hasTrouble(page))) return null;
  const needsAttention = hasTrouble(page);
  const views = pages.flatMap(({ tokens }) => tokens);
  return (
    <Card
      title={needsAttention ? "Needs attention" : "No cluster is known to need attention"}
      kind={needsAttention ? "attention" : undefined}
    >
      {needsAttention && (
        <p>
          <TroubleLinks page={page} />
        </p>
      )}
      {views.length > 0 && <TokenTable views={views} isCurrent={isCurrent} />}
      <p class="muted">
        <CountLink filter="healthy" page={page} />, and{" "}
        <CountLink filter="unknown" page={page} words="of unknown health" />.
      </p>
    </Card>
  );
}

/** What needs attention across the fleet. */
export function FleetCard({ onRefused }: { onRefused(refusal: Error): void }): JSX.Element {
  const { data, error } = useFollowed({
    question: "troubles",
    interval: fleetInterval,
    read: () => Promise.all(troubles.map((each) => readFleet(each, { limit: rowsOfEachKind }))),
    onError: (failure) => isKeyRefused(failure) && onRefused(failure),
  });
  return (
    <>
      <OutOfDate error={error} />
      {data ? <Summary pages={data} isCurrent={!error} /> : !error && <Loading what="the fleet" />}
    </>
  );
}
